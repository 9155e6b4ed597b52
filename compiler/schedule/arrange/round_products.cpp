// bfloat16: the operands of large products are rounded in copies, which fusion has left no other way to reach.
#include <algorithm>

#include "compiler/schedule/cost.h"
#include "compiler/schedule/steps.h"

namespace nnc::schedule {
namespace {

// A product is large if each element of either operand is used at least this often, which repays its copy.
constexpr double least_reuse = 32;

bool is_large(const Kernel& product) {
  double terms = 1;
  for (const Axis& axis : product.axes) terms *= static_cast<double>(axis.extent);
  return std::ranges::all_of(product.reduction->factors, [&](ExprId factor) {
    return terms >= least_reuse * elements_touched(product, *product.exprs[factor].load());
  });
}

/// A summed axis whose halves can be paired: element k shares an int with element k + extent / 2.
Axis* pairing_axis(Kernel& product) {
  Axis* best = nullptr;
  for (Axis& axis : product.axes)
    if (axis.reduced && axis.var != group_var && axis.extent % 2 == 0 && (!best || axis.extent > best->extent))
      best = &axis;
  return best;
}

/// Appends a kernel that rounds what `load` reads, and returns the load of its result.
Expr rounded(Plan& plan, const Kernel& product, const Access& load, const Axis* paired, Block& block) {
  Kernel copy{.origin = product.origin};
  for (const Affine& index : load.index)
    for (const Affine::Term& term : index.terms)
      if (const Axis* axis = product.find_axis(term.var); axis && !copy.find_axis(term.var))
        copy.axes.push_back({axis->var, axis->extent});

  Expr value{loop::Intrinsic::RoundBf16, DType::Float, {copy.add({load, DType::Float})}};
  if (paired) {
    const Access upper = substitute(load, {{paired->var, Affine::of(paired->var) + paired->extent}});
    value = {loop::Intrinsic::PackBf16, DType::Int, {value.args[0], copy.add({upper, DType::Float})}};
  }
  const Access result = plan.allocate("", value.dtype, copy.axes);
  copy.stores.push_back({result, copy.add(value)});
  block.emplace_back(std::move(copy));
  return {result, value.dtype};
}

}  // namespace

void round_products(Plan& plan) {
  expand_kernels(plan.steps, [&](Kernel kernel, Block& block) {
    if (kernel.is_product() && is_large(kernel)) {
      Axis* paired = plan.target.has_bf16_dot ? pairing_axis(kernel) : nullptr;
      if (paired) paired->extent /= 2;
      for (ExprId& factor : kernel.reduction->factors) {
        const Access load = *kernel.exprs[factor].load();
        factor = kernel.add(rounded(plan, kernel, load, paired, block));
      }
      prune(kernel);
    }
    block.emplace_back(std::move(kernel));
  });
}

}  // namespace nnc::schedule
