#include "compiler/schedule/plan.h"

#include <algorithm>
#include <numeric>

namespace nnc::schedule {
namespace {

// Rows that lie a multiple of this apart crowd into a few sets of the cache.
constexpr int64_t crowding_stride = 1024;

// No machine has this much memory, and sums of such sizes cannot overflow.
constexpr double most_bytes = 0x1p46;

PerBuffer<int> count_accesses(const Plan& plan, bool stores) {
  PerBuffer<int> counts(plan);
  for_each_kernel(plan.steps, [&](const Kernel& kernel, const Nest&) {
    kernel.for_each_access(
        [&](const Access& access, bool writes) { counts[access.buffer] += writes == stores ? 1 : 0; });
  });
  return counts;
}

}  // namespace

BufferId Plan::add(Buffer buffer) {
  buffers.push_back(std::move(buffer));
  return static_cast<BufferId>(buffers.size() - 1);
}

Access Plan::allocate(std::string name, DType dtype, const std::vector<Axis>& axes) {
  Buffer buffer{.name = std::move(name), .dtype = dtype, .storage = storage_of(dtype)};
  std::vector<Affine> index;
  for (const Axis& axis : axes) {
    if (axis.var == group_var) buffer.grouped = true;
    if (axis.var == member_var) buffer.member_dim = static_cast<int>(index.size());
    buffer.shape.push_back(axis.extent);
    index.push_back(Affine::of(axis.var));
  }
  return {add(std::move(buffer)), std::move(index)};
}

Storage Plan::storage_of(DType dtype) const {
  if (dtype != DType::Float) return Storage::I32;
  return precision == Precision::F64 ? Storage::F64 : Storage::F32;
}

double passes(const Nest& nest) {
  double count = 1;
  for (const Loop* loop : nest) count *= static_cast<double>(loop->length);
  return count;
}

void expand_kernels(Block& block, const std::function<void(Kernel, Block&)>& expand) {
  for (Step& step : std::exchange(block, {})) {
    if (auto* loop = std::get_if<Loop>(&step)) {
      expand_kernels(loop->body, expand);
      if (!loop->body.empty()) block.push_back(std::move(step));
    } else {
      expand(std::get<Kernel>(std::move(step)), block);
    }
  }
}

PerBuffer<int> count_loads(const Plan& plan) { return count_accesses(plan, false); }
PerBuffer<int> count_stores(const Plan& plan) { return count_accesses(plan, true); }

Kernel zero_fill(const Access& access, DType dtype, std::vector<Axis> axes, Origin origin) {
  std::erase_if(axes, [&](const Axis& axis) { return !access.uses(axis.var); });
  return {.axes = std::move(axes), .exprs = {number(0, dtype)}, .stores = {{access}}, .origin = std::move(origin)};
}

void lay_out(Buffer& buffer, int width) {
  if (buffer.kept.empty()) buffer.kept = buffer.shape;
  std::vector<int> inside_out(buffer.shape.size());
  std::iota(inside_out.rbegin(), inside_out.rend(), 0);
  std::ranges::stable_partition(inside_out, [&](int dim) { return dim == buffer.lane_dim; });

  const int64_t element = byte_size(buffer.storage);
  buffer.strides.resize(buffer.shape.size());
  int64_t size = 1;
  for (int dim : inside_out) {
    const bool pads = !buffer.is_dense();
    if (pads && buffer.kept[dim] > 2 && size * element % crowding_stride == 0) size += cache_line / element;
    buffer.strides[dim] = size;
    const int64_t rows = pads && dim == buffer.lane_dim ? round_up(buffer.kept[dim], width) : buffer.kept[dim];
    if (static_cast<double>(size) * static_cast<double>(rows) > most_bytes)
      fail("the model needs more memory than any machine has; try a smaller batch or smaller layers");
    size *= rows;
  }
  if (buffer.kind == Buffer::Kind::Field) buffer.strides[0] = buffer.row_stride;
  buffer.bytes = size * element;
}

}  // namespace nnc::schedule
