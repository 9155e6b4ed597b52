#include "compiler/schedule/arrange/spills.h"

#include <algorithm>

#include "compiler/schedule/cost.h"

namespace nnc::schedule {
namespace {

// What arithmetic does not hide of fetching from L3 and from memory.
constexpr double l3_bytes_per_cycle = 20;
constexpr double memory_bytes_per_cycle = 10;

// The L3 that a core can count on, as a multiple of its L2.
constexpr double l3_size = 16;

/// `since` is how many bytes were touched after these last were.
double fetch_cycles(const Target& target, double bytes, double since) {
  const double caches = since / static_cast<double>(target.l2_bytes);
  return caches <= 1 ? 0 : bytes / (caches <= l3_size ? l3_bytes_per_cycle : memory_bytes_per_cycle);
}

}  // namespace

double spill_cycles(const Plan& plan) {
  PerBuffer<double> last_seen(plan);
  double clock = 0;
  double cycles = 0;
  const auto visit = [&](const Step& step, double times, double share) {
    for_each_kernel(step, [&](const Kernel& kernel, const Nest& nest) {
      kernel.for_each_access([&](const Access& access, bool) {
        const Buffer& buffer = plan[access.buffer];
        const bool is_divided = kernel.split && access.uses(*kernel.split);
        const double whole = static_cast<double>(buffer.bytes) * (buffer.grouped ? share : 1);
        const double bytes =
            std::min(passes(nest) * elements_touched(kernel, access) * byte_size(buffer.storage), whole) /
            (is_divided ? plan.pieces : 1);
        clock += bytes;
        cycles += times * fetch_cycles(plan.target, bytes, clock - std::exchange(last_seen[access.buffer], clock));
      });
    });
  };
  // The first run only sets the clocks.
  for (int run = 0; run < 2; ++run) {
    cycles = 0;
    for (const Block& phase : plan.phases) {
      for (const Step& step : phase) {
        const auto* loop = std::get_if<Loop>(&step);
        if (!loop || loop->var != group_var) {
          visit(step, 1, 1);
          continue;
        }
        for (const Step& inner : loop->body)
          visit(inner, static_cast<double>(ceil_div(plan.groups, plan.pieces)), 1 / static_cast<double>(plan.groups));
      }
    }
  }
  return cycles;
}

}  // namespace nnc::schedule
