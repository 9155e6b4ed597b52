#include "compiler/schedule/loops/prefetch.h"

#include <algorithm>
#include <set>

#include "compiler/schedule/arrange/tile.h"

namespace nnc::schedule {
namespace {

// With fewer terms than this, a tile is over before a prefetch could help it.
constexpr int64_t terms_that_hide_a_fetch = 8;

// A chunk is long enough to hide its own loop, and short enough to need only a few lines.
constexpr int64_t shortest_chunk = 16;
constexpr int64_t longest_chunk = 32;

// The sizes, as multiples of L2, from which fetching pays. The processor follows rows by itself, except from afar, and
// a line that is to be written must also be taken from any other core that has read it.
constexpr double far_stores = 0.125;
constexpr double far_columns = 0.5;
constexpr double far_rows = 2;

// A factor that is swept more often than this is in the cache nearly every time.
constexpr int64_t few_sweeps = 4;

// Shorter rows than this overlap by themselves. Past a group's end, rubbish rows are prefetched, which does no harm.
constexpr int64_t long_row_bytes = 512;
constexpr int64_t rows_ahead = 4;

/// One that leaves no remainder, if there is one.
int64_t chunk_for(const Axis& axis) {
  for (int64_t length = round_up(shortest_chunk, axis.unroll); length <= longest_chunk; length += axis.unroll)
    if (axis.extent % length == 0) return length;
  return std::min(axis.extent, round_up(shortest_chunk, axis.unroll));
}

}  // namespace

Prefetcher::Prefetcher(const Plan& plan, const Kernel& kernel, const std::optional<Sweep>& sweep, Operands& operands,
                       loop::Builder& builder)
    : plan_(plan), kernel_(kernel), operands_(operands), builder_(builder) {
  if (!sweep || kernel.lanes.term != kernel.lanes.out || kernel.terms() < terms_that_hide_a_fetch) return;

  inner_ = sweep->inner;
  const auto exceeds = [&](const Access& access, double caches) {
    return static_cast<double>(plan[access.buffer].bytes) >= caches * static_cast<double>(plan.target.l2_bytes);
  };
  for (ExprId id : kernel.reduction->factors) {
    const Access& factor = *kernel.exprs[id].load();
    const bool by_columns = std::abs(bytes_along(plan, factor, kernel.axes.back().var)) >= cache_line;
    if (id == sweep->packed || !exceeds(factor, by_columns ? far_columns : far_rows)) continue;
    const bool is_swept = factor.uses(inner_->var);
    const bool moves_on = factor.uses(sweep->outer->var);
    if (moves_on && !is_swept) factors_.push_back({&factor, sweep->outer, sweep->inner_tiles});
    if (is_swept && (moves_on || sweep->outer_tiles <= few_sweeps)) factors_.push_back({&factor, inner_, 1});
  }
  for (const Store& store : kernel.stores)
    if (!store.row && !plan[store.access.buffer].is_private && exceeds(store.access, far_stores))
      stores_.push_back(&store.access);
  if (!factors_.empty() || !stores_.empty()) chunk_ = chunk_for(kernel.axes.back());
}

void Prefetcher::before_chunk(const Tile& tile, const Tile& terms, const Affine& chunk) {
  for (const Ahead& ahead : factors_) fetch_factor(ahead, tile, terms, chunk);
  if (!stores_.empty()) fetch_stores(tile, terms, chunk);
}

void Prefetcher::fetch_factor(const Ahead& ahead, Tile tile, const Tile& terms, const Affine& chunk) {
  const Stretch& inner = stretch_of(tile, inner_->var);
  const int64_t part = ceil_div(chunk_, ahead.sharers);
  const Affine turn = ahead.sharers == 1
                          ? 0
                          : builder_.divide(inner.first, int64_t{inner_->unroll} * inner.step, ceil_div(chunk_, part));

  // Tiles that share a line have fetched it by reading it.
  Stretch& next = stretch_of(tile, ahead.axis->var);
  const int64_t bytes = std::max<int64_t>(1, std::abs(bytes_along(plan_, *ahead.access, next.var)));
  next.first += std::max(int64_t{next.count} * next.step, cache_line / bytes);

  tile.insert(tile.end(), terms.begin(), terms.end());
  tile.push_back({kernel_.axes.back().var, chunk * chunk_ + turn * part, static_cast<int>(part)});
  fetch(*ahead.access, tile, false);
}

void Prefetcher::fetch_stores(Tile tile, const Tile& terms, const Affine& chunk) {
  Affine done;
  int64_t chunks = 1;
  const auto count = [&](const Affine& index, int64_t extent) {
    done = done * extent + index;
    chunks *= extent;
  };
  for (const Stretch& term : terms) count(term.first, kernel_.find_axis(term.var)->extent);
  count(chunk, kernel_.axes.back().extent / chunk_);

  Stretch& rows = *std::ranges::max_element(tile, {}, &Stretch::count);
  rows.first += builder_.divide(done * rows.count, chunks) * rows.step;
  rows.count = static_cast<int>(ceil_div(rows.count, chunks));
  for (const Access* store : stores_) fetch(*store, tile, true);
}

void Prefetcher::fetch(const Access& access, const Tile& tile, bool writes) {
  std::set<int64_t> lines;
  for (const Site& site : sites_of(plan_, tile, kernel_.lanes.out)) {
    const loop::Address address = operands_.address(access, site);
    if (lines.insert(address.bytes.constant / cache_line).second) builder_.effect(loop::Prefetch{address, writes});
  }
}

void Prefetcher::before_rows(Tile tile) {
  const auto member = std::ranges::find(tile, member_var, &Stretch::var);
  if (member == tile.end() || kernel_.lanes.term != kernel_.lanes.out || kernel_.lanes.term == member_var) return;
  member->first += rows_ahead;
  for (const Expr& expr : kernel_.exprs) {
    const Buffer* field = expr.load() ? &plan_[expr.load()->buffer] : nullptr;
    if (!field || field->kind != Buffer::Kind::Field || field->bytes < long_row_bytes) continue;
    for (const Site& site : sites_of(plan_, tile, kernel_.lanes.term))
      builder_.effect(loop::Prefetch{operands_.address_of(expr, site)});
  }
}

}  // namespace nnc::schedule
