// Sharing the work among threads: a step goes by groups, by rows of one axis, to the first piece, or to every piece.
// Consecutive steps that go by groups join one loop, so a group runs them all while it is in the cache.
#include <algorithm>
#include <set>

#include "compiler/schedule/arrange/choose.h"
#include "compiler/schedule/arrange/spills.h"
#include "compiler/schedule/arrange/tile.h"
#include "compiler/schedule/cost.h"
#include "compiler/schedule/footprint.h"
#include "compiler/schedule/steps.h"

namespace nnc::schedule {
namespace {

// Waiting for the other threads, and for their imbalance.
constexpr double barrier_cycles = 1200;

// Reading what another core wrote is the smaller part: taking its lines back to write them again is slow.
constexpr double crossing_bytes_per_cycle = 3;

// A core's prefetchers read about this far past the end of what it works on, and take those lines from their owner.
constexpr double overshoot_bytes = 256;

// What a claim's `dim` is when the pieces do not divide the buffer.
constexpr int every_piece = -1;
constexpr int first_piece = -2;
constexpr int own_copy = -3;

/// The axis that the pieces share out, if any.
using Split = std::optional<Var>;

/// In place of an axis: each piece does it all, into memory of its own, and nobody waits for it.
constexpr Var replicated = -1;

/// No two values of the axis may store to one element.
bool can_split(const Kernel& kernel, Var var) {
  const Axis* axis = kernel.find_axis(var);
  return axis && !axis->reduced && std::ranges::all_of(kernel.stores, [&](const Store& store) {
           return store.access.dimension_of(var).has_value();
         });
}

bool can_replicate(const Plan& plan, const Kernel& kernel, PerBuffer<int>& stores) {
  return std::ranges::all_of(kernel.stores, [&](const Store& store) {
    return plan[store.access.buffer].kind == Buffer::Kind::Temporary && stores[store.access.buffer] == 1;
  });
}

std::vector<Split> possible_splits(const Plan& plan, const Step& step, int pieces, PerBuffer<int>& stores) {
  bool by_groups = true;
  for_each_kernel(step, [&](const Kernel& kernel, const Nest&) { by_groups &= can_split(kernel, group_var); });
  std::vector<Split> splits;
  if (by_groups) splits.emplace_back(group_var);
  if (const auto* kernel = std::get_if<Kernel>(&step); kernel && pieces > 1)
    for (const Axis& axis : kernel->axes)
      if (axis.var != group_var && can_split(*kernel, axis.var) && tile_count(plan, *kernel, axis) > 1)
        splits.emplace_back(axis.var);
  splits.emplace_back();
  if (const auto* kernel = std::get_if<Kernel>(&step); kernel && pieces > 1 && can_replicate(plan, *kernel, stores))
    splits.emplace_back(replicated);
  return splits;
}

Option option_for(const Plan& plan, const Step& step, Split split, int pieces) {
  Option option;
  for_each_kernel(step, [&](const Kernel& kernel, const Nest& nest) {
    const int64_t tiles = split && split != replicated ? tile_count(plan, kernel, *kernel.find_axis(*split)) : 1;
    option.cycles += kernel.cycles * static_cast<double>(ceil_div(tiles, pieces)) / static_cast<double>(tiles);
    kernel.for_each_access([&](const Access& access, bool writes) {
      const Buffer& buffer = plan[access.buffer];
      const double bytes = std::min(passes(nest) * elements_touched(kernel, access) * byte_size(buffer.storage),
                                    static_cast<double>(buffer.bytes));
      const int dim = !split ? first_piece : access.dimension_of(*split).value_or(every_piece);
      if (writes && dim >= 0 && split > group_var) {
        const auto run =
            static_cast<double>(buffer.strides[dim] * kernel.find_axis(*split)->extent * byte_size(buffer.storage));
        option.cycles += bytes * std::min(overshoot_bytes / run, 1.0 / pieces) / crossing_bytes_per_cycle;
      }
      if (pieces > 1 && buffer.kind != Buffer::Kind::Control && (buffer.bytes > cache_line || buffer.grouped))
        option.claims.push_back({access.buffer, writes && split == replicated ? own_copy : dim, writes, bytes});
    });
  });
  // Rows wait for the step before them, and groups do not.
  if (split > group_var) option.cycles += barrier_cycles / 2;
  return option;
}

double crossing_cycles(const Claim& home, const Claim& other, int pieces) {
  if (!home.writes || home.dim == own_copy) return 0;
  const double share = other.dim >= 0 ? other.amount / pieces : other.amount;
  const double foreign = home.dim == first_piece ? share : share * (pieces - 1) / pieces;
  return foreign / crossing_bytes_per_cycle + barrier_cycles / 4;
}

struct Sharing {
  int pieces = 1;
  std::vector<Split> splits;
  std::vector<int> phases;  // of each step
  double cycles = 0;
};

std::vector<Footprint> footprints_of(const Plan& plan) {
  std::vector<Footprint> footprints;
  for (const Step& step : plan.steps) footprints.push_back(footprint_of(step));
  return footprints;
}

/// Each step goes in the earliest phase that it can. Exchanges start and end between phases.
std::vector<int> assign_phases(const Plan& plan, const std::vector<Footprint>& footprints,
                               const std::vector<Split>& splits) {
  std::vector<int> phases(splits.size());
  PerBuffer<std::vector<std::pair<const Touch*, size_t>>> earlier_reads(plan);
  PerBuffer<std::vector<std::pair<const Touch*, size_t>>> earlier_writes(plan);
  std::set<size_t> cuts;
  for (const Exchange& exchange : plan.exchanges) cuts.insert({exchange.ready, exchange.needed});
  int earliest = 0;
  for (size_t step = 0; step < splits.size(); ++step) {
    if (cuts.contains(step)) earliest = std::ranges::max(phases) + 1;
    phases[step] = earliest;
    const auto wait_for = [&](const Touch& touch, const auto& earlier) {
      for (const auto& [other, before] : earlier) {
        const bool same_thread = (splits[before] == replicated && other->writes) ||
                                 (splits[step] == splits[before] && splits[step].value_or(group_var) == group_var);
        if (conflict(touch, *other)) phases[step] = std::max(phases[step], phases[before] + (same_thread ? 0 : 1));
      }
    };
    for (const Touch& touch : footprints[step]) {
      wait_for(touch, earlier_writes[touch.buffer]);
      if (touch.writes) wait_for(touch, earlier_reads[touch.buffer]);
    }
    for (const Touch& touch : footprints[step])
      (touch.writes ? earlier_writes : earlier_reads)[touch.buffer].emplace_back(&touch, step);
  }
  return phases;
}

Sharing share_among(const Plan& plan, const std::vector<Footprint>& footprints, int pieces) {
  std::vector<std::vector<Split>> splits;
  std::vector<std::vector<Option>> items;
  std::vector<int> by_groups;
  std::vector<int> by_rows;
  PerBuffer<int> stores = count_stores(plan);
  for (const Step& step : plan.steps) {
    const std::vector<Split>& ways = splits.emplace_back(possible_splits(plan, step, pieces, stores));
    items.emplace_back();
    for (Split split : ways) items.back().push_back(option_for(plan, step, split, pieces));
    const int first_rows = ways[0] == group_var ? 1 : 0;
    by_groups.push_back(first_rows == 1 ? 0 : undecided);
    by_rows.push_back(ways[first_rows] > group_var && items.back()[0].cycles > 4 * barrier_cycles ? first_rows
                                                                                                  : undecided);
  }
  const Choice choice =
      choose(plan, items, {by_groups, by_rows, std::vector(items.size(), undecided)},
             [&](const Claim& home, const Claim& other) { return crossing_cycles(home, other, pieces); });

  Sharing sharing{.pieces = pieces, .cycles = choice.cycles};
  for (size_t step = 0; step < items.size(); ++step) sharing.splits.push_back(splits[step][choice.picks[step]]);
  sharing.phases = assign_phases(plan, footprints, sharing.splits);
  if (pieces > 1 && !items.empty()) sharing.cycles += (std::ranges::max(sharing.phases) + 2) * barrier_cycles;
  return sharing;
}

std::vector<Block> into_phases(Block steps, const Sharing& sharing, int64_t groups) {
  const size_t count = steps.empty() ? 1 : std::ranges::max(sharing.phases) + 1;
  std::vector<Block> phases(count);
  std::vector<Block> by_groups(count);
  for (size_t step = 0; step < steps.size(); ++step) {
    const Split split = sharing.splits[step];
    for_each_kernel(steps[step], [&](Kernel& kernel, const Nest&) {
      if (split == group_var) kernel.axes.erase(kernel.axes.begin());
      if (split > group_var) kernel.split = split;
      kernel.is_replicated = split == replicated;
    });
    (split == group_var ? by_groups : phases)[sharing.phases[step]].push_back(std::move(steps[step]));
  }
  for (size_t phase = 0; phase < count; ++phase)
    if (!by_groups[phase].empty())
      phases[phase].emplace_back(Loop{.var = group_var, .length = groups, .body = std::move(by_groups[phase])});
  return phases;
}

void join_phases(std::vector<Block>& phases) {
  for (Block& phase : std::span(phases).subspan(1)) std::ranges::move(phase, std::back_inserter(phases[0]));
  phases.resize(1);
}

}  // namespace

double cycles_on(const Plan& plan, int pieces) { return share_among(plan, footprints_of(plan), pieces).cycles; }

void partition(Plan& plan, int threads) {
  const std::vector<Footprint> footprints = footprints_of(plan);
  Sharing best = share_among(plan, footprints, 1);
  for (int pieces = threads; pieces > 1; pieces /= 2)
    if (Sharing sharing = share_among(plan, footprints, pieces); sharing.cycles < best.cycles)
      best = std::move(sharing);
  plan.pieces = best.pieces;
  plan.phases = into_phases(std::exchange(plan.steps, {}), best, plan.groups);
  for (Exchange& exchange : plan.exchanges) {
    exchange.ready = best.phases[exchange.ready];
    exchange.needed = best.phases[exchange.needed];
  }
  if (plan.pieces == 1 && plan.exchanges.empty()) join_phases(plan.phases);
  plan.cycles = best.cycles + spill_cycles(plan);
}

}  // namespace nnc::schedule
