#include "compiler/schedule/kernels/buffer.h"

#include <algorithm>

namespace nnc::schedule {

std::optional<int> Buffer::dimension_of(AxisKind wanted) const {
  const auto found = std::ranges::find(dimensions, wanted);
  return found == dimensions.end() ? std::nullopt : std::optional<int>(found - dimensions.begin());
}

std::vector<BufferId> Buffers::ids() const {
  std::vector<BufferId> ids(size());
  for (size_t id = 0; id < ids.size(); ++id) ids[id] = static_cast<BufferId>(id);
  return ids;
}

Access Buffers::allocate(std::string name, DType dtype, const std::vector<Axis>& axes) {
  Access element{static_cast<BufferId>(size())};
  Buffer& buffer = buffers_.emplace_back(Buffer{.name = std::move(name), .dtype = dtype, .storage = storage_of(dtype)});
  for (const Axis& axis : axes) {
    buffer.shape.push_back(axis.extent);
    buffer.dimensions.push_back(axis.kind());
    element.index.push_back(Affine::of(axis.var));
  }
  return element;
}

}  // namespace nnc::schedule
