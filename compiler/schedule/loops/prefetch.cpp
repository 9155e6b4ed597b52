#include "compiler/schedule/loops/prefetch.h"

#include <algorithm>
#include <set>

#include "compiler/schedule/arrange/layout.h"

namespace nnc::schedule {
namespace {

/// One that leaves no remainder, if there is one.
int64_t chunk_for(const Machine::Prefetching& limits, int64_t extent, int unroll) {
  const int64_t shortest = round_up(limits.shortest_chunk, unroll);
  for (int64_t length = shortest; length <= limits.longest_chunk; length += unroll)
    if (extent % length == 0) return length;
  return std::min(extent, shortest);
}

}  // namespace

Prefetcher::Prefetcher(const Plan& plan, const ScheduledKernel& kernel, Operands& operands, loop::Builder& builder)
    : plan_(plan), limits_(plan.machine.prefetching), kernel_(kernel), operands_(operands), builder_(builder) {
  const std::optional<Panels>& panels = kernel.panels;
  if (!panels || kernel.lanes.term != kernel.lanes.out || kernel.terms() < limits_.fewest_terms) return;

  inner_ = &panels->inner;
  const auto exceeds = [&](const Access& access, double caches) {
    return static_cast<double>(plan.layouts[access.buffer].bytes) >=
           caches * static_cast<double>(plan.machine.l2_bytes);
  };
  for (ExprId id : kernel.reduction->factors) {
    const Access& factor = *kernel.exprs[id].load();
    const bool by_columns = std::abs(bytes_along(plan, factor, kernel.axes.back().var)) >= cache_line;
    if (id == panels->packed || !exceeds(factor, by_columns ? limits_.far_columns : limits_.far_rows)) continue;
    const bool is_passed_over = factor.uses(inner_->var);
    const bool moves_on = factor.uses(panels->outer.var);
    if (moves_on && !is_passed_over) factors_.push_back({&factor, &panels->outer, panels->inner_tiles});
    if (is_passed_over && (moves_on || panels->outer_tiles <= limits_.few_passes))
      factors_.push_back({&factor, inner_, 1});
  }
  for (const Store& store : kernel.stores)
    if (!store.row && plan.places[store.access.buffer]->region != Place::Region::Private &&
        exceeds(store.access, limits_.far_stores))
      stores_.push_back(&store.access);
  if (!factors_.empty() || !stores_.empty())
    chunk_ = chunk_for(limits_, kernel.axes.back().extent, kernel.unroll(kernel.axes.back().var));
}

void Prefetcher::before_chunk(const Tile& tile, const Tile& terms, const Affine& chunk) {
  for (const Ahead& ahead : factors_) fetch_factor(ahead, tile, terms, chunk);
  if (!stores_.empty()) fetch_stores(tile, terms, chunk);
}

void Prefetcher::fetch_factor(const Ahead& ahead, Tile tile, const Tile& terms, const Affine& chunk) {
  const Stretch& inner = stretch_of(tile, inner_->var);
  const int64_t part = ceil_div(chunk_, ahead.sharers);
  const Affine turn =
      ahead.sharers == 1
          ? 0
          : builder_.divide(inner.first, int64_t{kernel_.unroll(inner_->var)} * inner.step, ceil_div(chunk_, part));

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
  const auto example = std::ranges::find(tile, example_var, &Stretch::var);
  if (example == tile.end() || kernel_.lanes.term != kernel_.lanes.out || kernel_.lanes.term == example_var) return;
  // Past a group's end, rubbish rows are prefetched, which does no harm.
  example->first += limits_.rows_ahead;
  for (const Expr& expr : kernel_.exprs) {
    const Access* load = expr.load();
    if (!load || plan_.buffers[load->buffer].kind != Buffer::Kind::Field) continue;
    if (plan_.layouts[load->buffer].bytes < limits_.long_row_bytes) continue;
    for (const Site& site : sites_of(plan_, tile, kernel_.lanes.term))
      builder_.effect(loop::Prefetch{operands_.address_of(expr, site)});
  }
}

}  // namespace nnc::schedule
