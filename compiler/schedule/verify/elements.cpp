#include "compiler/schedule/verify/elements.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <set>

namespace nnc::schedule::rules {
namespace {

Range values_of(const Kernel& kernel, ExprId id) {
  const Expr& expr = kernel.exprs[id];
  if (const auto* constant = std::get_if<loop::Constant>(&expr.what)) {
    const auto value = static_cast<int64_t>(std::bit_cast<double>(constant->double_bits));
    return {value, value};
  }
  const bool is_max = expr.is(op::Elementwise::Max);
  if (!is_max && !expr.is(op::Elementwise::Min))
    return {std::numeric_limits<int32_t>::min(), std::numeric_limits<int32_t>::max()};
  const Range a = values_of(kernel, expr.args[0]);
  const Range b = values_of(kernel, expr.args[1]);
  return is_max ? Range{std::max(a.low, b.low), std::max(a.high, b.high)}
                : Range{std::min(a.low, b.low), std::min(a.high, b.high)};
}

Range rows_of(const Use& use, int dim) {
  return use.access->indirect == dim ? values_of(use.run->kernel, *use.row) : Range{};
}

/// The ranges moved by each of `count` multiples of `step`.
std::vector<Range> repeated(const std::vector<Range>& ranges, int64_t step, int64_t count) {
  if (ranges.size() == 1 && step <= ranges[0].high - ranges[0].low + 1)
    return {{ranges[0].low, ranges[0].high + step * (count - 1)}};
  std::vector<Range> all;
  for (int64_t times = 0; times < count; ++times)
    for (const Range& range : ranges) all.push_back({range.low + step * times, range.high + step * times});
  if (!std::ranges::is_sorted(all, {}, &Range::low)) std::ranges::sort(all, {}, &Range::low);
  std::vector<Range> joined;
  for (const Range& range : all) {
    if (joined.empty() || range.low > joined.back().high + 1) joined.push_back(range);
    joined.back().high = std::max(joined.back().high, range.high);
  }
  return joined;
}

bool meet(const Range& a, const Range& b) { return a.low <= b.high && b.low <= a.high; }

bool meet(const std::vector<Range>& first, const std::vector<Range>& second) {
  for (auto a = first.begin(), b = second.begin(); a != first.end() && b != second.end();) {
    if (meet(*a, *b)) return true;
    ++(a->high < b->high ? a : b);
  }
  return false;
}

/// Cuts one dimension wherever a use starts or stops. Each part must be covered, in the dimensions after it, by the
/// uses that reach it.
bool cover_from(int dim, std::span<const Use* const> uses, const Shape& shape) {
  if (uses.empty() || dim == std::ssize(shape)) return !uses.empty();
  std::vector<std::vector<Range>> reached;
  std::vector<int64_t> cuts{0, shape[dim]};
  for (const Use* use : uses)
    for (const Range& range : reached.emplace_back(indices(*use, dim)))
      cuts.insert(cuts.end(), {range.low, range.high + 1});
  std::ranges::sort(cuts);
  cuts.erase(std::ranges::unique(cuts).begin(), cuts.end());

  std::vector<std::vector<const Use*>> parts(cuts.size() - 1);
  for (size_t use = 0; use < uses.size(); ++use)
    for (const Range& range : reached[use])
      for (auto cut = std::ranges::lower_bound(cuts, range.low); *cut <= range.high; ++cut)
        parts[cut - cuts.begin()].push_back(uses[use]);
  return std::ranges::all_of(std::set(parts.begin(), parts.end()),
                             [&](const std::vector<const Use*>& part) { return cover_from(dim + 1, part, shape); });
}

/// The usual case, which needs no list of indices.
bool covers_alone(const Use& use, const Shape& shape) {
  for (int dim = 0; dim < std::ssize(shape); ++dim) {
    const std::optional<Var> var = use.access->index[dim].plain();
    if ((var ? extent_of(*use.run, *var) : 1) != shape[dim]) return false;
  }
  return true;
}

}  // namespace

int64_t extent_of(const Run& run, Var var) {
  if (const Axis* axis = run.kernel.find_axis(var)) return axis->extent;
  const Loop* loop = loop_over(run.nest, var);
  return loop ? loop->length : 0;
}

Range hull(const Use& use, int dim) {
  const Affine& index = use.access->index[dim];
  const Range rows = rows_of(use, dim);
  Range range{rows.low + index.constant, rows.high + index.constant};
  for (const auto& [var, coefficient] : index.terms)
    (coefficient < 0 ? range.low : range.high) += coefficient * (extent_of(*use.run, var) - 1);
  return range;
}

std::vector<Range> indices(const Use& use, int dim) {
  const Range rows = rows_of(use, dim);
  const int64_t low = hull(use, dim).low;
  std::vector<Range> ranges{{low, low + rows.high - rows.low}};
  std::vector<Affine::Term> terms = use.access->index[dim].terms;
  std::ranges::sort(terms, {}, [](const Affine::Term& term) { return std::abs(term.coefficient); });
  for (const auto& [var, coefficient] : terms)
    ranges = repeated(ranges, std::abs(coefficient), extent_of(*use.run, var));
  return ranges;
}

bool share_an_element(const Use& first, const Use& second) {
  const auto rank = static_cast<int>(first.access->index.size());
  for (int dim = 0; dim < rank; ++dim)
    if (!meet(hull(first, dim), hull(second, dim))) return false;
  for (int dim = 0; dim < rank; ++dim)
    if (!meet(indices(first, dim), indices(second, dim))) return false;
  return true;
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

bool cover(std::span<const Use* const> uses, const Shape& shape) {
  return std::ranges::any_of(uses, [&](const Use* use) { return covers_alone(*use, shape); }) ||
         cover_from(0, uses, shape);
}

}  // namespace nnc::schedule::rules
