// A product whose operands are too long for the cache is summed in blocks, each of which every tile works through.
#include <algorithm>

#include "compiler/schedule/cost.h"
#include "compiler/schedule/steps.h"

namespace nnc::schedule {
namespace {

// The cache that a term takes up: a tile's widest side in each operand, and as much again for everything else.
constexpr int64_t bytes_per_term = 1024;

bool has_too_many_terms(const Plan& plan, const Kernel& product) {
  const auto is_large = [&](ExprId factor) {
    const Access& access = *product.exprs[factor].load();
    const Axis* group = access.uses(group_var) ? product.find_axis(group_var) : nullptr;
    const double elements =
        elements_touched(product, access) / static_cast<double>(group && !group->reduced ? group->extent : 1);
    return 2 * elements * byte_size(plan[access.buffer].storage) > static_cast<double>(plan.target.l2_bytes);
  };
  return product.terms() * bytes_per_term > 2 * plan.target.l2_bytes &&
         std::ranges::all_of(product.reduction->factors, is_large);
}

void add_in_blocks(Plan& plan, Kernel product, Block& block) {
  std::vector<Axis> parallel = product.axes;
  std::erase_if(parallel, [](const Axis& axis) { return axis.reduced; });
  std::ranges::sort(parallel, {}, &Axis::var);
  const Access totals = plan.allocate("", DType::Float, parallel);
  block.emplace_back(zero_fill(totals, DType::Float, parallel, product.origin));

  const ExprId total = product.add({Total{}, DType::Float});
  const Axis longest =
      std::ranges::max(product.axes, {}, [](const Axis& axis) { return axis.reduced ? axis.extent : 0; });
  const int64_t size = std::max<int64_t>(1, plan.target.l2_bytes / bytes_per_term / (product.terms() / longest.extent));
  const auto add_blocks = [&](int64_t first, int64_t blocks, int64_t extent) {
    Kernel part = product;
    part.stores = {{.access = totals, .value = total, .accumulates = true}};
    part = rewrite(part, {{longest.var, Affine::of(block_var) * size + Affine::of(longest.var) + first}});
    std::ranges::find(part.axes, longest.var, &Axis::var)->extent = extent;
    part.axes.push_back({block_var, blocks});
    block.emplace_back(std::move(part));
  };
  add_blocks(0, longest.extent / size, size);
  if (const int64_t rest = longest.extent % size; rest > 0) add_blocks(longest.extent - rest, 1, rest);

  product.axes = parallel;
  product.reduction.reset();
  product.exprs[total].what = totals;
  prune(product);
  block.emplace_back(std::move(product));
}

}  // namespace

void block_products(Plan& plan) {
  expand_kernels(plan.steps, [&](Kernel kernel, Block& block) {
    if (kernel.is_product() && has_too_many_terms(plan, kernel)) {
      add_in_blocks(plan, std::move(kernel), block);
    } else {
      block.emplace_back(std::move(kernel));
    }
  });
}

}  // namespace nnc::schedule
