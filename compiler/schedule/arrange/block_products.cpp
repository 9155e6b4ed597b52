// A product whose operands are too long for the cache is summed in blocks, each of which every tile works through.
#include <algorithm>

#include "compiler/schedule/cost.h"
#include "compiler/schedule/passes.h"

namespace nnc::schedule {
namespace {

bool has_too_many_terms(const Setting& plan, const Kernel& product) {
  const Machine& machine = plan.machine;
  const auto is_large = [&](ExprId factor) {
    const Access& access = *product.exprs[factor].load();
    const Axis* group = access.uses(group_var) ? product.find_axis(group_var) : nullptr;
    const double bytes =
        bytes_touched(plan, product.axes, access) / static_cast<double>(group && !group->reduced ? group->extent : 1);
    return machine.memory.company * bytes > static_cast<double>(machine.l2_bytes);
  };
  return product.terms() * machine.products.bytes_per_term > machine.products.fewest_blocks * machine.l2_bytes &&
         std::ranges::all_of(product.reduction->factors, is_large);
}

void add_in_blocks(Setting& plan, Kernel product, Steps<Kernel>& steps) {
  std::vector<Axis> parallel = product.parallel_axes();
  std::ranges::sort(parallel, {}, &Axis::var);
  const Access totals = plan.buffers.allocate("", DType::Float, parallel);
  const ExprId total = product.total();
  steps.emplace_back(start_of_sum(product, totals, parallel));
  product.exprs[total].args.clear();

  const Axis longest =
      std::ranges::max(product.axes, {}, [](const Axis& axis) { return axis.reduced ? axis.extent : 0; });
  const int64_t terms = plan.machine.l2_bytes / plan.machine.products.bytes_per_term;
  const int64_t size = std::max<int64_t>(1, terms / (product.terms() / longest.extent));
  const auto add_blocks = [&](int64_t first, int64_t blocks, int64_t extent) {
    Kernel part = product;
    part.stores = {{.access = totals, .value = total, .accumulates = true}};
    part = rewrite(part, {{longest.var, Affine::of(block_var) * size + Affine::of(longest.var) + first}});
    std::ranges::find(part.axes, longest.var, &Axis::var)->extent = extent;
    part.axes.push_back({block_var, blocks});
    steps.emplace_back(std::move(part));
  };
  add_blocks(0, longest.extent / size, size);
  if (const int64_t rest = longest.extent % size; rest > 0) add_blocks(longest.extent - rest, 1, rest);

  product.axes = parallel;
  product.reduction.reset();
  product.exprs[total].what = totals;
  prune(product);
  steps.emplace_back(std::move(product));
}

}  // namespace

Grouped block_products(Grouped plan) {
  plan.steps = expand_kernels<Kernel>(std::move(plan.steps), [&](Kernel kernel, Steps<Kernel>& steps) {
    if (kernel.is_product() && has_too_many_terms(plan, kernel)) {
      add_in_blocks(plan, std::move(kernel), steps);
    } else {
      steps.emplace_back(std::move(kernel));
    }
  });
  return plan;
}

}  // namespace nnc::schedule
