// bfloat16: the operands of large products are rounded in copies, which fusion has left no other way to reach.
#include <algorithm>

#include "compiler/schedule/cost.h"
#include "compiler/schedule/passes.h"

namespace nnc::schedule {
namespace {

bool is_large(const Machine& machine, const Kernel& product) {
  double terms = 1;
  for (const Axis& axis : product.axes) terms *= static_cast<double>(axis.extent);
  return std::ranges::all_of(product.reduction->factors, [&](ExprId factor) {
    return terms >=
           machine.products.reuse_worth_rounding * elements_touched(product.axes, *product.exprs[factor].load());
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
Expr rounded(Buffers& buffers, const Kernel& product, const Access& load, const Axis* paired, Steps<Kernel>& steps) {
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
  const Access result = buffers.allocate("", value.dtype, copy.axes);
  copy.stores.push_back({result, copy.add(value)});
  steps.emplace_back(std::move(copy));
  return {result, value.dtype};
}

}  // namespace

Grouped round_products(Grouped plan) {
  plan.steps = expand_kernels<Kernel>(std::move(plan.steps), [&](Kernel kernel, Steps<Kernel>& steps) {
    if (kernel.is_product() && is_large(plan.machine, kernel)) {
      Axis* paired = plan.machine.has_bf16_dot ? pairing_axis(kernel) : nullptr;
      if (paired) paired->extent /= 2;
      for (ExprId& factor : kernel.reduction->factors) {
        const Access load = *kernel.exprs[factor].load();
        factor = kernel.add(rounded(plan.buffers, kernel, load, paired, steps));
      }
      prune(kernel);
    }
    steps.emplace_back(std::move(kernel));
  });
  return plan;
}

}  // namespace nnc::schedule
