#include "compiler/schedule/verify/elements.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>
#include <set>

namespace nnc::schedule::rules {
namespace {

/// What an int may be, as far as `depth` levels of `min` and `max` tell.
Range values_of(const Kernel& kernel, ExprId id, int depth) {
  const Expr& expr = kernel.exprs[id];
  if (const auto* constant = std::get_if<loop::Constant>(&expr.what)) {
    const auto value = static_cast<int64_t>(std::bit_cast<double>(constant->double_bits));
    return {value, value};
  }
  const bool is_max = expr.is(op::Elementwise::Max);
  if (depth == 0 || (!is_max && !expr.is(op::Elementwise::Min)))
    return {std::numeric_limits<int32_t>::min(), std::numeric_limits<int32_t>::max()};
  const Range a = values_of(kernel, expr.args[0], depth - 1);
  const Range b = values_of(kernel, expr.args[1], depth - 1);
  return is_max ? Range{std::max(a.low, b.low), std::max(a.high, b.high)}
                : Range{std::min(a.low, b.low), std::min(a.high, b.high)};
}

/// The hull of an index, without the terms that are multiples of `period`, if there is one.
Range hull_within(const Use& use, int dim, std::optional<int64_t> period) {
  const Affine& index = use.access->index[dim];
  const Range rows = use.access->indirect == dim ? values_of(use.run->kernel, *use.row, 2) : Range{};
  Range range{rows.low + index.constant, rows.high + index.constant};
  for (const auto& [var, coefficient] : index.terms)
    if (!period || coefficient % *period != 0)
      (coefficient < 0 ? range.low : range.high) += coefficient * (extent_of(*use.run, var) - 1);
  return range;
}

/// Whether the indices interleave, as the columns of a flattened matrix do: modulo some period, they never meet.
bool interleave(const Use& first, const Use& second, int dim) {
  std::set<int64_t, std::greater<>> steps;
  for (const Use* use : {&first, &second})
    for (const Affine::Term& term : use->access->index[dim].terms) steps.insert(std::abs(term.coefficient));
  int64_t period = 0;
  return std::ranges::any_of(steps, [&](int64_t step) {
    period = std::gcd(period, step);
    const Range a = hull_within(first, dim, period);
    const Range b = hull_within(second, dim, period);
    const int64_t ahead = ((b.low - a.low) % period + period) % period;
    return a.high - a.low < ahead && ahead + b.high - b.low < period;
  });
}

}  // namespace

int64_t extent_of(const Run& run, Var var) {
  if (const Axis* axis = run.kernel.find_axis(var)) return axis->extent;
  const Loop* loop = loop_over(run.nest, var);
  return loop ? loop->length : 0;
}

Range hull(const Use& use, int dim) { return hull_within(use, dim, std::nullopt); }

bool share_an_element(const Use& first, const Use& second) {
  for (int dim = 0; dim < std::ssize(first.access->index); ++dim) {
    const Range a = hull(first, dim);
    const Range b = hull(second, dim);
    if (a.high < b.low || b.high < a.low || interleave(first, second, dim)) return false;
  }
  return true;
}

std::optional<int64_t> distinct_elements(const Use& store) {
  const auto is_lost = [&](const Axis& axis) {
    return !axis.reduced && axis.extent > 1 && !store.access->uses(axis.var);
  };
  if (store.row || std::ranges::any_of(store.run->kernel.axes, is_lost)) return std::nullopt;
  int64_t count = 1;
  for (const Affine& index : store.access->index) {
    for (const Affine::Term& term : index.terms) {
      // As with the digits of a number, one step must be longer than all that the shorter steps reach together.
      int64_t reach = 0;
      for (const Affine::Term& other : index.terms)
        if (other != term && std::abs(other.coefficient) <= std::abs(term.coefficient))
          reach += std::abs(other.coefficient) * (extent_of(*store.run, other.var) - 1);
      const int64_t extent = extent_of(*store.run, term.var);
      if (extent > 1 && reach >= std::abs(term.coefficient)) return std::nullopt;
      count *= extent;
    }
  }
  return count;
}

void for_each_pair(std::span<const Use> uses, const std::function<void(const Use&, const Use&)>& visit) {
  const auto stores = std::ranges::count_if(uses, [](const Use& use) { return use.store != nullptr; });
  if (stores == 0) return;

  // The dimension along which the stores start in the most places tells them apart best.
  std::optional<int> best;
  size_t most_starts = 1;
  for (int dim = 0; stores > 1 && dim < std::ssize(uses[0].access->index); ++dim) {
    std::set<int64_t> starts;
    for (const Use& use : uses)
      if (use.store) starts.insert(hull(use, dim).low);
    if (starts.size() > most_starts) best = dim;
    most_starts = std::max(most_starts, starts.size());
  }
  if (!best) {
    for (const Use& store : uses)
      for (const Use& other : store.store ? uses : uses.first(0))
        if (&other != &store) visit(store, other);
    return;
  }

  using Extent = std::pair<Range, const Use*>;
  std::vector<Extent> extents;
  for (const Use& use : uses) extents.emplace_back(hull(use, *best), &use);
  std::ranges::sort(extents, {}, [](const Extent& extent) { return extent.first.low; });
  for (auto one = extents.begin(); one != extents.end(); ++one) {
    for (auto other = one + 1; other != extents.end() && other->first.low <= one->first.high; ++other) {
      if (one->second->store) visit(*one->second, *other->second);
      if (other->second->store) visit(*other->second, *one->second);
    }
  }
}

}  // namespace nnc::schedule::rules
