#include "compiler/schedule/verify/verify.h"

#include <algorithm>

#include "compiler/schedule/verify/rules.h"

namespace nnc::schedule {
namespace {

using rules::Listing;
using rules::Run;

template <class K>
std::vector<Run> runs_of(const Steps<K>& steps) {
  std::vector<Run> runs;
  for_each_kernel(steps, [&](const Kernel& kernel, const Nest& nest) { runs.push_back({kernel, nest}); });
  return runs;
}

std::vector<Run> runs_of(const std::vector<Call>& calls) {
  std::vector<Run> runs;
  for (const Call& call : calls) runs.push_back({call.kernel, call.nest});
  return runs;
}

void check_meaning(const Listing& listing) {
  check_kernels(listing);
  check_dataflow(listing);
}

void check_choices(const Listing& listing, size_t position, const VectorKernel& kernel) {
  const auto [term, out] = kernel.lanes;
  const Axis* terms = term ? kernel.find_axis(*term) : nullptr;
  const Axis* outs = out ? kernel.find_axis(*out) : nullptr;
  if ((term && (!terms || terms->is_outer())) || (out && (!term || !outs || outs->is_outer() || outs->reduced)))
    listing.refuse(position, "has lanes along an axis that cannot have them");
  const bool is_one_copy = !kernel.reduction && out && kernel.stores.size() == 1 && !kernel.stores[0].accumulates;
  if (term != out && !terms->reduced && !is_one_copy) listing.refuse(position, "changes its lanes where it cannot");
}

void check_choices(const Listing& listing, size_t position, const TiledKernel& kernel) {
  check_choices(listing, position, static_cast<const VectorKernel&>(kernel));
  const auto is_unrolled = [&](const Axis& axis) {
    return kernel.unrolls.contains(axis.var) && kernel.unroll(axis.var) > 0;
  };
  if (!std::ranges::is_sorted(kernel.axes, {}, &Axis::reduced) || !std::ranges::all_of(kernel.axes, is_unrolled) ||
      kernel.ways < 1)
    listing.refuse(position, "has no tile that loops can be made of");
}

template <class Stage>
void check_steps(const Listing& listing, const Stage& plan) {
  check_meaning(listing);
  check_layouts(listing, plan);
  size_t position = 0;
  for_each_kernel(plan.steps, [&](const auto& kernel, const Nest&) { check_choices(listing, position++, kernel); });
}

/// A summed buffer travels once, after its last store and before its first load. `times` has each run's step or phase.
template <class Count>
void check_messages(const Listing& listing, const std::vector<Message<Count>>& messages,
                    const std::vector<size_t>& times) {
  PerBuffer<int> journeys;
  for (const auto& [buffers, ready, needed] : messages) {
    for (const BufferId id : buffers) {
      ++journeys[id];
      for (const rules::Use& use : listing.uses(id))
        if (needed < ready || (use.store ? Count{times[use.position]} >= ready : Count{times[use.position]} < needed))
          listing.refuse(use, "on the wrong side of its message");
    }
  }
  for (const BufferId id : listing.buffers.ids())
    if (journeys[id] != (listing.buffers[id].kind == Buffer::Kind::Summed && !listing.uses(id).empty() ? 1 : 0))
      listing.refuse(id, "must travel once if it is summed over ranks, and else never");
}

void check_phases(const Listing& listing, const std::vector<Call>& calls, const Partitioned& plan) {
  check_meaning(listing);
  check_layouts(listing, plan);
  std::vector<size_t> phases;
  for (const Call& call : calls) {
    check_choices(listing, phases.size(), call.kernel);
    phases.push_back(call.phase);
  }
  check_messages(listing, plan.messages, phases);
  check_races(listing, calls, plan.pieces);
}

}  // namespace

void verify(const Fused& plan) { check_meaning({plan.buffers, runs_of(plan.steps)}); }
void verify(const Grouped& plan) { check_meaning({plan.buffers, runs_of(plan.steps)}); }
void verify(const Vectorized& plan) { check_steps({plan.buffers, runs_of(plan.steps)}, plan); }
void verify(const Tiled& plan) { check_steps({plan.buffers, runs_of(plan.steps)}, plan); }

void verify(const Ordered& plan) {
  const Listing listing(plan.buffers, runs_of(plan.steps));
  check_steps(listing, plan);
  std::vector<size_t> steps;
  for (size_t step = 0; step < plan.steps.size(); ++step)
    for_each_kernel(plan.steps[step], [&](const Kernel&, const Nest&) { steps.push_back(step); });
  check_messages(listing, plan.messages, steps);
}

void verify(const Partitioned& plan) {
  const std::vector<Call> calls = calls_of(plan);
  check_phases({plan.buffers, runs_of(calls)}, calls, plan);
}

void verify(const Plan& plan, const SharedArena& arena) {
  const std::vector<Call> calls = calls_of(plan);
  const Listing listing(plan.buffers, runs_of(calls));
  check_phases(listing, calls, plan);
  check_places(listing, calls, plan);
  rules::check_arena(plan, arena);
}

}  // namespace nnc::schedule
