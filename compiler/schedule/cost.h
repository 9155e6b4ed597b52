// What things cost, in cycles of a core that starts two vector multiply-adds a cycle. Only the ratios matter.
#pragma once

#include "compiler/schedule/plan.h"

namespace nnc::schedule {

/// For one vector. Loads are not operations.
double operation_cycles(const Expr& expr);

/// How many different elements one run of the kernel reaches through an access.
double elements_touched(const Kernel& kernel, const Access& access);

/// How an access moves through its buffer along the lanes of a vector.
struct Stride {
  enum class Kind : uint8_t { None, Near, Scattered };

  Kind kind = Kind::None;
  int dim = 0;       // the one that must be innermost for `Near` lanes to be so
  int64_t step = 1;  // along it
};

Stride stride_along(const Plan& plan, const Kernel& kernel, const Access& access, std::optional<ExprId> row,
                    std::optional<Var> lane);

/// How far an access moves in memory with each step of an axis, once its buffer is laid out.
int64_t bytes_along(const Plan& plan, const Access& access, Var var);

/// For loading or storing one vector.
double access_cycles(const Plan& plan, Stride stride, bool writes);

/// How quickly a core can read something of this size again and again.
double bytes_per_cycle(const Target& target, double bytes);

/// For transposing `rows` by `columns` elements.
double transpose_cycles(const Plan& plan, int64_t rows, int64_t columns);

/// Calling a kernel, and filling and draining the pipeline round it.
constexpr double call_cycles = 20;

/// The row of a load, if it has one.
inline std::optional<ExprId> row_of(const Expr& load) {
  return load.args.empty() ? std::nullopt : std::optional(load.args[0]);
}

}  // namespace nnc::schedule
