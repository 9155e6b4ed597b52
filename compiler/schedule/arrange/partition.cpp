// Sharing the work among threads: how many pieces there are, and how each step is split among them.
#include <algorithm>

#include "compiler/schedule/arrange/choose.h"
#include "compiler/schedule/arrange/phases.h"
#include "compiler/schedule/arrange/spills.h"
#include "compiler/schedule/arrange/tile_search.h"
#include "compiler/schedule/cost.h"
#include "compiler/schedule/passes.h"

namespace nnc::schedule {
namespace {

/// No two values of the axis may store to one element.
bool can_split(const Kernel& kernel, Var var) {
  const Axis* axis = kernel.find_axis(var);
  return axis && !axis->reduced && std::ranges::all_of(kernel.stores, [&](const Store& store) {
           return store.access.dimension_of(var).has_value();
         });
}

/// A buffer can have a copy for each piece only if nothing else writes it.
bool can_replicate(const Buffers& buffers, const Kernel& kernel, const PerBuffer<int>& stores) {
  return std::ranges::all_of(kernel.stores, [&](const Store& store) {
    return buffers[store.access.buffer].kind == Buffer::Kind::Temporary && stores[store.access.buffer] == 1;
  });
}

/// Those by groups come first, and then those by axes.
std::vector<Split> possible_splits(const Setting& plan, const Step<TiledKernel>& step, int pieces,
                                   const PerBuffer<int>& stores) {
  bool by_groups = true;
  for_each_kernel(step, [&](const Kernel& kernel, const Nest&) { by_groups &= can_split(kernel, group_var); });
  const auto* kernel = pieces > 1 ? std::get_if<TiledKernel>(&step) : nullptr;
  std::vector<Split> splits;
  if (by_groups) splits.emplace_back(ByGroups{});
  for (const Axis& axis : kernel ? std::span(kernel->axes) : std::span<const Axis>())
    if (axis.var != group_var && can_split(*kernel, axis.var) && tile_count(plan, *kernel, axis) > 1)
      splits.emplace_back(ByAxis{axis.var});
  splits.emplace_back(Serial{});
  if (kernel && can_replicate(plan.buffers, *kernel, stores)) splits.emplace_back(Replicated{});
  return splits;
}

/// The axis that the pieces share out, groups included.
std::optional<Var> divided_axis(const Split& split) {
  return std::holds_alternative<ByGroups>(split) ? group_var : split_axis(split);
}

Wish wish_for(const Split& split, const Access& access, bool writes) {
  if (std::holds_alternative<Serial>(split)) return Whole::ForFirstPiece;
  if (std::holds_alternative<Replicated>(split)) return writes ? Whole::CopyForEachPiece : Whole::ForEveryPiece;
  const std::optional<int> dim = access.dimension_of(*divided_axis(split));
  return dim ? Wish(Along{*dim}) : Whole::ForEveryPiece;
}

Option option_for(const LaidOut& plan, const Step<TiledKernel>& step, const Split& split, int pieces) {
  const Machine& machine = plan.machine;
  const std::optional<Var> divided = divided_axis(split);
  Option option;
  for_each_kernel(step, [&](const TiledKernel& kernel, const Nest& nest) {
    const int64_t tiles = divided ? tile_count(plan, kernel, *kernel.find_axis(*divided)) : 1;
    option.cycles += kernel.cycles * static_cast<double>(ceil_div(tiles, pieces)) / static_cast<double>(tiles);
    if (pieces == 1) return;
    kernel.for_each_access([&](const Access& access, bool writes) {
      const Buffer& buffer = plan.buffers[access.buffer];
      const Layout& layout = plan.layouts[access.buffer];
      const double bytes =
          std::min(passes(nest) * bytes_touched(plan, kernel.axes, access), static_cast<double>(layout.bytes));
      const Wish wish = wish_for(split, access, writes);
      if (writes && split_axis(split)) {
        const auto run = static_cast<double>(layout.strides[std::get<Along>(wish).dim] *
                                             kernel.find_axis(*divided)->extent * byte_size(buffer.storage));
        option.cycles += crossing_cycles(machine, bytes * std::min(machine.memory.overshoot_bytes / run, 1.0 / pieces));
      }
      if (buffer.kind != Buffer::Kind::Control && (layout.bytes > cache_line || buffer.is_grouped()))
        option.claims.push_back({access.buffer, wish, writes, bytes});
    });
  });
  if (split_axis(split)) option.cycles += machine.threads.barrier * machine.threads.wait_before_rows;
  option.cycles = machine.judge.cost(option.cycles);
  return option;
}

double disagreement_cycles(const Machine& machine, const Claim& home, const Claim& other, int pieces) {
  if (!home.writes || home.wish == Wish(Whole::CopyForEachPiece)) return 0;
  const double share = std::holds_alternative<Along>(other.wish) ? other.amount / pieces : other.amount;
  const double foreign = home.wish == Wish(Whole::ForFirstPiece) ? share : share * (pieces - 1) / pieces;
  return crossing_cycles(machine, foreign) + machine.threads.barrier * machine.threads.wait_for_crossing;
}

struct Sharing {
  int pieces = 1;
  std::vector<Split> splits;
  std::vector<size_t> phases;  // of each step
  double cycles = 0;
};

std::vector<Footprint> footprints_of(const Ordered& plan) {
  std::vector<Footprint> footprints;
  for (const Step<TiledKernel>& step : plan.steps) footprints.push_back(footprint_of(step));
  return footprints;
}

Sharing share_among(const Ordered& plan, const std::vector<Footprint>& footprints, int pieces) {
  const Machine::Threads& threads = plan.machine.threads;
  const PerBuffer<int> stores = count_stores(plan.steps);
  std::vector<std::vector<Split>> splits;
  std::vector<std::vector<Option>> items;
  Seed by_groups(plan.steps.size());
  Seed by_rows(plan.steps.size());
  for (size_t step = 0; step < plan.steps.size(); ++step) {
    const std::vector<Split>& ways = splits.emplace_back(possible_splits(plan, plan.steps[step], pieces, stores));
    std::vector<Option>& options = items.emplace_back();
    for (const Split& split : ways) options.push_back(option_for(plan, plan.steps[step], split, pieces));
    if (std::holds_alternative<ByGroups>(ways[0])) by_groups[step] = 0;
    const int first_rows = by_groups[step] ? 1 : 0;
    if (split_axis(ways[first_rows]) && options[0].cycles > threads.worth_rows * threads.barrier)
      by_rows[step] = first_rows;
  }
  const Choice choice = choose(
      items, {by_groups, by_rows, Seed(items.size())},
      [&](const Claim& home, const Claim& other) { return disagreement_cycles(plan.machine, home, other, pieces); });

  Sharing sharing{.pieces = pieces, .cycles = choice.cycles};
  for (size_t step = 0; step < items.size(); ++step) sharing.splits.push_back(splits[step][choice.picks[step]]);
  sharing.phases = assign_phases(plan, footprints, sharing.splits, pieces);
  if (pieces > 1 && !items.empty()) {
    const auto phases = static_cast<double>(std::ranges::max(sharing.phases) + 1);
    sharing.cycles += (phases + threads.start_and_end) * threads.barrier;
  }
  sharing.cycles = plan.machine.judge.cost(sharing.cycles);
  return sharing;
}

}  // namespace

double cycles_on(const Ordered& plan, int pieces) { return share_among(plan, footprints_of(plan), pieces).cycles; }

Partitioned partition(Ordered ordered, int threads) {
  const std::vector<Footprint> footprints = footprints_of(ordered);
  Sharing best = share_among(ordered, footprints, 1);
  for (int pieces = threads; pieces > 1; pieces /= 2)
    if (Sharing sharing = share_among(ordered, footprints, pieces); sharing.cycles < best.cycles)
      best = std::move(sharing);
  Partitioned plan = into_phases(std::move(ordered), best.splits, best.phases, best.pieces);
  plan.cycles = best.cycles + spill_cycles(plan);
  return plan;
}

}  // namespace nnc::schedule
