// Where each buffer lies. Only here is memory reused: by the passes of a loop, and by buffers that never live at once.
#include <algorithm>

#include "compiler/schedule/arrange/layout.h"
#include "compiler/schedule/arrange/lifetimes.h"
#include "compiler/schedule/passes.h"

namespace nnc::schedule {
namespace {

using Kind = Buffer::Kind;
using Region = Place::Region;

int64_t room_for(const Plan& plan, BufferId id) {
  if (plan.buffers[id].kind == Kind::Field) return cache_line;
  const int64_t bytes = plan.layouts[id].bytes;
  return round_up(bytes, cache_line) + (bytes >= plan.machine.memory.page ? plan.machine.memory.stagger : 0);
}

struct Tenant {
  BufferId buffer{};
  Interval life;
  int64_t room = 0;
  int64_t offset = 0;
};

/// Largest first, each at the lowest offset that is free for its whole life. Returns the end of the last.
int64_t pack(const Plan& plan, std::vector<Tenant>& tenants) {
  std::ranges::stable_sort(tenants, std::greater{},
                           [&](const Tenant& each) { return plan.layouts[each.buffer].bytes; });
  std::vector<Tenant> placed;  // by offset
  int64_t end = 0;
  for (Tenant& tenant : tenants) {
    for (const Tenant& other : placed) {
      if (!tenant.life.meets(other.life)) continue;
      if (tenant.offset + tenant.room <= other.offset) break;
      tenant.offset = std::max(tenant.offset, other.offset + other.room);
    }
    placed.insert(std::ranges::upper_bound(placed, tenant.offset, {}, &Tenant::offset), tenant);
    end = std::max(end, tenant.offset + tenant.room);
  }
  return end;
}

/// All but the temporaries. The buffers of a message lie side by side.
void place_lasting(Plan& plan, SharedArena& arena) {
  int64_t constants = 0;
  const auto append = [&](BufferId id, Region region, int64_t& end) {
    plan.places[id] = {region, std::exchange(end, end + room_for(plan, id))};
    if (region == Region::Arena) arena.lasting.push_back({plan.places[id]->offset, room_for(plan, id)});
  };
  for (const Message<PhaseCount>& message : plan.messages)
    for (const BufferId id : message.buffers) append(id, Region::Arena, arena.bytes);
  for (const BufferId id : plan.buffers.ids()) {
    const Buffer& buffer = plan.buffers[id];
    if (const SharedArena::Resident* resident = arena.find(buffer)) {
      plan.places[id] = {Region::Arena, resident->offset};
    } else if (buffer.kind == Kind::Constant) {
      append(id, Region::Constants, constants);
    } else if (!buffer.is_internal()) {
      append(id, Region::Arena, arena.bytes);
      arena.admit(buffer, plan.layouts[id], plan.places[id]->offset);
    }
  }
}

/// One for all products, so that it stays in the cache.
int64_t workspace_bytes(const Plan& plan) {
  int64_t bytes = 0;
  for (const Call& call : calls_of(plan)) bytes = std::max(bytes, call.kernel.panels.value_or(Panels{}).packed_bytes);
  return bytes;
}

void place_temporaries(Plan& plan, SharedArena& arena) {
  const PerBuffer<std::optional<Lifetime>> lives = lifetimes(plan);
  std::vector<Tenant> shared;
  std::vector<Tenant> own;
  for (const BufferId id : plan.buffers.ids()) {
    const std::optional<Lifetime>& life = lives[id];
    if (!life) continue;
    plan.layouts[id] = lay_out(plan, plan.buffers[id], plan.layouts[id].lane_dim, life->kept);
    (life->is_private ? own : shared).push_back({id, life->calls, room_for(plan, id)});
  }

  // A piece's memory starts with a line that says which kernel it is in. The last vector of a row may be read past
  // the row's end, so a line is left over after it.
  const int64_t apart = plan.machine.memory.fetched_together;
  plan.workspace_offset = cache_line + pack(plan, own);
  plan.private_bytes = round_up(plan.workspace_offset + workspace_bytes(plan) + cache_line, apart);
  const int64_t shared_bytes = pack(plan, shared);
  const auto private_offset = [&](int64_t start) { return round_up(start + shared_bytes, apart); };
  const auto end = [&](int64_t start) { return private_offset(start) + plan.pieces * plan.private_bytes; };

  // Nothing in an earlier plan's scratch memory outlasts its run.
  if (end(arena.scratch.offset) > arena.scratch.offset + arena.scratch.bytes) {
    arena.scratch = {arena.bytes, end(arena.bytes) - arena.bytes};
    arena.bytes = end(arena.bytes);
  } else {
    arena.bytes += cache_line;  // left over after this plan's last buffer, for the same reason
  }
  plan.private_offset = private_offset(arena.scratch.offset);
  for (const Tenant& tenant : shared)
    plan.places[tenant.buffer] = {Region::Arena, arena.scratch.offset + tenant.offset};
  for (const Tenant& tenant : own) plan.places[tenant.buffer] = {Region::Private, cache_line + tenant.offset};
}

}  // namespace

Plan place(Partitioned partitioned, SharedArena& arena) {
  Plan plan{std::move(partitioned)};
  place_lasting(plan, arena);
  place_temporaries(plan, arena);
  plan.arena_bytes = arena.bytes;
  return plan;
}

}  // namespace nnc::schedule
