#include "compiler/schedule/arrange/tile_search.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "compiler/schedule/cost.h"

namespace nnc::schedule {
namespace {

constexpr int heights_tried = 5;

class TileSearch {
 public:
  TileSearch(const Setting& plan, const Kernel& kernel, const Lanes& lanes)
      : plan_(plan), machine_(plan.machine), kernel_(kernel), lanes_(lanes) {
    const std::vector<bool> in_term = kernel.in_term();
    const std::vector<bool> in_epilogue = kernel.in_epilogue();
    for (size_t id = 0; id < kernel.exprs.size(); ++id) {
      if (in_term[id]) term_cycles_ += expr_cycles(kernel.exprs[id], lanes.term);
      if (in_epilogue[id]) epilogue_cycles_ += expr_cycles(kernel.exprs[id], kernel.reduction ? lanes.out : lanes.term);
    }
    for (const Store& store : kernel.stores) {
      Stride stride = stride_along(plan, kernel, store.access, store.row, lanes.out);
      if (lanes.out && stride.kind == Stride::Kind::None) stride.kind = Stride::Kind::Scattered;
      epilogue_cycles_ += access_cycles(plan, stride, true) * (store.accumulates ? 2 : 1);
      if (store.accumulates && stride.kind == Stride::Kind::Near) window_ = store.access.index[stride.dim];
    }
    for (const Axis& axis : kernel.axes) (axis.reduced ? terms_ : points_) *= static_cast<double>(count(axis));
    if (kernel.is_product()) {
      for (ExprId id : kernel.reduction->factors) {
        const Access& access = *kernel.exprs[id].load();
        const Stride stride = stride_along(plan, kernel, access, std::nullopt, lanes.term);
        factors_.push_back({&access, access_cycles(plan, stride, false), stride.kind != Stride::Kind::None});
      }
    }
  }

  [[nodiscard]] TileShape best() const {
    if (kernel_.reduction) return best_for_reduction();
    if (lanes_.term == lanes_.out) return {.cycles = points_ * std::max(epilogue_cycles_, machine_.moves.store)};
    const Axis& rows = *kernel_.find_axis(*lanes_.out);
    const Axis& columns = *kernel_.find_axis(*lanes_.term);
    const double planes = points_ / static_cast<double>(count(rows) * count(columns));
    const auto loads = static_cast<double>(rows.extent * count(columns));
    const double operations = epilogue_cycles_ - machine_.moves.load - machine_.moves.store;
    return {.cycles = planes * (transpose_cycles(plan_, rows.extent, columns.extent) + loads * operations)};
  }

  [[nodiscard]] double body_cycles() const {
    if (!kernel_.reduction) return epilogue_cycles_;
    return machine_.arithmetic.multiply_add + (kernel_.is_product() ? 0 : term_cycles_);
  }

 private:
  struct Factor {
    const Access* access;
    double cycles;
    bool is_vector;
  };

  [[nodiscard]] int64_t count(const Axis& axis) const { return steps_along(plan_, kernel_, lanes_, axis); }

  [[nodiscard]] double expr_cycles(const Expr& expr, std::optional<Var> lane) const {
    if (!expr.load()) return operation_cycles(machine_, expr);
    return access_cycles(plan_, stride_along(plan_, kernel_, *expr.load(), expr.row(), lane), false);
  }

  [[nodiscard]] bool sums_across_lanes() const { return lanes_.term != lanes_.out; }

  [[nodiscard]] TileShape best_for_reduction() const {
    // Ties go to the inner axes, along which a tile's points lie closest in memory.
    std::vector<const Axis*> axes{nullptr};
    for (const Axis& axis : kernel_.axes)
      if (!axis.reduced && !axis.is_outer() && count(axis) > 1) axes.insert(axes.begin() + 1, &axis);

    TileShape best;
    for (const Axis* columns : axes) {
      // Sums across lanes end up side by side in one vector, so their columns are the epilogue's lanes.
      if (sums_across_lanes() && columns != (lanes_.out ? kernel_.find_axis(*lanes_.out) : nullptr)) continue;
      for (const Axis* rows : axes)
        if (rows != columns || !rows) try_unrolls(rows, columns, best);
    }
    return best;
  }

  void try_unrolls(const Axis* rows, const Axis* columns, TileShape& best) const {
    const int registers = machine_.registers;
    const int most = kernel_.is_product()  ? machine_.accumulators
                     : sums_across_lanes() ? registers / machine_.tiles.registers_per_sum_across_lanes
                                           : registers / machine_.tiles.registers_per_sum;
    const int64_t row_count = rows ? count(*rows) : 1;
    const int widest = sums_across_lanes() ? std::min(plan_.width(), most) : rows ? machine_.tiles.most_columns : most;
    const Reuse reuse = reuse_of(rows, columns);
    for (int across = 1; across <= std::min<int64_t>(widest, columns ? count(*columns) : 1); ++across) {
      int down = static_cast<int>(std::min<int64_t>(most / across, row_count));
      while (down > 1 && down * across + std::min(down, across) + 1 > registers) --down;
      // The tallest tile, and the ones just under it, which may leave a smaller remainder.
      for (int tries = 0; tries < heights_tried && down > 0; ++tries, --down) {
        TileShape tile{{rows, down}, {columns, across}};
        tile.cycles = machine_.judge.cost(cycles_of(tile, reuse));
        if (tile.cycles < best.cycles) best = tile;
      }
    }
  }

