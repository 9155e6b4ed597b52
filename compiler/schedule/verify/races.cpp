// Within a phase, an element that is written belongs to one piece.
#include "compiler/schedule/verify/elements.h"

namespace nnc::schedule::rules {
namespace {

/// Whether both uses take each element for the same value of `var`.
bool go_together(const Use& store, const Use& other, Var var) {
  const std::optional<int> dim = store.access->dimension_of(var);
  return dim && other.access->indirect != dim && store.access->index[*dim] == other.access->index[*dim];
}

bool stay_with_one_piece(const Use& store, const Split& writer, const Use& other, const Split& user) {
  if (std::holds_alternative<Replicated>(writer)) return !other.store || &other == &store;
  if (writer != user) return false;
  if (std::holds_alternative<ByGroups>(writer)) return go_together(store, other, group_var);
  const std::optional<Var> axis = split_axis(writer);
  return !axis || (store.run == other.run && go_together(store, other, *axis));
}

void check_split(const Listing& listing, size_t position, const Call& call) {
  if (std::holds_alternative<ByGroups>(call.split) != (loop_over(call.nest, group_var) != nullptr))
    listing.refuse(position, "must go by groups exactly if it is in a loop over them");
  const std::optional<Var> var = split_axis(call.split);
  const Axis* axis = var ? call.kernel.find_axis(*var) : nullptr;
  if (var && (!axis || axis->reduced)) listing.refuse(position, "is split along no parallel axis");
  if (var && !call.nest.empty()) listing.refuse(position, "is split inside a loop, where no piece can wait");
}

}  // namespace

void check_races(const Listing& listing, std::span<const Call> calls, int pieces) {
  for (size_t position = 0; position < calls.size(); ++position) check_split(listing, position, calls[position]);
  if (pieces == 1) return;
  for (const BufferId id : listing.buffers.ids()) {
    const auto check = [&](const Use& store, const Use& other) {
      const Call& writer = calls[store.position];
      const Call& user = calls[other.position];
      if (user.phase == writer.phase && !stay_with_one_piece(store, writer.split, other, user.split) &&
          share_an_element(store, other))
        listing.refuse(other, "while another piece may store to it");
    };
    for_each_pair(listing.uses(id), check);
    for (const Use& use : listing.uses(id))
      if (use.store) check(use, use);
  }
}

}  // namespace nnc::schedule::rules
