#include "compiler/schedule/arrange/phases.h"

#include <algorithm>
#include <set>

#include "compiler/schedule/arrange/panels.h"

namespace nnc::schedule {
namespace {

/// The race rule. Where two steps meet at an element that one of them writes, a barrier must part them, unless that
/// element is sure to be one piece's in both.
bool needs_barrier(const Split& earlier, bool earlier_writes, const Split& later, int pieces) {
  // One piece has nobody to wait for, but the loop over groups comes last in its phase.
  if (pieces == 1) return std::holds_alternative<ByGroups>(earlier) && earlier != later;
  // Whoever comes later finds a copy in its own memory.
  if (std::holds_alternative<Replicated>(earlier)) return !earlier_writes;
  // Two kernels may cut even the same axis at different places.
  if (std::holds_alternative<ByAxis>(earlier)) return true;
  return earlier != later;
}

}  // namespace

std::vector<size_t> assign_phases(const Ordered& plan, const std::vector<Footprint>& footprints,
                                  const std::vector<Split>& splits, int pieces) {
  using Earlier = std::vector<std::pair<const Touch*, size_t>>;
  PerBuffer<Earlier> reads(plan.buffers);
  PerBuffer<Earlier> writes(plan.buffers);
  std::set<StepCount> cuts;
  for (const Message<StepCount>& message : plan.messages) cuts.insert({message.ready, message.needed});

  std::vector<size_t> phases(splits.size());
  size_t earliest = 0;
  for (size_t step = 0; step < splits.size(); ++step) {
    if (cuts.contains(StepCount{step})) earliest = std::ranges::max(phases) + 1;
    phases[step] = earliest;
    const auto wait_for = [&](const Touch& touch, const Earlier& earlier) {
      for (const auto& [other, before] : earlier) {
        if (!conflict(touch, *other)) continue;
        const size_t barriers = needs_barrier(splits[before], other->writes, splits[step], pieces) ? 1 : 0;
        phases[step] = std::max(phases[step], phases[before] + barriers);
      }
    };
    for (const Touch& touch : footprints[step]) {
      wait_for(touch, writes[touch.buffer]);
      if (touch.writes) wait_for(touch, reads[touch.buffer]);
    }
    for (const Touch& touch : footprints[step])
      (touch.writes ? writes : reads)[touch.buffer].emplace_back(&touch, step);
  }
  return phases;
}

Partitioned into_phases(Ordered ordered, const std::vector<Split>& splits, const std::vector<size_t>& phases,
                        int pieces) {
  Steps<TiledKernel> steps = std::move(ordered.steps);
  const std::vector<Message<StepCount>> messages = std::move(ordered.messages);
  Partitioned plan{std::move(ordered)};
  plan.pieces = pieces;
  plan.phases.resize(phases.empty() ? 1 : std::ranges::max(phases) + 1);

  std::vector<Steps<ScheduledKernel>> by_groups(plan.phases.size());
  for (size_t index = 0; index < steps.size(); ++index) {
    const Split& split = splits[index];
    const bool is_by_groups = std::holds_alternative<ByGroups>(split);
    Step<ScheduledKernel> step = map_step(std::move(steps[index]), [&](TiledKernel kernel) {
      std::erase_if(kernel.axes, [&](const Axis& axis) { return is_by_groups && axis.var == group_var; });
      const std::optional<Panels> panels = choose_panels(plan, kernel, split, pieces);
      return ScheduledKernel{std::move(kernel), panels};
    });
    if (is_by_groups) {
      by_groups[phases[index]].push_back(std::move(step));
    } else {
      plan.phases[phases[index]].push_back({split, std::move(step)});
    }
  }
  for (size_t phase = 0; phase < by_groups.size(); ++phase) {
    if (by_groups[phase].empty()) continue;
    const Loop groups{group_var, plan.groups.count};
    plan.phases[phase].push_back({ByGroups{}, Repeated<ScheduledKernel>{groups, std::move(by_groups[phase])}});
  }

  const auto phases_before = [&](StepCount count) {
    const auto step = static_cast<size_t>(count);
    return PhaseCount{step < phases.size() ? phases[step] : plan.phases.size()};
  };
  for (const auto& [buffers, ready, needed] : messages)
    plan.messages.push_back({buffers, phases_before(ready), phases_before(needed)});

  // With nobody to wait for, the phases are only an order.
  if (pieces == 1 && messages.empty()) {
    for (Phase& phase : std::span(plan.phases).subspan(1)) std::ranges::move(phase, std::back_inserter(plan.phases[0]));
    plan.phases.resize(1);
  }
  return plan;
}

}  // namespace nnc::schedule
