// The life of an element: it may be zeroed, then it is set, then it may be added to, and only then is it read.
// A variable's old value is read before its new one is set.
#include <algorithm>
#include <set>

#include "compiler/schedule/verify/elements.h"

namespace nnc::schedule::rules {
namespace {

using Kind = Buffer::Kind;

/// Whether an index is the loop's variable and a constant.
bool counts_passes(const Use& use, size_t dim, const Loop& loop) {
  const Affine& index = use.access->index[dim];
  const auto is_idle = [&](const Affine::Term& term) {
    return term.var == loop.var || extent_of(*use.run, term.var) == 1;
  };
  return index.coefficient(loop.var) == 1 && use.access->indirect != dim && std::ranges::all_of(index.terms, is_idle);
}

/// How many passes of a loop after `first` reaches an element `second` does, if that is the same for every element.
std::optional<int64_t> passes_between(const Use& first, const Use& second, const Loop& loop) {
  if (loop.length == 1 || (!first.access->uses(loop.var) && !second.access->uses(loop.var))) return 0;
  for (size_t dim = 0; dim < first.access->index.size(); ++dim) {
    if (!counts_passes(first, dim, loop) || !counts_passes(second, dim, loop)) continue;
    const int64_t ahead = first.access->index[dim].constant - second.access->index[dim].constant;
    return loop.reverse ? -ahead : ahead;
  }
  return std::nullopt;
}

/// Whether `first` is done with any element before `second` reaches it.
bool precedes(const Use& first, const Use& second) {
  const Nest& a = first.run->nest;
  const Nest& b = second.run->nest;
  for (size_t depth = 0; depth < std::min(a.size(), b.size()) && a[depth] == b[depth]; ++depth) {
    const std::optional<int64_t> passes = passes_between(first, second, *a[depth]);
    if (passes != 0) return passes > 0;
  }
  return first.position < second.position;
}

/// A kernel evaluates a point before it stores it, but other points may need the element for their terms.
bool updates_in_place(const Use& load, const Use& store) {
  if (load.run != store.run || *load.access != *store.access) return false;
  const Kernel& kernel = load.run->kernel;
  const auto is_load = [&](const Expr& expr) { return expr.load() == load.access; };
  return !kernel.in_term()[std::ranges::find_if(kernel.exprs, is_load) - kernel.exprs.begin()];
}

bool zeroes(const Use& store) {
  return !store.store->accumulates && store.run->kernel.exprs[store.store->value].is_zero();
}

/// For two uses that share an element. Two stores are judged once, with the earlier in the listing first.
bool are_in_order(const Use& store, const Use& other, bool is_variable) {
  if (other.store) return &other < &store || ((other.store->accumulates || zeroes(store)) && precedes(store, other));
  return is_variable ? precedes(other, store) || updates_in_place(other, store) : precedes(store, other);
}

/// A store that is the same in each pass of a loop is good for that pass alone.
void check_overwritten(const Listing& listing, const Use& store) {
  for (const Loop* loop : store.run->nest) {
    if (loop->length == 1 || store.access->uses(loop->var)) continue;
    for (const Use& use : listing.uses(store.access->buffer))
      if (std::ranges::count(use.run->nest, loop) == 0 || use.access->uses(loop->var))
        listing.refuse(use, "beyond the pass of a loop that writes it afresh");
  }
}

void check_buffer(const Listing& listing, BufferId id) {
  const Buffer& buffer = listing.buffers[id];
  const std::span<const Use> uses = listing.uses(id);
  const bool is_variable = buffer.kind == Kind::Variable;
  const bool is_given = buffer.kind == Kind::Constant || buffer.is_dense();
  std::set<const Use*> overwriting;
  for_each_pair(uses, [&](const Use& store, const Use& other) {
    const bool is_later_store = other.store && &store < &other;
    if (is_later_store && share_an_element(store, other)) overwriting.insert(&other);
    if (are_in_order(store, other, is_variable) || !share_an_element(store, other)) return;
    listing.refuse(other, other.store   ? "over what another store has left"
                          : is_variable ? "after it is updated"
                                        : "before a store to it");
  });

  // The stores that overwrite nothing have no element in common, so it is enough to count theirs.
  bool must_be_written = buffer.kind == Kind::Result || (buffer.is_internal() && !uses.empty());
  int64_t written = 0;
  for (const Use& use : uses) {
    if (!use.store) continue;
    if (is_given) listing.refuse(use, "though it is given");
    check_overwritten(listing, use);
    must_be_written = true;
    if (!use.store->accumulates && !overwriting.contains(&use)) written += *distinct_elements(use);
  }
  if (must_be_written && written != element_count(buffer.shape)) listing.refuse(id, "has elements that nothing sets");
}

}  // namespace

void check_dataflow(const Listing& listing) {
  for (const BufferId id : listing.buffers.ids()) check_buffer(listing, id);
}

}  // namespace nnc::schedule::rules
