// Two things that are alive at once never have one address.
#include <algorithm>
#include <map>

#include "compiler/schedule/verify/elements.h"

namespace nnc::schedule::rules {
namespace {

using Kind = Buffer::Kind;
using Region = Place::Region;

void check_strides(const Listing& listing, BufferId id, const Layout& layout, int width) {
  const Buffer& buffer = listing.buffers[id];
  if (buffer.kind == Kind::Field) return;  // its rows may overlap
  const auto room = [&](size_t dim) {
    const bool is_padded = layout.lane_dim == dim && !buffer.is_dense();
    return layout.strides[dim] * (is_padded ? round_up(layout.kept[dim], width) : layout.kept[dim]);
  };
  if (layout.lane_dim && layout.strides[*layout.lane_dim] != 1) listing.refuse(id, "has lanes that lie apart");
  for (size_t dim = 0; dim < buffer.shape.size(); ++dim) {
    if (room(dim) * byte_size(buffer.storage) > layout.bytes) listing.refuse(id, "is larger than its bytes");
    for (size_t other = 0; other < dim; ++other)
      if (room(dim) > layout.strides[other] && room(other) > layout.strides[dim])
        listing.refuse(id, "has dimensions that overlap");
  }
}

/// The loop that a dimension's index counts the passes of.
const Loop* walker_of(const Use& use, int dim) {
  const Affine& index = use.access->index[dim];
  const bool counts = index.terms.size() == 1 && index.terms[0].coefficient == 1 && use.access->indirect != dim;
  return counts ? loop_over(use.run->nest, index.terms[0].var) : nullptr;
}

/// Where only the latest `kept` indices are stored, an element must be read before that many more are written.
void check_window(const Listing& listing, std::span<const Use> uses, int dim, int64_t kept) {
  const auto writer = std::ranges::find_if(uses, [&](const Use& use) { return use.store && walker_of(use, dim); });
  if (writer == uses.end()) listing.refuse(uses[0], "though no loop walks a dimension that is not all stored");
  const Loop* loop = walker_of(*writer, dim);
  const int64_t newest = writer->access->index[dim].constant;
  for (const Use& use : uses) {
    const Affine& index = use.access->index[dim];
    const bool is_fixed = index.terms.empty() && use.access->indirect != dim && loop->var != group_var &&
                          std::ranges::count(use.run->nest, loop) == 0;
    if (walker_of(use, dim) != loop && !is_fixed) listing.refuse(use, "across a dimension that is not all stored");
    // A use outside the loop is as if in its first pass, or its last. A first carry that is lost was never read.
    const bool is_after = is_fixed && use.position > writer->position;
    if (is_fixed && !is_after && use.store) continue;
    const int64_t first_time = loop->reverse ? loop->length - 1 : 0;
    const int64_t time = !is_fixed ? 0 : is_after ? loop->length - 1 - first_time : first_time;
    if (std::abs(newest + time - index.constant) >= kept) listing.refuse(use, "at an index that is no longer stored");
  }
}

struct Occupant {
  BufferId id{};
  int64_t begin = 0;
  int64_t end = 0;

  // The calls during which nothing else may have its memory.
  size_t first = 0;
  size_t last = SIZE_MAX;
};

class Occupancy {
 public:
  Occupancy(const Listing& listing, std::span<const Call> calls, const Plan& plan)
      : listing_(listing), calls_(calls), plan_(plan) {
    for (size_t position = 0; position < calls.size(); ++position) {
      for (const Loop* loop : calls[position].nest)
        loops_.try_emplace(loop, position, 0).first->second.second = position;
      phases_.try_emplace(calls[position].phase, position, 0).first->second.second = position;
    }
  }

  [[nodiscard]] Occupant of(BufferId id) const {
    const auto [region, offset] = *plan_.places[id];
    const bool is_pointer = listing_.buffers[id].kind == Kind::Field;
    Occupant occupant{id, offset, offset + (is_pointer ? int64_t{sizeof(void*)} : plan_.layouts[id].bytes)};
    if (listing_.buffers[id].kind != Kind::Temporary) return occupant;

    occupant.first = occupant.last = listing_.uses(id).front().position;
    const auto hold = [&](const std::pair<size_t, size_t>& span) {
      occupant.first = std::min(occupant.first, span.first);
      occupant.last = std::max(occupant.last, span.second);
    };
    for (const Use& use : listing_.uses(id)) {
      hold({use.position, use.position});
      if (region == Region::Arena && plan_.pieces > 1) hold(phases_.at(calls_[use.position].phase));
      for (const Loop* loop : use.run->nest)
        if (outlasts_a_pass(id, loop)) hold(loops_.at(loop));
    }
    return occupant;
  }

 private:
  [[nodiscard]] bool outlasts_a_pass(BufferId id, const Loop* loop) const {
    const std::span<const Use> uses = listing_.uses(id);
    const std::optional<int> dim = uses[0].access->dimension_of(loop->var);
    const auto is_outside = [&](const Use& use) { return std::ranges::count(use.run->nest, loop) == 0; };
    return (dim && plan_.layouts[id].kept[*dim] > 1) || std::ranges::any_of(uses, is_outside);
  }

