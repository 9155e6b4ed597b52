// What the parts of a kernel cost on a machine.
#pragma once

#include "compiler/schedule/stages.h"

namespace nnc::schedule {

/// For one vector. Loads are not operations.
double operation_cycles(const Machine& machine, const Expr& expr);

/// Of the operations and stores at one point, after any reduction.
double epilogue_cycles(const Machine& machine, const Kernel& kernel);

/// How many different elements one run of a kernel with these axes reaches through an access, and their bytes.
double elements_touched(std::span<const Axis> axes, const Access& access);
double bytes_touched(const Setting& plan, std::span<const Axis> axes, const Access& access);

/// How an access moves through its buffer along the lanes of a vector.
struct Stride {
  enum class Kind : uint8_t { None, Near, Scattered };

  Kind kind = Kind::None;
  int dim = 0;       // the one that must be innermost for `Near` lanes to be so
  int64_t step = 1;  // along it
};

Stride stride_along(const Setting& plan, const Kernel& kernel, const Access& access, std::optional<ExprId> row,
                    std::optional<Var> lane);

/// For loading or storing one vector.
double access_cycles(const Setting& plan, Stride stride, bool writes);

/// For transposing `rows` by `columns` elements.
double transpose_cycles(const Setting& plan, int64_t rows, int64_t columns);

}  // namespace nnc::schedule
