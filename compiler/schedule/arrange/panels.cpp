#include "compiler/schedule/arrange/panels.h"

#include <algorithm>
#include <cmath>

#include "compiler/schedule/arrange/layout.h"
#include "compiler/schedule/arrange/tile_search.h"
#include "compiler/schedule/cost.h"

namespace nnc::schedule {

std::optional<Panels> choose_panels(const LaidOut& plan, const TiledKernel& kernel, const Split& split, int pieces) {
  const Machine& machine = plan.machine;
  const auto parallel = std::ranges::count(kernel.axes, false, &Axis::reduced);
  if (!kernel.is_product() || parallel < 2) return std::nullopt;
  Panels panels{kernel.axes[parallel - 2], kernel.axes[parallel - 1]};
  const auto sharers = [&](const Axis& axis) { return axis.var == split_axis(split) ? pieces : 1; };
  panels.outer_tiles = ceil_div(tile_count(plan, kernel, panels.outer), sharers(panels.outer));
  panels.inner_tiles = ceil_div(tile_count(plan, kernel, panels.inner), sharers(panels.inner));

  const std::span<const Axis> one_pass = std::span(kernel.axes).subspan(parallel - 1);
  for (ExprId id : kernel.reduction->factors) {
    const Access& factor = *kernel.exprs[id].load();
    if (factor.uses(panels.outer.var) || panels.outer_tiles == 1) continue;
    const double bytes = bytes_touched(plan, one_pass, factor) / sharers(panels.inner);
    const auto wanted =
        static_cast<int64_t>(std::ceil(bytes / (machine.products.panel_share * static_cast<double>(machine.l2_bytes))));
    panels.count = std::max(panels.count, std::min(wanted, panels.inner_tiles / machine.products.fewest_panel_tiles));
  }
  panels.inner_tiles = ceil_div(panels.inner_tiles, panels.count);

  // The last panel also has the axis's partial tile.
  const int64_t bytes = (panels.inner_tiles + 1) * kernel.unroll(panels.inner.var) * packed_terms(kernel) *
                        byte_size(plan.buffers.storage_of(DType::Float));
  if (machine.judge.pays(bytes <= machine.l2_bytes))
    panels.packed = factor_to_pack(plan, kernel, panels.outer, panels.inner, panels.outer_tiles);
  if (panels.packed) panels.packed_bytes = bytes;
  return panels;
}

std::optional<ExprId> factor_to_pack(const LaidOut& plan, const TiledKernel& kernel, const Axis& outer,
                                     const Axis& inner, int64_t passes) {
  const Machine& machine = plan.machine;
  if (kernel.lanes.term != outer.var || kernel.lanes.out != outer.var) return std::nullopt;
  const Storage storage = plan.buffers.storage_of(DType::Float);
  const bool repays =
      kernel.terms() >= machine.products.fewest_packed_terms && passes >= machine.products.fewest_packed_passes;

  const bool wastes = kernel.unroll(inner.var) * byte_size(storage) <= machine.products.most_packed_bytes &&
                      kernel.unroll(outer.var) * machine.vector_bytes < machine.products.unpacked_vector_bytes;

  for (ExprId id : kernel.reduction->factors) {
    const Access& factor = *kernel.exprs[id].load();
    const Buffer& buffer = plan.buffers[factor.buffer];
    if (factor.uses(outer.var) || factor.indirect || buffer.is_dense() || buffer.storage != storage) continue;
    if (bytes_along(plan, factor, inner.var) != byte_size(storage)) continue;
    const bool by_columns = std::abs(bytes_along(plan, factor, kernel.axes.back().var)) >= cache_line;
    if (wastes && machine.judge.pays(repays && by_columns)) return id;
  }
  return std::nullopt;
}

}  // namespace nnc::schedule
