#include "compiler/schedule/arrange/packing.h"

#include "compiler/schedule/cost.h"

namespace nnc::schedule {
namespace {

// The lines of fewer terms stay in L1 from one tile to the next, and fewer sweeps do not repay the copy.
constexpr int64_t fewest_terms = 96;
constexpr int64_t fewest_sweeps = 4;

}  // namespace

std::optional<ExprId> factor_to_pack(const Plan& plan, const Kernel& kernel, const Axis& outer, const Axis& inner,
                                     int64_t sweeps) {
  if (kernel.lanes.term != outer.var || kernel.lanes.out != outer.var) return std::nullopt;
  if (kernel.terms() < fewest_terms || sweeps < fewest_sweeps) return std::nullopt;

  // The waste matters when it is most of a line, and the other factor's vectors are not much more than a line.
  const Storage storage = plan.storage_of(DType::Float);
  if (inner.unroll * byte_size(storage) > cache_line / 2 || outer.unroll * plan.target.vector_bytes >= 2 * cache_line)
    return std::nullopt;

  for (ExprId id : kernel.reduction->factors) {
    const Access& factor = *kernel.exprs[id].load();
    const Buffer& buffer = plan[factor.buffer];
    if (factor.uses(outer.var) || factor.indirect || buffer.is_dense() || buffer.storage != storage) continue;
    if (bytes_along(plan, factor, inner.var) == byte_size(storage) &&
        std::abs(bytes_along(plan, factor, kernel.axes.back().var)) >= cache_line)
      return id;
  }
  return std::nullopt;
}

}  // namespace nnc::schedule
