// Which axis of each kernel lies along a vector, and so which dimension of each buffer is innermost.
#include <algorithm>

#include "compiler/schedule/arrange/choose.h"
#include "compiler/schedule/arrange/tile.h"
#include "compiler/schedule/arrange/transposes.h"
#include "compiler/schedule/cost.h"
#include "compiler/schedule/steps.h"

namespace nnc::schedule {
namespace {

std::vector<Lanes> possible_lanes(const Plan& plan, const Kernel& kernel) {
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
    meets_caller |= plan[access.buffer].kind != Buffer::Kind::Control && plan[access.buffer].has_callers_layout();
  });
  if (meets_caller && !kernel.reduction && kernel.stores.size() == 1 && !kernel.stores[0].accumulates)
    for (Var term : parallel)
      for (Var out : parallel)
        if (term != out) lanes.push_back({term, out});
  lanes.emplace_back();
  return lanes;
}

Option option_for(const Plan& plan, const Kernel& kernel, const Lanes& lanes, double passes) {
  Option option{.cycles = passes * cycles_with(plan, kernel, lanes)};
  const auto claim = [&](const Access& access, std::optional<ExprId> row, std::optional<Var> lane, bool writes) {
    const Stride stride = stride_along(plan, kernel, access, row, lane);
    const Buffer& buffer = plan[access.buffer];
    // Any row of a table may be read, so a transposed copy would have to have them all.
    const double amount =
        row && !writes ? static_cast<double>(element_count(buffer.shape)) : passes * elements_touched(kernel, access);
    if (stride.kind == Stride::Kind::Near && !buffer.has_fixed_layout())
      option.claims.push_back({access.buffer, stride.dim, writes, amount});
  };
  for_each_load(kernel, lanes,
                [&](const Expr& load, std::optional<Var> lane) { claim(*load.load(), row_of(load), lane, false); });
  for (const Store& store : kernel.stores) claim(store.access, store.row, lanes.out, true);
  return option;
}

double disagreement_cycles(const Plan& plan, const Claim& home, const Claim& other) {
  if (other.writes) return other.amount / plan.width() * access_cycles(plan, {Stride::Kind::Scattered}, true);
  const Buffer& buffer = plan[home.buffer];
  const int64_t rows = buffer.shape[home.dim];
  const int64_t columns = buffer.shape[other.dim];
  double elements = 1;
  for (int64_t size : buffer.shape) elements *= static_cast<double>(size);
  const double bytes = std::min(elements, other.amount) * byte_size(buffer.storage);
  const double groups = buffer.grouped ? static_cast<double>(plan.groups) : 1;
  const double planes = std::max(1.0, std::min(elements, other.amount) / static_cast<double>(rows * columns));
  return planes * transpose_cycles(plan, rows, columns) + groups * call_cycles +
         2 * bytes / bytes_per_cycle(plan.target, bytes / groups);
}

/// Examples in the lanes wherever they can be, and each way of doing the dearest kernel.
std::vector<std::vector<int>> seeds_for(const std::vector<std::vector<Lanes>>& lanes,
                                        const std::vector<std::vector<Option>>& items) {
  const std::vector<int> blank(items.size(), undecided);
  std::vector<std::vector<int>> seeds{blank};
  size_t dearest = 0;
  const auto cheapest = [&](size_t item) { return std::ranges::min_element(items[item], {}, &Option::cycles)->cycles; };
  for (size_t item = 0; item < items.size(); ++item) {
    for (int pick = 0; pick < std::ssize(lanes[item]); ++pick)
      if (lanes[item][pick].term == member_var && lanes[item][pick].out == member_var) seeds[0][item] = pick;
    if (cheapest(item) > cheapest(dearest)) dearest = item;
  }
  for (int pick = 0; pick < std::ssize(items[dearest]); ++pick)
    if (items[dearest][pick].cycles < 2 * cheapest(dearest)) seeds.emplace_back(blank)[dearest] = pick;
  return seeds;
}

}  // namespace

void choose_lanes(Plan& plan) {
  for (Buffer& buffer : plan.buffers)
    for (int dim = 1; dim < std::ssize(buffer.shape) && buffer.has_fixed_layout() && !buffer.is_inherited; ++dim)
      if (buffer.shape[dim] > 1) buffer.lane_dim = dim;

  std::vector<Kernel*> kernels;
  std::vector<std::vector<Lanes>> lanes;
  std::vector<std::vector<Option>> items;
  for_each_kernel(plan.steps, [&](Kernel& kernel, const Nest& nest) {
    kernels.push_back(&kernel);
    items.emplace_back();
    for (const Lanes& way : lanes.emplace_back(possible_lanes(plan, kernel)))
      items.back().push_back(option_for(plan, kernel, way, passes(nest)));
  });
  if (kernels.empty()) return insert_transposes(plan);
  const Choice choice = choose(plan, items, seeds_for(lanes, items), [&](const Claim& home, const Claim& other) {
    return disagreement_cycles(plan, home, other);
  });

  PerBuffer<std::pair<bool, double>> strongest(plan);
  for (size_t item = 0; item < items.size(); ++item) {
    const Option& option = items[item][choice.picks[item]];
    kernels[item]->lanes = lanes[item][choice.picks[item]];
    kernels[item]->cycles = option.cycles;
    for (const Claim& claim : option.claims) {
      if (std::pair(claim.writes, claim.amount) <= strongest[claim.buffer]) continue;
      strongest[claim.buffer] = {claim.writes, claim.amount};
      plan[claim.buffer].lane_dim = claim.dim;
    }
  }
  insert_transposes(plan);
}

}  // namespace nnc::schedule
