#include "compiler/schedule/arrange/tile.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "compiler/schedule/arrange/packing.h"
#include "compiler/schedule/cost.h"
#include "compiler/schedule/steps.h"

namespace nnc::schedule {
namespace {

// Two adders that take four cycles each are kept busy by eight sums.
constexpr int sums_in_flight = 8;

// Entering and leaving a tile's loops.
constexpr double tile_cycles = 8;

// A loop body is unrolled up to about this much work, which hides the loop's own instructions.
constexpr double unrolled_cycles = 12;

// Loads never overlap the arithmetic perfectly, and whole vectors often come from further than L1.
constexpr double unhidden_load_share = 0.1;
constexpr double vector_load_cycles = 0.1;

// Stores that go down columns cost this many times what reading them does, since no prefetcher follows them.
constexpr double strided_penalty = 2;

// Adding into vectors that overlap loads part of the last store, which must first reach the cache.
constexpr double overlap_cycles = 12;

// Operations dearer than this are chains of many instructions. Points go side by side up to about this much work.
constexpr double long_chain_cycles = 3;
constexpr double side_by_side_cycles = 160;
constexpr double most_side_by_side = 4;

/// The unrolling of one parallel axis.
struct Side {
  const Axis* axis = nullptr;
  int unroll = 1;
};

struct Tile {
  Side rows, columns;
  double cycles = std::numeric_limits<double>::infinity();
};

class TileSearch {
 public:
  TileSearch(const Plan& plan, const Kernel& kernel, const Lanes& lanes) : plan_(plan), kernel_(kernel), lanes_(lanes) {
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

  [[nodiscard]] Tile best() const {
    if (kernel_.reduction) return best_for_reduction();
    if (lanes_.term == lanes_.out) return {.cycles = points_ * std::max(epilogue_cycles_, 1.0)};
    const Axis& rows = *kernel_.find_axis(*lanes_.out);
    const Axis& columns = *kernel_.find_axis(*lanes_.term);
    const double planes = points_ / static_cast<double>(count(rows) * count(columns));
    const auto loads = static_cast<double>(rows.extent * count(columns));
    return {.cycles =
                planes * (transpose_cycles(plan_, rows.extent, columns.extent) + loads * (epilogue_cycles_ - 1.5))};
  }

  [[nodiscard]] int64_t count(const Axis& axis) const {
    return steps_by_vectors(kernel_, lanes_, axis.var) ? ceil_div(axis.extent, plan_.width()) : axis.extent;
  }

  /// Of the innermost loop's body, for each point in it.
  [[nodiscard]] double body_cycles() const {
    return kernel_.is_product() ? 0.5 : kernel_.reduction ? term_cycles_ + 0.5 : epilogue_cycles_;
  }

 private:
  struct Factor {
    const Access* access;
    double cycles;
    bool is_vector;
  };

  [[nodiscard]] double expr_cycles(const Expr& expr, std::optional<Var> lane) const {
    if (!expr.load()) return operation_cycles(expr);
    return access_cycles(plan_, stride_along(plan_, kernel_, *expr.load(), row_of(expr), lane), false);
  }

  [[nodiscard]] bool sums_across_lanes() const { return lanes_.term != lanes_.out; }

  [[nodiscard]] Tile best_for_reduction() const {
    // Ties go to the inner axes, along which a tile's points lie closest in memory.
    std::vector<const Axis*> axes{nullptr};
    for (const Axis& axis : kernel_.axes)
      if (!axis.reduced && !axis.is_outer() && count(axis) > 1) axes.insert(axes.begin() + 1, &axis);

    Tile best;
    for (const Axis* columns : axes) {
      // Sums across lanes end up side by side in one vector, so their columns are the epilogue's lanes.
      if (sums_across_lanes() && columns != (lanes_.out ? kernel_.find_axis(*lanes_.out) : nullptr)) continue;
      for (const Axis* rows : axes)
        if (rows != columns || !rows) try_unrolls(rows, columns, best);
    }
    return best;
  }

  void try_unrolls(const Axis* rows, const Axis* columns, Tile& best) const {
    const int registers = plan_.target.registers;
    const int most = kernel_.is_product()  ? plan_.target.accumulators
                     : sums_across_lanes() ? registers / 2
                                           : registers / 4;
    const int64_t row_count = rows ? count(*rows) : 1;
    const int widest = sums_across_lanes() ? std::min(plan_.width(), most) : rows ? 6 : most;
    const Reuse reuse = reuse_of(rows, columns);
    for (int across = 1; across <= std::min<int64_t>(widest, columns ? count(*columns) : 1); ++across) {
      int down = static_cast<int>(std::min<int64_t>(most / across, row_count));
      while (down > 1 && down * across + std::min(down, across) + 1 > registers) --down;
      // The tallest tile, and the ones just under it, which may leave a smaller remainder.
      for (int tries = 0; tries < 5 && down > 0; ++tries, --down) {
        Tile tile{{rows, down}, {columns, across}};
        tile.cycles = cycles_of(tile, reuse);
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

  [[nodiscard]] double cycles_of(const Tile& tile, const Reuse& reuse) const {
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
    const double stalls = overlaps(tile.rows) || overlaps(tile.columns) ? overlap_cycles : 0;
    return cycles * points_ / static_cast<double>(rows * columns) + stalls * points_;
  }

  [[nodiscard]] bool overlaps(const Side& side) const {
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
    step = std::max(step, loads) + unhidden_load_share * loads + vector_load_cycles * vectors;
    const double finish = sums_across_lanes() ? down * (epilogue_cycles_ + 1.5 * across + 4) : sums * epilogue_cycles_;
    return terms_ * step + finish + tile_cycles;
  }

  const Plan& plan_;
  const Kernel& kernel_;
  Lanes lanes_;
  std::vector<Factor> factors_;
  Affine window_;  // the index that a store accumulates along, in the dimension of its lanes
  double term_cycles_ = 0;
  double epilogue_cycles_ = 0;
  double terms_ = 1;   // in each total
  double points_ = 1;  // of the parallel axes
};

double bytes_touched(const Plan& plan, const Kernel& kernel, const Access& access) {
  return elements_touched(kernel, access) * byte_size(plan[access.buffer].storage);
}

/// Every group reads a product's shared operand anew, which bounds a small group's speed.
double streaming_cycles(const Plan& plan, const Kernel& kernel) {
  const Axis* group = kernel.find_axis(group_var);
  double cycles = 0;
  for (ExprId factor : kernel.reduction->factors) {
    const Access& access = *kernel.exprs[factor].load();
    const double bytes = bytes_touched(plan, kernel, access);
    if (group && !access.uses(group_var))
      cycles += static_cast<double>(group->extent) * bytes / bytes_per_cycle(plan.target, bytes);
  }
  return cycles;
}

/// Axes that take longer steps through memory go further out.
void sort_by_stride(const Plan& plan, Kernel& kernel) {
  const std::vector<bool> in_term = kernel.in_term();
  const auto stride = [&](const Axis& axis) {
    int64_t longest = 0;
    const auto measure = [&](const Access& access) {
      for (size_t dim = 0; dim < access.index.size(); ++dim)
        longest =
            std::max(longest, std::abs(access.index[dim].coefficient(axis.var)) * plan[access.buffer].strides[dim]);
    };
    if (!axis.reduced) measure(kernel.stores[0].access);
    for (size_t id = 0; id < in_term.size(); ++id)
      if (axis.reduced && in_term[id] && kernel.exprs[id].load()) measure(*kernel.exprs[id].load());
    return longest;
  };
  std::ranges::stable_sort(kernel.axes, {}, [&](const Axis& axis) {
    return std::tuple(axis.reduced, std::min(axis.var, first_time_var), axis.var == kernel.lanes.term, -stride(axis));
  });
}

/// Of a product's two tiled axes, the inner one sweeps an operand again for each step of the outer. A packed
/// operand is the cheapest to sweep.
void order_tiles(const Plan& plan, Kernel& kernel, Var first, Var second) {
  const auto sweep_cycles = [&](Var outer, Var inner) {
    Kernel one_sweep{.axes = kernel.axes};
    std::erase_if(one_sweep.axes, [&](const Axis& axis) { return !axis.reduced && axis.var != inner; });
    double cycles = 0;
    for (ExprId factor : kernel.reduction->factors) {
      const Access& access = *kernel.exprs[factor].load();
      const double bytes = bytes_touched(plan, one_sweep, access);
      if (!access.uses(outer)) cycles += bytes / bytes_per_cycle(plan.target, bytes);
    }
    cycles *= static_cast<double>(tile_count(plan, kernel, *kernel.find_axis(outer)));
    for (const Store& store : kernel.stores) {
      const double bytes = bytes_touched(plan, kernel, store.access);
      if (inner != kernel.lanes.out)
        cycles +=
            strided_penalty * bytes / bytes_per_cycle(plan.target, bytes * static_cast<double>(kernel.stores.size()));
    }
    return cycles;
  };
  const auto packs = [&](Var outer, Var inner) {
    const Axis& axis = *kernel.find_axis(outer);
    return factor_to_pack(plan, kernel, axis, *kernel.find_axis(inner), tile_count(plan, kernel, axis)).has_value();
  };
  if (!packs(first, second) && (packs(second, first) || sweep_cycles(second, first) < sweep_cycles(first, second)))
    std::swap(first, second);
  std::ranges::stable_sort(kernel.axes, {}, [&](const Axis& axis) {
    return axis.reduced ? 3 : axis.var == second ? 2 : axis.var == first ? 1 : 0;
  });
}

/// The largest unroll up to `most` that leaves no remainder, unless only 1 does and the axis is long.
int even_unroll(int64_t count, double most) {
  const auto limit = static_cast<int>(std::clamp<double>(most, 1, static_cast<double>(count)));
  int unroll = limit;
  while (count % unroll != 0) --unroll;
  return unroll == 1 && count > 4 * limit ? limit : unroll;
}

void tile_kernel(const Plan& plan, Kernel& kernel) {
  sort_by_stride(plan, kernel);
  const TileSearch search(plan, kernel, kernel.lanes);
  const Tile tile = search.best();
  for (Axis& axis : kernel.axes)
    axis.unroll = &axis == tile.rows.axis ? tile.rows.unroll : &axis == tile.columns.axis ? tile.columns.unroll : 1;

  const auto innermost = std::find_if(kernel.axes.rbegin(), kernel.axes.rend(), [&](const Axis& axis) {
    return !axis.is_outer() && axis.reduced == kernel.reduction.has_value() && search.count(axis) > 1;
  });
  if (innermost != kernel.axes.rend() && !kernel.transposes()) {
    const int sums = tile.rows.unroll * tile.columns.unroll;
    const double most = std::min(unrolled_cycles / (search.body_cycles() * sums), kernel.reduction ? 8.0 : 4.0);
    innermost->unroll = even_unroll(search.count(*innermost), most);
    if (kernel.reduction) kernel.ways = std::clamp(sums_in_flight / sums, 1, innermost->unroll);
  }
  int side_by_side = kernel.reduction || kernel.transposes() ? 1 : points_side_by_side(kernel);
  for (auto axis = innermost; axis != kernel.axes.rend() && !axis->is_outer() && side_by_side > 1; ++axis) {
    axis->unroll = even_unroll(search.count(*axis), side_by_side);
    side_by_side /= axis->unroll;
  }
  if (kernel.is_product() && tile.rows.axis && tile.columns.axis)
    order_tiles(plan, kernel, tile.rows.axis->var, tile.columns.axis->var);
}

}  // namespace

double epilogue_cycles(const Kernel& kernel) {
  const std::vector<bool> in_epilogue = kernel.in_epilogue();
  auto cycles = static_cast<double>(kernel.stores.size());
  for (size_t id = 0; id < in_epilogue.size(); ++id) cycles += in_epilogue[id] ? operation_cycles(kernel.exprs[id]) : 0;
  return cycles;
}

int points_side_by_side(const Kernel& kernel) {
  const double cycles = epilogue_cycles(kernel);
  const auto is_long = [](const Expr& expr) { return operation_cycles(expr) > long_chain_cycles; };
  if (!kernel.lanes.out || std::ranges::none_of(kernel.exprs, is_long)) return 1;
  return static_cast<int>(
      std::bit_floor(static_cast<unsigned>(std::clamp(side_by_side_cycles / cycles, 1.0, most_side_by_side))));
}

bool steps_by_vectors(const Kernel& kernel, const Lanes& lanes, Var var) {
  return var == lanes.term || (var == lanes.out && !kernel.reduction);
}

int64_t tile_count(const Plan& plan, const Kernel& kernel, const Axis& axis) {
  return ceil_div(axis.extent,
                  int64_t{axis.unroll} * (steps_by_vectors(kernel, kernel.lanes, axis.var) ? plan.width() : 1));
}

double cycles_with(const Plan& plan, const Kernel& kernel, const Lanes& lanes) {
  const double arithmetic = TileSearch(plan, kernel, lanes).best().cycles;
  const double streaming = kernel.is_product() ? streaming_cycles(plan, kernel) : 0;
  const double calls = kernel.find_axis(group_var) ? static_cast<double>(plan.groups) : 1;
  return std::hypot(arithmetic, streaming) + calls * call_cycles;
}

void tile(Plan& plan) {
  for_each_kernel(plan.steps, [&](Kernel& kernel, const Nest&) { tile_kernel(plan, kernel); });
}

}  // namespace nnc::schedule
