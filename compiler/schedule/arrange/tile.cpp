// The order of a kernel's loops, and how far each is unrolled.
#include <algorithm>
#include <bit>

#include "compiler/schedule/arrange/panels.h"
#include "compiler/schedule/arrange/tile_search.h"
#include "compiler/schedule/cost.h"
#include "compiler/schedule/passes.h"

namespace nnc::schedule {
namespace {

/// Axes that take longer steps through memory go further out.
void sort_by_stride(const LaidOut& plan, VectorKernel& kernel) {
  const std::vector<bool> in_term = kernel.in_term();
  const auto stride = [&](const Axis& axis) {
    int64_t longest = 0;
    const auto measure = [&](const Access& access) {
      const std::vector<int64_t>& strides = plan.layouts[access.buffer].strides;
      for (size_t dim = 0; dim < access.index.size(); ++dim)
        longest = std::max(longest, std::abs(access.index[dim].coefficient(axis.var)) * strides[dim]);
    };
    if (!axis.reduced) measure(kernel.stores[0].access);
    for (size_t id = 0; id < in_term.size(); ++id)
      if (axis.reduced && in_term[id] && kernel.exprs[id].load()) measure(*kernel.exprs[id].load());
    return longest;
  };
  std::ranges::stable_sort(kernel.axes, {}, [&](const Axis& axis) {
    return std::tuple(axis.reduced, axis.kind() != AxisKind::Group, !axis.is_outer(), axis.var == kernel.lanes.term,
                      -stride(axis));
  });
}

/// Of a product's two tiled axes, the inner one reads a factor again for each step of the outer.
double rereading_cycles(const LaidOut& plan, const TiledKernel& kernel, const Axis& outer, const Axis& inner) {
  const Machine& machine = plan.machine;
  std::vector<Axis> one_pass = kernel.axes;
  std::erase_if(one_pass, [&](const Axis& axis) { return !axis.reduced && axis.var != inner.var; });
  double cycles = 0;
  for (ExprId factor : kernel.reduction->factors) {
    const Access& access = *kernel.exprs[factor].load();
    const double bytes = bytes_touched(plan, one_pass, access);
    if (!access.uses(outer.var)) cycles += reread_cycles(machine, bytes, bytes);
  }
  cycles *= static_cast<double>(tile_count(plan, kernel, outer));
  for (const Store& store : kernel.stores) {
    const double bytes = bytes_touched(plan, kernel.axes, store.access);
    const double all_stores = bytes * static_cast<double>(kernel.stores.size());
    if (inner.var != kernel.lanes.out)
      cycles += reread_cycles(machine, machine.memory.down_columns * bytes, all_stores);
  }
  return cycles;
}

/// A packed factor is the cheapest to read again.
void order_tiles(const LaidOut& plan, TiledKernel& kernel, Axis outer, Axis inner) {
  const auto packs = [&](const Axis& first, const Axis& second) {
    return factor_to_pack(plan, kernel, first, second, tile_count(plan, kernel, first)).has_value();
  };
  const bool is_better_swapped =
      !packs(outer, inner) && (packs(inner, outer) || rereading_cycles(plan, kernel, inner, outer) <
                                                          rereading_cycles(plan, kernel, outer, inner));
  if (plan.machine.judge.pays(is_better_swapped)) std::swap(outer, inner);
  std::ranges::stable_sort(kernel.axes, {}, [&](const Axis& axis) {
    return std::tuple(axis.reduced, axis.var == inner.var, axis.var == outer.var);
  });
}

/// The largest unroll up to `most` that leaves no remainder, unless only 1 does and the axis is long.
int even_unroll(const Machine& machine, int64_t count, double most) {
  const auto limit = static_cast<int>(std::clamp<double>(most, 1, static_cast<double>(count)));
  int unroll = limit;
  while (count % unroll != 0) --unroll;
  return unroll == 1 && count > machine.tiles.passes_worth_a_remainder * limit ? limit : unroll;
}

/// Several if the epilogue is mostly one long chain, as a transcendental is.
int points_side_by_side(const Machine& machine, const VectorKernel& kernel) {
  const auto is_long = [&](const Expr& expr) { return operation_cycles(machine, expr) > machine.tiles.long_chain; };
  if (!kernel.lanes.out || std::ranges::none_of(kernel.exprs, is_long)) return 1;
  const double points = machine.tiles.side_by_side_work / epilogue_cycles(machine, kernel);
  return static_cast<int>(
      std::bit_floor(static_cast<unsigned>(std::clamp(points, 1.0, machine.tiles.most_side_by_side))));
}

TiledKernel tiled(const LaidOut& plan, VectorKernel untiled) {
  const Machine& machine = plan.machine;
  sort_by_stride(plan, untiled);
  TiledKernel kernel{std::move(untiled)};
  kernel.side_by_side = points_side_by_side(machine, kernel);
  const auto [rows, columns, cycles, body_cycles] = best_tile(plan, kernel, kernel.lanes);
  for (const Axis& axis : kernel.axes)
    kernel.unrolls[axis.var] = &axis == rows.axis ? rows.unroll : &axis == columns.axis ? columns.unroll : 1;
  if (kernel.transposes()) return kernel;

  const auto count = [&](const Axis& axis) { return steps_along(plan, kernel, kernel.lanes, axis); };
  const auto innermost = std::find_if(kernel.axes.rbegin(), kernel.axes.rend(), [&](const Axis& axis) {
    return !axis.is_outer() && axis.reduced == kernel.reduction.has_value() && count(axis) > 1;
  });
  if (innermost != kernel.axes.rend()) {
    const int sums = rows.unroll * columns.unroll;
    const double limit = kernel.reduction ? machine.tiles.most_unrolled_terms : machine.tiles.most_unrolled_points;
    const int unroll =
        even_unroll(machine, count(*innermost), std::min(machine.tiles.unrolled_work / (body_cycles * sums), limit));
    kernel.unrolls[innermost->var] = unroll;
    if (kernel.reduction) kernel.ways = std::clamp(machine.arithmetic.sums_in_flight / sums, 1, unroll);
  }
  int side_by_side = kernel.reduction ? 1 : kernel.side_by_side;
  for (auto axis = innermost; axis != kernel.axes.rend() && !axis->is_outer() && side_by_side > 1; ++axis)
    side_by_side /= kernel.unrolls[axis->var] = even_unroll(machine, count(*axis), side_by_side);
  if (kernel.is_product() && rows.axis && columns.axis) order_tiles(plan, kernel, *rows.axis, *columns.axis);
  return kernel;
}

}  // namespace

Tiled tile(Vectorized vectorized) {
  Steps<TiledKernel> steps = map_kernels(std::move(vectorized.steps),
                                         [&](VectorKernel kernel) { return tiled(vectorized, std::move(kernel)); });
  return {std::move(vectorized), std::move(steps)};
}

}  // namespace nnc::schedule
