#include "compiler/schedule/arrange/sweep.h"

#include <algorithm>
#include <cmath>

#include "compiler/schedule/arrange/packing.h"
#include "compiler/schedule/arrange/tile.h"
#include "compiler/schedule/cost.h"

namespace nnc::schedule {
namespace {

// A band's part of L2. The rest is for the other factor, the results and what is being prefetched.
constexpr double band_share = 0.4;

// The other factor comes from afar once for each band, which a band of fewer tiles would not repay.
constexpr int64_t fewest_tiles = 4;

}  // namespace

std::optional<Sweep> sweep_of(const Plan& plan, const Kernel& kernel) {
  const auto parallel = std::ranges::count(kernel.axes, false, &Axis::reduced);
  if (!kernel.is_product() || parallel < 2) return std::nullopt;
  Sweep sweep{&kernel.axes[parallel - 2], &kernel.axes[parallel - 1]};
  const auto pieces = [&](const Axis* axis) { return axis->var == kernel.split ? plan.pieces : 1; };
  sweep.outer_tiles = ceil_div(tile_count(plan, kernel, *sweep.outer), pieces(sweep.outer));
  sweep.inner_tiles = ceil_div(tile_count(plan, kernel, *sweep.inner), pieces(sweep.inner));

  const Kernel one_sweep{.axes = {kernel.axes.begin() + parallel - 1, kernel.axes.end()}};
  for (ExprId id : kernel.reduction->factors) {
    const Access& factor = *kernel.exprs[id].load();
    if (factor.uses(sweep.outer->var) || sweep.outer_tiles == 1) continue;
    const double bytes =
        elements_touched(one_sweep, factor) * byte_size(plan[factor.buffer].storage) / pieces(sweep.inner);
    const auto wanted =
        static_cast<int64_t>(std::ceil(bytes / (band_share * static_cast<double>(plan.target.l2_bytes))));
    sweep.bands = std::max(sweep.bands, std::min(wanted, sweep.inner_tiles / fewest_tiles));
  }
  sweep.inner_tiles = ceil_div(sweep.inner_tiles, sweep.bands);

  // The last band also has the axis's partial tile.
  const int64_t band_bytes =
      (sweep.inner_tiles + 1) * sweep.inner->unroll * packed_terms(kernel) * byte_size(plan.storage_of(DType::Float));
  if (band_bytes <= plan.target.l2_bytes)
    sweep.packed = factor_to_pack(plan, kernel, *sweep.outer, *sweep.inner, sweep.outer_tiles);
  if (sweep.packed) sweep.packed_bytes = band_bytes;
  return sweep;
}

}  // namespace nnc::schedule
