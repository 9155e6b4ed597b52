// The axes of kernels and the variables of loops, and what each counts.
#pragma once

#include <cstddef>
#include <cstdint>

#include "ir/affine.h"

namespace nnc::schedule {

/// In the order of a buffer's dimensions.
enum class AxisKind : uint8_t {
  Group,    // of examples, once the batch is cut into groups
  Block,    // of a long product's terms
  Time,     // a scan's passes
  Example,  // of the batch, or of one group
  Feature,  // an axis of a value's own shape
};

/// Variables sort by their kind, and then by their number.
constexpr int vars_of_a_kind = 1 << 24;
constexpr Var var_of(AxisKind kind, size_t number = 0) {
  return static_cast<int>(kind) * vars_of_a_kind + static_cast<int>(number);
}
constexpr AxisKind kind_of(Var var) { return static_cast<AxisKind>(var / vars_of_a_kind); }
constexpr size_t number_of(Var var) { return var % vars_of_a_kind; }

constexpr Var group_var = var_of(AxisKind::Group);
constexpr Var block_var = var_of(AxisKind::Block);
constexpr Var example_var = var_of(AxisKind::Example);
constexpr Var feature_var(size_t axis) { return var_of(AxisKind::Feature, axis); }

struct Axis {
  Var var = 0;
  int64_t extent = 1;
  bool reduced = false;

  [[nodiscard]] AxisKind kind() const { return kind_of(var); }

  /// Groups and blocks are the outermost loops, never in a vector or a tile.
  [[nodiscard]] bool is_outer() const { return kind() == AxisKind::Group || kind() == AxisKind::Block; }
};

}  // namespace nnc::schedule
