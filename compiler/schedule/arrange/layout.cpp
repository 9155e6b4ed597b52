#include "compiler/schedule/arrange/layout.h"

#include <algorithm>
#include <numeric>

#include "compiler/schedule/passes.h"

namespace nnc::schedule {
namespace {

// No machine has this much memory, and sums of such sizes cannot overflow.
constexpr double most_bytes = 0x1p46;

/// The last dimension but the first that has several indices.
Pin row_major(const Buffer& buffer) {
  Pin pin;
  for (int dim = 1; dim < std::ssize(buffer.shape); ++dim)
    if (buffer.shape[dim] > 1) pin.lane_dim = dim;
  return pin;
}

}  // namespace

Grouped pin_layouts(Grouped plan, const SharedArena& arena) {
  for (const BufferId id : plan.buffers.ids()) {
    const Buffer& buffer = plan.buffers[id];
    if (buffer.has_callers_layout()) plan.pins[id] = row_major(buffer);
    if (const SharedArena::Resident* resident = arena.find(buffer)) plan.pins[id] = resident->pin;
  }
  return plan;
}

Grouped pin_weights_by_rows(Grouped plan) {
  for (const BufferId id : plan.buffers.ids()) {
    const Buffer& buffer = plan.buffers[id];
    if (buffer.kind == Buffer::Kind::Variable && buffer.shape.size() == 2 && buffer.shape[1] >= plan.width() &&
        !plan.pins[id])
      plan.pins[id] = row_major(buffer);
  }
  return plan;
}

Layout lay_out(const Setting& plan, const Buffer& buffer, std::optional<int> lane_dim, Shape kept) {
  std::vector<int> inside_out(kept.size());
  std::iota(inside_out.rbegin(), inside_out.rend(), 0);
  std::ranges::stable_partition(inside_out, [&](int dim) { return dim == lane_dim; });

  const int64_t element = byte_size(buffer.storage);
  const bool pads = !buffer.is_dense();
  std::vector<int64_t> strides(kept.size());
  int64_t size = 1;
  for (int dim : inside_out) {
    if (pads && kept[dim] > 2 && size * element % plan.machine.memory.crowding_stride == 0)
      size += cache_line / element;
    strides[dim] = size;
    const int64_t rows = pads && dim == lane_dim ? round_up(kept[dim], plan.width()) : kept[dim];
    if (static_cast<double>(size) * static_cast<double>(rows) > most_bytes)
      fail("the model needs more memory than any machine has; try a smaller batch or smaller layers");
    size *= rows;
  }
  if (buffer.kind == Buffer::Kind::Field) strides[0] = buffer.row_stride;
  return {lane_dim, std::move(kept), std::move(strides), size * element};
}

int64_t bytes_along(const LaidOut& plan, const Access& access, Var var) {
  const Layout& layout = plan.layouts[access.buffer];
  int64_t stride = 0;
  for (size_t dim = 0; dim < access.index.size(); ++dim)
    stride += access.index[dim].coefficient(var) * layout.strides[dim];
  return stride * byte_size(plan.buffers[access.buffer].storage);
}

}  // namespace nnc::schedule
