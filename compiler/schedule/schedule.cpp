#include "compiler/schedule/schedule.h"

#include "compiler/schedule/steps.h"

namespace nnc::schedule {
namespace {

bool is_shareable(const Buffer& buffer) {
  return buffer.kind == Buffer::Kind::Variable || (buffer.kind == Buffer::Kind::Control && !buffer.grouped);
}

void inherit(Plan& plan, const SharedArena& arena) {
  plan.arena_bytes = arena.bytes;
  for (Buffer& buffer : plan.buffers) {
    if (!is_shareable(buffer) || !arena.buffers.contains(buffer.name)) continue;
    buffer = arena.buffers.at(buffer.name);
    buffer.is_inherited = buffer.is_pinned = true;
  }
}

void bequeath(const Plan& plan, SharedArena& arena) {
  arena.bytes = plan.arena_bytes;
  for (const Buffer& buffer : plan.buffers)
    if (is_shareable(buffer)) arena.buffers[buffer.name] = buffer;
}

}  // namespace

Plan make_plan(const Graph& graph, const Options& options, const Target& target, SharedArena* arena) {
  Plan plan = lower(graph, options, target);
  if (arena) inherit(plan, *arena);
  forward_stores(plan);
  inline_producers(plan);
  merge_kernels(plan);
  arrange(plan, options.batch, options.threads);
  partition(plan, options.threads);
  place(plan);
  if (arena) bequeath(plan, *arena);
  return plan;
}

}  // namespace nnc::schedule