  /// For each factor, whether it changes down a tile and across it.
  using Reuse = std::array<std::array<bool, 2>, 2>;

  [[nodiscard]] Reuse reuse_of(const Axis* rows, const Axis* columns) const {
    Reuse reuse{};
    for (size_t factor = 0; factor < factors_.size(); ++factor)
      reuse[factor] = {rows && factors_[factor].access->uses(rows->var),
                       columns && factors_[factor].access->uses(columns->var)};
    return reuse;
  }

  [[nodiscard]] double cycles_of(const TileShape& tile, const Reuse& reuse) const {
    const int64_t rows = tile.rows.axis ? count(*tile.rows.axis) : 1;
    const int64_t columns = tile.columns.axis ? count(*tile.columns.axis) : 1;
    const auto parts = [](int64_t count, int64_t unroll) {
      return std::array{std::pair{unroll, count / unroll}, std::pair{count % unroll, int64_t{count % unroll != 0}}};
    };
    double cycles = 0;
    for (const auto& [down, row_tiles] : parts(rows, tile.rows.unroll))
      for (const auto& [across, column_tiles] : parts(columns, tile.columns.unroll))
        if (row_tiles * column_tiles > 0)
          cycles += static_cast<double>(row_tiles * column_tiles) *
                    one_tile(static_cast<double>(down), static_cast<double>(across), reuse);
    const double stalls = overlaps(tile.rows) || overlaps(tile.columns) ? machine_.moves.overlapping : 0;
    return cycles * points_ / static_cast<double>(rows * columns) + stalls * points_;
  }

  [[nodiscard]] bool overlaps(const TileShape::Side& side) const {
    return side.unroll > 1 && side.axis->var != lanes_.out && window_.coefficient(side.axis->var) != 0;
  }

  [[nodiscard]] double one_tile(double down, double across, const Reuse& reuse) const {
    const double sums = down * across;
    double step = sums * body_cycles();
    double loads = 0;
    double vectors = 0;
    for (size_t factor = 0; factor < factors_.size(); ++factor) {
      const double times = (reuse[factor][0] ? down : 1) * (reuse[factor][1] ? across : 1);
      loads += times * factors_[factor].cycles;
      vectors += factors_[factor].is_vector ? times : 0;
    }
    step = std::max(step, loads) + machine_.moves.unhidden * loads + machine_.moves.whole_vector * vectors;
    const Machine::Arithmetic& cycles = machine_.arithmetic;
    const double finish = sums_across_lanes()
                              ? down * (epilogue_cycles_ + cycles.across_lanes * across + cycles.across_lanes_latency)
                              : sums * epilogue_cycles_;
    return terms_ * step + finish + machine_.tiles.overhead;
  }

  const Setting& plan_;
  const Machine& machine_;
  const Kernel& kernel_;
  Lanes lanes_;
  std::vector<Factor> factors_;
  Affine window_;  // the index that a store accumulates along, in the dimension of its lanes
  double term_cycles_ = 0;
  double epilogue_cycles_ = 0;
  double terms_ = 1;   // in each total
  double points_ = 1;  // of the parallel axes
};

/// Every group reads a product's shared operand anew, which bounds a small group's speed.
double streaming_cycles(const Setting& plan, const Kernel& kernel) {
  const Axis* group = kernel.find_axis(group_var);
  double cycles = 0;
  for (ExprId factor : kernel.reduction->factors) {
    const Access& access = *kernel.exprs[factor].load();
    const double bytes = bytes_touched(plan, kernel.axes, access);
    if (group && !access.uses(group_var))
      cycles += reread_cycles(plan.machine, static_cast<double>(group->extent) * bytes, bytes);
  }
  return cycles;
}

}  // namespace

TileShape best_tile(const Setting& plan, const Kernel& kernel, const Lanes& lanes) {
  const TileSearch search(plan, kernel, lanes);
  TileShape tile = search.best();
  tile.body_cycles = search.body_cycles();
  return tile;
}

double cycles_with(const Setting& plan, const Kernel& kernel, const Lanes& lanes) {
  const double streaming = kernel.is_product() ? streaming_cycles(plan, kernel) : 0;
  const double calls = kernel.find_axis(group_var) ? static_cast<double>(plan.groups.count) : 1;
  return std::hypot(best_tile(plan, kernel, lanes).cycles, streaming) + calls * plan.machine.arithmetic.call;
}

bool steps_by_vectors(const Kernel& kernel, const Lanes& lanes, Var var) {
  return var == lanes.term || (var == lanes.out && !kernel.reduction);
}

int64_t steps_along(const Setting& plan, const Kernel& kernel, const Lanes& lanes, const Axis& axis) {
  return steps_by_vectors(kernel, lanes, axis.var) ? ceil_div(axis.extent, plan.width()) : axis.extent;
}

int64_t tile_count(const Setting& plan, const TiledKernel& kernel, const Axis& axis) {
  return ceil_div(steps_along(plan, kernel, kernel.lanes, axis), kernel.unroll(axis.var));
}

}  // namespace nnc::schedule
