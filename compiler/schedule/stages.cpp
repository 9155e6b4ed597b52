#include "compiler/schedule/stages.h"

namespace nnc::schedule {
namespace {

bool is_shareable(const Buffer& buffer) {
  return buffer.kind == Buffer::Kind::Variable || (buffer.kind == Buffer::Kind::Control && !buffer.has_examples());
}

}  // namespace

std::vector<Call> calls_of(const Partitioned& plan) {
  std::vector<Call> calls;
  for (size_t phase = 0; phase < plan.phases.size(); ++phase) {
    for (const Task& task : plan.phases[phase]) {
      for_each_kernel(task.step, [&](const ScheduledKernel& kernel, const Nest& nest) {
        calls.push_back({kernel, nest, task.split, phase});
      });
    }
  }
  return calls;
}

const SharedArena::Resident* SharedArena::find(const Buffer& buffer) const {
  const auto found = is_shareable(buffer) ? residents.find(buffer.name) : residents.end();
  return found == residents.end() ? nullptr : &found->second;
}

void SharedArena::admit(const Buffer& buffer, const Layout& layout, int64_t offset) {
  if (is_shareable(buffer)) residents[buffer.name] = {{layout.lane_dim}, offset, layout.bytes};
}

}  // namespace nnc::schedule