  const Listing& listing_;
  std::span<const Call> calls_;
  const Plan& plan_;
  std::map<const Loop*, std::pair<size_t, size_t>> loops_;
  std::map<size_t, std::pair<size_t, size_t>> phases_;
};

void check_apart(const Listing& listing, std::vector<Occupant> occupants, int64_t begin, int64_t end) {
  std::ranges::sort(occupants, {}, &Occupant::begin);
  for (auto one = occupants.begin(); one != occupants.end(); ++one) {
    if (one->begin < begin || one->end > end) listing.refuse(one->id, "lies outside its part of the arena");
    for (auto other = one + 1; other != occupants.end() && other->begin < one->end; ++other)
      if (one->first <= other->last && other->first <= one->last)
        listing.refuse(one->id, "shares its memory with a buffer that is alive too");
  }
}

/// What is private must be written by the piece that reads it, and what each piece writes alike must be private.
void check_region(const Listing& listing, std::span<const Call> calls, const Plan& plan, BufferId id) {
  const bool is_private = plan.places[id]->region == Region::Private;
  const std::span<const Use> uses = listing.uses(id);
  const Buffer& buffer = listing.buffers[id];
  const auto replicates = [&](const Use& use) {
    return use.store && std::holds_alternative<Replicated>(calls[use.position].split);
  };
  const auto is_own_group = [&](const Use& use) { return buffer.is_grouped() && walker_of(use, 0); };
  const bool is_replicated = std::ranges::any_of(uses, replicates);
  const bool shares_one_group = buffer.is_grouped() && plan.layouts[id].kept[0] < buffer.shape[0];
  if (is_private && buffer.kind != Kind::Temporary) listing.refuse(id, "is private, though it outlasts a run");
  if (plan.pieces == 1) return;
  if (!is_private && (is_replicated || shares_one_group))
    listing.refuse(id, "is written by every piece at one address");
  const bool is_written_by_all =
      std::ranges::all_of(uses, [&](const Use& use) { return !use.store || replicates(use); });
  if (is_private && !is_written_by_all && !std::ranges::all_of(uses, is_own_group))
    listing.refuse(id, "is private, though pieces read what others write");
}

}  // namespace

void check_layouts(const Listing& listing, const LaidOut& plan) {
  for (const BufferId id : listing.buffers.ids()) {
    const std::span<const Use> uses = listing.uses(id);
    if (uses.empty()) continue;
    const Layout& layout = plan.layouts[id];
    check_strides(listing, id, layout, plan.width());
    if (const std::optional<Pin>& pin = plan.pins[id]; pin && pin->lane_dim != layout.lane_dim)
      listing.refuse(id, "has left the layout that it was pinned to");
    for (int dim = 0; dim < std::ssize(layout.kept); ++dim)
      if (layout.kept[dim] < listing.buffers[id].shape[dim]) check_window(listing, uses, dim, layout.kept[dim]);
  }
}

void check_places(const Listing& listing, std::span<const Call> calls, const Plan& plan) {
  const Occupancy occupancy(listing, calls, plan);
  std::map<Region, std::vector<Occupant>> regions;
  for (const BufferId id : listing.buffers.ids()) {
    if (listing.uses(id).empty() && listing.buffers[id].is_internal()) continue;
    if (!plan.places[id]) listing.refuse(id, "has no place");
    check_region(listing, calls, plan, id);
    const Occupant& occupant = regions[plan.places[id]->region].emplace_back(occupancy.of(id));
    if (plan.places[id]->region == Region::Arena && occupant.end > plan.private_offset &&
        occupant.begin < plan.private_offset + plan.pieces * plan.private_bytes)
      listing.refuse(id, "lies in the pieces' own memory");
  }
  check_apart(listing, std::move(regions[Region::Arena]), 0, plan.arena_bytes);
  check_apart(listing, std::move(regions[Region::Constants]), 0, INT64_MAX);
  check_apart(listing, std::move(regions[Region::Private]), sizeof(int32_t), plan.workspace_offset);

  if (plan.private_offset + plan.pieces * plan.private_bytes > plan.arena_bytes)
    throw UnsoundPlan("the pieces' own memory lies outside the arena");
  for (size_t position = 0; position < calls.size(); ++position)
    if (plan.workspace_offset + calls[position].kernel.panels.value_or(Panels{}).packed_bytes > plan.private_bytes)
      listing.refuse(position, "packs more than the workspace holds");
}

void check_arena(const Plan& plan, const SharedArena& arena) {
  const auto check_scratch = [&](int64_t offset, int64_t bytes) {
    const auto after = std::ranges::lower_bound(arena.lasting, offset + bytes, {}, &SharedArena::Stretch::offset);
    if (after != arena.lasting.begin() && std::prev(after)->offset + std::prev(after)->bytes > offset)
      throw UnsoundPlan("a temporary lies over something that outlasts a run");
  };
  check_scratch(plan.private_offset, plan.pieces * plan.private_bytes);
  for (const BufferId id : plan.buffers.ids()) {
    const Buffer& buffer = plan.buffers[id];
    const std::optional<Place>& place = plan.places[id];
    if (buffer.kind == Kind::Temporary && place && place->region == Region::Arena)
      check_scratch(place->offset, plan.layouts[id].bytes);
    if (const SharedArena::Resident* resident = arena.find(buffer);
        resident && resident->bytes != plan.layouts[id].bytes)
      throw UnsoundPlan("`" + buffer.name + "` has another size than in an earlier plan");
  }
}

}  // namespace nnc::schedule::rules
