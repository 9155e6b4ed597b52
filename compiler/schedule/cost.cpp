#include "compiler/schedule/cost.h"

#include <algorithm>

namespace nnc::schedule {

double operation_cycles(const Expr& expr) {
  using enum op::Elementwise;
  const auto* kind = std::get_if<op::Elementwise>(&expr.what);
  if (!kind)
    return std::holds_alternative<loop::Intrinsic>(expr.what) ? 1 : std::holds_alternative<Affine>(expr.what) ? 0.4 : 0;
  switch (*kind) {
    case Div:
    case Sqrt:
    case Hash:
    case FloorDiv:
    case Mod: return 4;
    case Exp:
    case Expm1: return 7;
    case Log:
    case Log1p:
    case Tanh:
    case Sigmoid: return 10;
    case Erf:
    case Sin:
    case Cos: return 16;
    case Pow: return 60;
    default: return 0.4;
  }
}

double elements_touched(const Kernel& kernel, const Access& access) {
  double elements = 1;
  for (const Affine& index : access.index) {
    double points = 1;
    double reach = 1;
    for (const auto& [var, coefficient] : index.terms) {
      if (const Axis* axis = kernel.find_axis(var)) {
        points *= static_cast<double>(axis->extent);
        reach += static_cast<double>(std::abs(coefficient) * (axis->extent - 1));
      }
    }
    elements *= std::min(points, reach);
  }
  // A computed row may differ at every point of the other axes.
  for (const Axis& axis : kernel.axes)
    if (access.indirect && !access.uses(axis.var)) elements *= static_cast<double>(axis.extent);
  return elements;
}

Stride stride_along(const Plan& plan, const Kernel& kernel, const Access& access, std::optional<ExprId> row,
                    std::optional<Var> lane) {
  using enum Stride::Kind;
  if (!lane) return {None};
  if (row && kernel.varies(*row, *lane)) return {Scattered};
  Stride stride;
  for (int dim = 0; dim < std::ssize(access.index); ++dim) {
    const int64_t coefficient = access.index[dim].coefficient(*lane);
    const bool is_near = std::abs(coefficient) <= loop::longest_near_step && stride.kind == None;
    if (coefficient != 0) stride = {is_near ? Near : Scattered, dim, coefficient};
  }
  const Buffer& buffer = plan[access.buffer];
  if (stride.kind == Near && buffer.has_fixed_layout() && stride.dim != buffer.lane_dim) return {Scattered};
  return stride;
}

int64_t bytes_along(const Plan& plan, const Access& access, Var var) {
  const Buffer& buffer = plan[access.buffer];
  int64_t stride = 0;
  for (size_t dim = 0; dim < access.index.size(); ++dim)
    stride += access.index[dim].coefficient(var) * buffer.strides[dim];
  return stride * byte_size(buffer.storage);
}

double access_cycles(const Plan& plan, Stride stride, bool writes) {
  if (stride.kind == Stride::Kind::Scattered || (writes && stride.step != 1))
    return (writes ? 2.0 : 1.5) * plan.width();
  if (stride.step != 1) return static_cast<double>(std::abs(stride.step));
  return writes ? 1 : 0.5;
}

double bytes_per_cycle(const Target& target, double bytes) {
  // Half of a cache, since it holds other things too.
  if (2 * bytes <= static_cast<double>(target.l1_bytes)) return 2.0 * target.vector_bytes;
  return target.vector_bytes / (2 * bytes <= static_cast<double>(target.l2_bytes) ? 2.0 : 5.0);
}

double transpose_cycles(const Plan& plan, int64_t rows, int64_t columns) {
  const int64_t width = plan.width();
  const int64_t vectors = rows * ceil_div(columns, width) + columns * ceil_div(rows, width);
  return 2.0 * static_cast<double>(vectors);
}

}  // namespace nnc::schedule
