#include "compiler/schedule/cost.h"

#include <algorithm>

namespace nnc::schedule {

double operation_cycles(const Machine& machine, const Expr& expr) {
  using enum op::Elementwise;
  const Machine::Arithmetic& cycles = machine.arithmetic;
  if (std::holds_alternative<loop::Intrinsic>(expr.what)) return cycles.conversion;
  if (std::holds_alternative<Affine>(expr.what) || (expr.is_total() && !expr.args.empty())) return cycles.simple;
  const auto* kind = std::get_if<op::Elementwise>(&expr.what);
  if (!kind) return 0;
  switch (*kind) {
    case Div:
    case Sqrt:
    case Hash:
    case FloorDiv:
    case Mod: return cycles.division;
    case Exp:
    case Expm1: return cycles.exponential;
    case Log:
    case Log1p:
    case Tanh:
    case Sigmoid: return cycles.logarithm;
    case Erf:
    case Sin:
    case Cos: return cycles.sine;
    case Pow: return cycles.power;
    default: return cycles.simple;
  }
}

double epilogue_cycles(const Machine& machine, const Kernel& kernel) {
  const std::vector<bool> in_epilogue = kernel.in_epilogue();
  double cycles = machine.moves.store * static_cast<double>(kernel.stores.size());
  for (size_t id = 0; id < in_epilogue.size(); ++id)
    cycles += in_epilogue[id] ? operation_cycles(machine, kernel.exprs[id]) : 0;
  return cycles;
}

double elements_touched(std::span<const Axis> axes, const Access& access) {
  double elements = 1;
  for (const Affine& index : access.index) {
    double points = 1;
    double reach = 1;
    for (const auto& [var, coefficient] : index.terms) {
      if (const auto axis = std::ranges::find(axes, var, &Axis::var); axis != axes.end()) {
        points *= static_cast<double>(axis->extent);
        reach += static_cast<double>(std::abs(coefficient) * (axis->extent - 1));
      }
    }
    elements *= std::min(points, reach);
  }
  // A computed row may differ at every point of the other axes.
  for (const Axis& axis : axes)
    if (access.indirect && !access.uses(axis.var)) elements *= static_cast<double>(axis.extent);
  return elements;
}

double bytes_touched(const Setting& plan, std::span<const Axis> axes, const Access& access) {
  return elements_touched(axes, access) * byte_size(plan.buffers[access.buffer].storage);
}

Stride stride_along(const Setting& plan, const Kernel& kernel, const Access& access, std::optional<ExprId> row,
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
  const std::optional<Pin>& pin = plan.pins[access.buffer];
  if (stride.kind == Near && pin && stride.dim != pin->lane_dim) return {Scattered};
  return stride;
}

double access_cycles(const Setting& plan, Stride stride, bool writes) {
  const Machine::Moves& cycles = plan.machine.moves;
  if (stride.kind == Stride::Kind::Scattered || (writes && stride.step != 1))
    return (writes ? cycles.scattered_lane : cycles.gathered_lane) * plan.width();
  if (stride.step != 1) return cycles.near_step * static_cast<double>(std::abs(stride.step));
  return writes ? cycles.store : cycles.load;
}

double transpose_cycles(const Setting& plan, int64_t rows, int64_t columns) {
  const int64_t width = plan.width();
  const int64_t vectors = rows * ceil_div(columns, width) + columns * ceil_div(rows, width);
  return plan.machine.moves.transposed * static_cast<double>(vectors);
}

}  // namespace nnc::schedule
