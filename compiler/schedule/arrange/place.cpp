// Where each buffer lies. Only here is memory reused: by the passes of a loop, and by buffers that never live at once.
#include <algorithm>
#include <limits>

#include "compiler/schedule/arrange/sweep.h"
#include "compiler/schedule/steps.h"

namespace nnc::schedule {
namespace {

using Kind = Buffer::Kind;

// Keeps large buffers that are walked together, such as a weight and its moments, out of each other's cache sets.
constexpr int64_t page = 4096;
constexpr int64_t stagger = 3 * cache_line;

struct Use {
  const Access* access;
  bool writes;
  Nest nest;
  int kernel;
  int phase;
};

/// From one kernel to another, both included.
struct Lifetime {
  int first = std::numeric_limits<int>::max();
  int last = -1;

  void cover(const Lifetime& other) {
    first = std::min(first, other.first);
    last = std::max(last, other.last);
  }
  [[nodiscard]] bool meets(const Lifetime& other) const { return first <= other.last && other.first <= last; }
};

const Loop* loop_over(const Nest& nest, Var var) {
  const auto found = std::ranges::find(nest, var, &Loop::var);
  return found == nest.end() ? nullptr : *found;
}

/// Whether every use is of the current pass of one loop.
bool lasts_one_pass(const std::vector<Use>& uses, size_t dim) {
  const std::optional<Var> var = uses[0].access->index[dim].plain();
  const Loop* loop = var ? loop_over(uses[0].nest, *var) : nullptr;
  return loop && std::ranges::all_of(uses, [&](const Use& use) {
           return use.access->index[dim].plain() == var && loop_over(use.nest, *var) == loop &&
                  use.access->indirect != dim;
         });
}

/// Whether nothing but its own loop reads a carry, its last value aside.
bool needs_no_history(const std::vector<Use>& uses, const Buffer::History& history) {
  return std::ranges::all_of(uses, [&](const Use& use) {
    const Affine& index = use.access->index[history.dim];
    if (use.access->indirect == history.dim) return false;
    return index.terms.empty() ? use.writes || index == history.last : loop_over(use.nest, history.time) != nullptr;
  });
}

void shrink(Buffer& buffer, const std::vector<Use>& uses, int width) {
  for (size_t dim = 0; dim < buffer.shape.size(); ++dim) {
    if (!lasts_one_pass(uses, dim)) continue;
    buffer.kept[dim] = 1;
    buffer.is_private |= buffer.grouped && dim == 0;
  }
  if (buffer.history && needs_no_history(uses, *buffer.history)) buffer.kept[buffer.history->dim] = 2;
  lay_out(buffer, width);
}

int64_t room_for(const Buffer& buffer) {
  if (buffer.kind == Kind::Field) return cache_line;
  return round_up(buffer.bytes, cache_line) + (buffer.bytes >= page ? stagger : 0);
}

/// Largest first, each at the lowest offset that is free for its whole life. Returns the end of the last.
int64_t pack(std::vector<std::pair<Buffer*, Lifetime>> buffers, int64_t start) {
  std::ranges::stable_sort(buffers, std::greater{}, [](const auto& entry) { return entry.first->bytes; });
  std::vector<std::pair<Buffer*, Lifetime>> placed;  // by offset
  int64_t end = start;
  for (const auto& [buffer, lifetime] : buffers) {
    buffer->offset = start;
    for (const auto& [other, others_life] : placed) {
      if (!lifetime.meets(others_life)) continue;
      if (buffer->offset + room_for(*buffer) <= other->offset) break;
      buffer->offset = std::max(buffer->offset, other->offset + room_for(*other));
    }
    placed.emplace(
        std::ranges::upper_bound(placed, buffer->offset, {}, [](const auto& entry) { return entry.first->offset; }),
        buffer, lifetime);
    end = std::max(end, buffer->offset + room_for(*buffer));
  }
  return end;
}

/// One for all products, so that it stays in the cache. Returns its end.
int64_t add_workspace(Plan& plan, int64_t start) {
  int64_t bytes = 0;
  for_each_kernel(plan.phases, [&](const Kernel& kernel, const Nest&) {
    bytes = std::max(bytes, sweep_of(plan, kernel).value_or(Sweep{}).packed_bytes);
  });
  plan.workspace = plan.add({.is_private = true, .offset = start});
  return start + bytes;
}

}  // namespace

void place(Plan& plan) {
  PerBuffer<std::vector<Use>> uses(plan);
  std::map<const Loop*, Lifetime> loops;
  std::vector<Lifetime> phases(plan.phases.size());
  int kernels = 0;
  for (int phase = 0; phase < std::ssize(phases); ++phase) {
    for_each_kernel(plan.phases[phase], [&](const Kernel& kernel, const Nest& nest) {
      const int now = kernels++;
      kernel.for_each_access([&](const Access& access, bool writes) {
        uses[access.buffer].push_back({&access, writes, nest, now, phase});
      });
      for (const Store& store : kernel.stores) plan[store.access.buffer].is_private |= kernel.is_replicated;
      for (const Loop* loop : nest) loops[loop].cover({now, now});
      phases[phase].cover({now, now});
    });
  }

  const auto lifetime_of = [&](const Buffer& buffer, const std::vector<Use>& own) {
    Lifetime lifetime;
    for (const Use& use : own) {
      // A buffer outlasts any loop that it is used in, unless it is new for each group.
      const size_t outermost = buffer.grouped && !own[0].nest.empty() && buffer.is_private ? 1 : 0;
      lifetime.cover(use.nest.size() > outermost ? loops[use.nest[outermost]] : Lifetime{use.kernel, use.kernel});
      if (!buffer.is_private && plan.pieces > 1) lifetime.cover(phases[use.phase]);
    }
    return lifetime;
  };

  int64_t constants = 0;
  int64_t lasting = plan.arena_bytes;
  for (const Exchange& exchange : plan.exchanges)
    for (BufferId id : exchange.buffers) plan[id].offset = std::exchange(lasting, lasting + room_for(plan[id]));
  std::vector<std::pair<Buffer*, Lifetime>> shared;
  std::vector<std::pair<Buffer*, Lifetime>> own;
  for (size_t id = 0; id < plan.buffers.size(); ++id) {
    Buffer& buffer = plan.buffers[id];
    if (buffer.is_inherited || buffer.kind == Kind::Summed) continue;
    if (buffer.kind == Kind::Constant) {
      buffer.offset = std::exchange(constants, constants + room_for(buffer));
    } else if (buffer.kind != Kind::Temporary) {
      buffer.offset = std::exchange(lasting, lasting + room_for(buffer));
    } else if (!uses.items[id].empty()) {
      shrink(buffer, uses.items[id], plan.width());
      (buffer.is_private ? own : shared).emplace_back(&buffer, lifetime_of(buffer, uses.items[id]));
    }
  }
  // A piece's memory starts with a line that says which kernel it is in. The last vector of a row may be read past
  // the row's end, so a line is left over after it.
  plan.private_offset = round_up(pack(shared, lasting), 2 * cache_line);
  plan.private_bytes = round_up(add_workspace(plan, pack(own, cache_line)) + cache_line, 2 * cache_line);
  plan.arena_bytes = plan.private_offset + plan.pieces * plan.private_bytes;
}

}  // namespace nnc::schedule
