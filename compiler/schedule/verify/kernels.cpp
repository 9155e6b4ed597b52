// What one kernel must keep to by itself.
#include <algorithm>

#include "compiler/schedule/verify/elements.h"

namespace nnc::schedule::rules {
namespace {

bool is_reduced(const Kernel& kernel, Var var) {
  const Axis* axis = kernel.find_axis(var);
  return axis && axis->reduced;
}

/// A value is made of the reduction's terms or of its total, never of both, and only the total is stored.
void check_expressions(const Listing& listing, size_t position) {
  enum Source : uint8_t { Terms = 1, TheTotal = 2 };
  const Run& run = listing.runs[position];
  const Kernel& kernel = run.kernel;
  const auto source_of_index = [&](const Affine& index) {
    uint8_t source = 0;
    for (const Affine::Term& term : index.terms) {
      if (extent_of(run, term.var) == 0) listing.refuse(position, "names a variable that no axis or loop has");
      if (is_reduced(kernel, term.var)) source = Terms;
    }
    return source;
  };
  const auto source_of_access = [&](const Access& access) {
    uint8_t source = 0;
    for (const Affine& index : access.index) source |= source_of_index(index);
    return source;
  };

  std::vector<uint8_t> sources(kernel.exprs.size());
  for (ExprId id = 0; id < std::ssize(sources); ++id) {
    const Expr& expr = kernel.exprs[id];
    if (expr.is_total() && !kernel.reduction) listing.refuse(position, "has a total and no reduction");
    if (expr.is_total()) sources[id] = TheTotal;
    if (expr.load()) sources[id] = source_of_access(*expr.load());
    if (const auto* index = std::get_if<Affine>(&expr.what)) sources[id] = source_of_index(*index);
    for (const ExprId arg : expr.args) {
      if (arg >= id) listing.refuse(position, "uses a value before it is computed");
      sources[id] |= sources[arg];
    }
  }
  for (const Store& store : kernel.stores)
    if ((sources[store.value] | sources[store.row.value_or(store.value)] | source_of_access(store.access)) & Terms)
      listing.refuse(position, "uses a reduced axis outside its reduction");
  if (!kernel.reduction) {
    if (std::ranges::any_of(kernel.axes, &Axis::reduced))
      listing.refuse(position, "has a reduced axis and no reduction");
    return;
  }
  for (const ExprId factor : kernel.reduction->factors)
    if (sources[factor] & TheTotal) listing.refuse(position, "reduces its own total");
}

void check_bounds(const Listing& listing, const Use& use) {
  const Buffer& buffer = listing.buffers[use.access->buffer];
  if (use.access->index.size() != buffer.shape.size() || use.access->indirect.has_value() != use.row.has_value())
    listing.refuse(use, "with the wrong indices");
  // Only the caller knows how many rows a field has.
  for (int dim = buffer.kind == Buffer::Kind::Field ? 1 : 0; dim < std::ssize(buffer.shape); ++dim)
    if (const Range range = hull(use, dim); range.low < 0 || range.high >= buffer.shape[dim])
      listing.refuse(use, "out of bounds");
}

}  // namespace

void check_kernels(const Listing& listing) {
  for (size_t position = 0; position < listing.runs.size(); ++position) check_expressions(listing, position);
  for (const BufferId id : listing.buffers.ids()) {
    for (const Use& use : listing.uses(id)) {
      check_bounds(listing, use);
      if (use.store && !use.store->accumulates && !distinct_elements(use)) listing.refuse(use, "twice at one element");
    }
  }
}

}  // namespace nnc::schedule::rules
