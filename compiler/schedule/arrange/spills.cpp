#include "compiler/schedule/arrange/spills.h"

#include <algorithm>

#include "compiler/schedule/cost.h"

namespace nnc::schedule {

double spill_cycles(const Partitioned& plan) {
  const std::vector<Call> calls = calls_of(plan);
  PerBuffer<double> last_seen(plan.buffers);
  double clock = 0;  // the bytes touched so far
  double cycles = 0;
  // The first run only sets the clocks.
  for (int run = 0; run < 2; ++run) {
    cycles = 0;
    for (const Call& call : calls) {
      // Of a loop over groups, one pass stands for all.
      const bool by_groups = std::holds_alternative<ByGroups>(call.split);
      const auto groups = static_cast<double>(by_groups ? plan.groups.count : 1);
      const auto times = static_cast<double>(by_groups ? ceil_div(plan.groups.count, plan.pieces) : 1);
      const std::optional<Var> axis = split_axis(call.split);
      call.kernel.for_each_access([&](const Access& access, bool) {
        const double whole = static_cast<double>(plan.layouts[access.buffer].bytes) /
                             (plan.buffers[access.buffer].is_grouped() ? groups : 1);
        const double touched = passes(call.nest) / groups * bytes_touched(plan, call.kernel.axes, access);
        const double bytes = std::min(touched, whole) / (axis && access.uses(*axis) ? plan.pieces : 1);
        clock += bytes;
        cycles += times * stall_cycles(plan.machine, bytes, clock - std::exchange(last_seen[access.buffer], clock));
      });
    }
  }
  return cycles;
}

}  // namespace nnc::schedule
