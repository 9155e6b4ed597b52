// Kernels: parallel axes, reduced axes, and a scalar expression on either side of one reduction. Operands are read
// through affine index maps, so views cost nothing. The batch and a scan's time are axes like any other.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <variant>
#include <vector>

#include "compiler/schedule/kernels/axis.h"
#include "ir/graph/graph.h"
#include "ir/loop/loop.h"

namespace nnc::schedule {

enum class BufferId : uint32_t {};

/// One element of a buffer. In the dimension `indirect`, a computed row is added to the index.
struct Access {
  BufferId buffer{};
  std::vector<Affine> index;
  std::optional<int> indirect;
  bool operator==(const Access&) const = default;

  [[nodiscard]] bool uses(Var var) const;

  /// Whether each index is a variable, or 0.
  [[nodiscard]] bool is_whole() const;

  /// The dimension whose index is `var` and a constant, so that no two values of `var` meet at one element.
  [[nodiscard]] std::optional<int> dimension_of(Var var) const;
};

/// The result of the kernel's reduction, plus its argument if it has one: an earlier part of one sum over the batch.
struct Total {
  bool operator==(const Total&) const = default;
};

using ExprId = int;

/// An `Affine` is an index as an int. An `Access` is a load, whose one argument, if any, is its row.
struct Expr {
  std::variant<loop::Constant, Affine, Access, op::Elementwise, loop::Intrinsic, Total> what;
  DType dtype = DType::Float;
  std::vector<ExprId> args;
  bool operator==(const Expr&) const = default;

  [[nodiscard]] const Access* load() const { return std::get_if<Access>(&what); }
  [[nodiscard]] std::optional<ExprId> row() const {
    return !load() || args.empty() ? std::nullopt : std::optional(args[0]);
  }
  [[nodiscard]] bool is_total() const { return std::holds_alternative<Total>(what); }
  [[nodiscard]] bool is_zero() const;
  [[nodiscard]] bool is(op::Elementwise kind) const;
};

Expr number(double value, DType dtype);

struct Store {
  Access access;
  ExprId value = 0;
  std::optional<ExprId> row;
  bool accumulates = false;
};

/// One term, or the two factors of a product. Int factors are packed pairs of bfloat16.
struct Reduction {
  op::Reduction kind = op::Reduction::Sum;
  std::vector<ExprId> factors;
};

struct Kernel {
  std::vector<Axis> axes;
  std::vector<Expr> exprs;  // each after its arguments
  std::optional<Reduction> reduction;
  std::vector<Store> stores;
  Origin origin;

  /// Appends an expression, unless it is there already.
  ExprId add(Expr expr);

  [[nodiscard]] const Axis* find_axis(Var var) const;
  [[nodiscard]] bool is_product() const { return reduction && reduction->factors.size() == 2; }
  [[nodiscard]] std::vector<Axis> parallel_axes() const;

  /// The expression that is the result of the reduction.
  [[nodiscard]] ExprId total() const;

  /// How many terms each total has.
  [[nodiscard]] int64_t terms() const;

  /// For each expression, whether the reduction needs it, and whether the stores do.
  [[nodiscard]] std::vector<bool> in_term() const;
  [[nodiscard]] std::vector<bool> in_epilogue() const;
  [[nodiscard]] std::vector<bool> needed_by(const std::vector<ExprId>& roots) const;

  /// Whether an expression's value changes along an axis.
  [[nodiscard]] bool varies(ExprId id, Var var) const;

  /// Every load and store. The flag is true for a store.
  void for_each_access(const std::function<void(const Access&, bool)>& visit) const;
};

/// Gives an expression of the new kernel to stand for a load, or nothing to keep it.
using LoadRewrite = std::function<std::optional<ExprId>(const Expr& load)>;

/// Copies the expressions of `from` into `to`, with its variables substituted. Returns their new ids.
std::vector<ExprId> append_exprs(Kernel& to, const Kernel& from, const Substitution& vars, const LoadRewrite& = {});

/// As `append_exprs`, and then its reduction and stores too.
void append_kernel(Kernel& to, const Kernel& from, const Substitution& vars, const LoadRewrite& = {});

/// The same kernel with loads rewritten or variables substituted. The rewrite adds its expressions to `into`.
Kernel rewrite(const Kernel& kernel, const Substitution& vars,
               const std::function<std::optional<ExprId>(Kernel& into, const Expr& load)>& = {});

/// A kernel that stores what a sum starts from, its earlier part or else 0, along those `axes` that `access` uses.
Kernel start_of_sum(const Kernel& sum, const Access& access, std::vector<Axis> axes);

/// Drops the expressions that nothing needs.
void prune(Kernel& kernel);

Access substitute(Access access, const Substitution& vars);

/// What the variables of a whole access are where it meets another.
Substitution vars_of(const Access& whole, const Access& other);

}  // namespace nnc::schedule
