// Which axis of each kernel lies along a vector, and so which dimension of each buffer is innermost.
#include <algorithm>

#include "compiler/schedule/arrange/choose.h"
#include "compiler/schedule/arrange/layout.h"
#include "compiler/schedule/arrange/tile_search.h"
#include "compiler/schedule/arrange/transposes.h"
#include "compiler/schedule/cost.h"
#include "compiler/schedule/passes.h"

namespace nnc::schedule {
namespace {

std::vector<Lanes> possible_lanes(const Setting& plan, const Kernel& kernel) {
  std::vector<Var> parallel;
  std::vector<Var> reduced;
  for (const Axis& axis : kernel.axes)
    if (!axis.is_outer() && axis.extent > 1) (axis.reduced ? reduced : parallel).push_back(axis.var);
  std::ranges::reverse(parallel);  // ties go to the last axis, which is innermost for the caller

  std::vector<Lanes> lanes;
  for (Var var : parallel) lanes.push_back({var, var});
  for (Var term : reduced) {
    for (Var out : parallel) lanes.push_back({term, out});
    if (parallel.empty()) lanes.push_back({term, std::nullopt});
  }
  // A kernel that reads or writes in the caller's layout can transpose as it goes.
  bool meets_caller = false;
  kernel.for_each_access([&](const Access& access, bool) {
    meets_caller |=
        plan.buffers[access.buffer].kind != Buffer::Kind::Control && plan.buffers[access.buffer].has_callers_layout();
  });
  if (meets_caller && !kernel.reduction && kernel.stores.size() == 1 && !kernel.stores[0].accumulates)
    for (Var term : parallel)
      for (Var out : parallel)
        if (term != out) lanes.push_back({term, out});
  lanes.emplace_back();
  return lanes;
}

Option option_for(const Setting& plan, const Kernel& kernel, const Lanes& lanes, double passes) {
  Option option{.cycles = plan.machine.judge.cost(passes * cycles_with(plan, kernel, lanes))};
  const auto claim = [&](const Access& access, std::optional<ExprId> row, std::optional<Var> lane, bool writes) {
    const Stride stride = stride_along(plan, kernel, access, row, lane);
    const Buffer& buffer = plan.buffers[access.buffer];
    // Any row of a table may be read, so a transposed copy would have to have them all.
    const double amount = row && !writes ? static_cast<double>(element_count(buffer.shape))
                                         : passes * elements_touched(kernel.axes, access);
    if (stride.kind == Stride::Kind::Near && !plan.pins[access.buffer])
      option.claims.push_back({access.buffer, Along{stride.dim}, writes, amount});
  };
  for_each_load(kernel, lanes,
                [&](const Expr& load, std::optional<Var> lane) { claim(*load.load(), load.row(), lane, false); });
  for (const Store& store : kernel.stores) claim(store.access, store.row, lanes.out, true);
  return option;
}

double disagreement_cycles(const Setting& plan, const Claim& home, const Claim& other) {
  if (other.writes) return other.amount / plan.width() * access_cycles(plan, {Stride::Kind::Scattered}, true);
  const Buffer& buffer = plan.buffers[home.buffer];
  const int64_t rows = buffer.shape[std::get<Along>(home.wish).dim];
  const int64_t columns = buffer.shape[std::get<Along>(other.wish).dim];
  double elements = 1;
  for (int64_t size : buffer.shape) elements *= static_cast<double>(size);
  const double bytes = std::min(elements, other.amount) * byte_size(buffer.storage);
  const double groups = buffer.is_grouped() ? static_cast<double>(plan.groups.count) : 1;
  const double planes = std::max(1.0, std::min(elements, other.amount) / static_cast<double>(rows * columns));
  return planes * transpose_cycles(plan, rows, columns) + groups * plan.machine.arithmetic.call +
         2 * reread_cycles(plan.machine, bytes, bytes / groups);  // in, and out again
}

/// Examples in the lanes wherever they can be, and each way of doing the dearest kernel.
std::vector<Seed> seeds_for(const std::vector<std::vector<Lanes>>& lanes,
                            const std::vector<std::vector<Option>>& items) {
  constexpr double worth_a_seed = 2;
  const Seed blank(items.size());
  std::vector<Seed> seeds{blank};
  size_t dearest = 0;
  const auto cheapest = [&](size_t item) { return std::ranges::min_element(items[item], {}, &Option::cycles)->cycles; };
  for (size_t item = 0; item < items.size(); ++item) {
    for (int pick = 0; pick < std::ssize(lanes[item]); ++pick)
      if (lanes[item][pick].term == example_var && lanes[item][pick].out == example_var) seeds[0][item] = pick;
    if (cheapest(item) > cheapest(dearest)) dearest = item;
  }
  for (int pick = 0; !items.empty() && pick < std::ssize(items[dearest]); ++pick)
    if (items[dearest][pick].cycles < worth_a_seed * cheapest(dearest)) seeds.emplace_back(blank)[dearest] = pick;
  return seeds;
}

}  // namespace

Vectorized choose_lanes(Grouped grouped) {
  std::vector<std::vector<Lanes>> lanes;
  std::vector<std::vector<Option>> items;
  for_each_kernel(grouped.steps, [&](const Kernel& kernel, const Nest& nest) {
    items.emplace_back();
    for (const Lanes& way : lanes.emplace_back(possible_lanes(grouped, kernel)))
      items.back().push_back(option_for(grouped, kernel, way, passes(nest)));
  });
  const Choice choice = choose(items, seeds_for(lanes, items), [&](const Claim& home, const Claim& other) {
    return disagreement_cycles(grouped, home, other);
  });

  Steps<Kernel> steps = std::move(grouped.steps);
  Vectorized plan{{std::move(grouped)}};
  PerBuffer<std::optional<int>> lane_dims;
  for (const BufferId id : plan.buffers.ids())
    if (const std::optional<Pin>& pin = plan.pins[id]) lane_dims[id] = pin->lane_dim;

  // A buffer is laid out for its writer, or else for the reader that takes most of it.
  PerBuffer<std::pair<bool, double>> strongest(plan.buffers);
  size_t item = 0;
  plan.steps = map_kernels(std::move(steps), [&](Kernel kernel) {
    const int pick = choice.picks[item];
    const Option& option = items[item][pick];
    for (const Claim& claim : option.claims) {
      if (std::pair(claim.writes, claim.amount) <= strongest[claim.buffer]) continue;
      strongest[claim.buffer] = {claim.writes, claim.amount};
      lane_dims[claim.buffer] = std::get<Along>(claim.wish).dim;
    }
    return VectorKernel{std::move(kernel), lanes[item++][pick], option.cycles};
  });
  for (const BufferId id : plan.buffers.ids())
    plan.layouts[id] = lay_out(plan, plan.buffers[id], lane_dims[id], plan.buffers[id].shape);
  return insert_transposes(std::move(plan));
}

}  // namespace nnc::schedule
