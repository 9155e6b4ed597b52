// Kernels: parallel axes, reduced axes, and a scalar expression on either side of one reduction. Operands are read
// through affine index maps, so views cost nothing. The batch and a scan's time are axes like any other.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <variant>
#include <vector>

#include "ir/affine.h"
#include "ir/graph/graph.h"
#include "ir/loop/loop.h"

namespace nnc::schedule {

// The batch is `groups` of `members`. Variables sort as a buffer's dimensions do: group, times, member, features.
constexpr Var group_var = 0;
constexpr Var block_var = 1;  // counts the blocks of a long product
constexpr Var first_time_var = 2;
constexpr Var member_var = 1 << 24;
constexpr Var feature_var(size_t axis) { return member_var + 1 + static_cast<Var>(axis); }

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

/// The result of the kernel's reduction.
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

struct Axis {
  Var var = 0;
  int64_t extent = 1;
  bool reduced = false;
  int unroll = 1;  // in vectors, along the lanes

  /// Groups and blocks are the outermost loops, never in a vector or a tile.
  [[nodiscard]] bool is_outer() const { return var <= block_var; }
};

/// The axes that lie along a vector. They differ where a reduction runs across the lanes, or a kernel transposes.
struct Lanes {
  std::optional<Var> term;  // for the reduction's term, or every load if there is none
  std::optional<Var> out;   // for the rest
};

struct Kernel {
  std::vector<Axis> axes;   // outermost first, once tiled
  std::vector<Expr> exprs;  // each after its arguments
  std::optional<Reduction> reduction;
  std::vector<Store> stores;
  Origin origin;

  Lanes lanes;
  int ways = 1;       // accumulators for each total, which hide the latency of adding
  double cycles = 0;  // estimated, for a whole run on one thread
  std::optional<Var>
      split;  // the axis that the pieces share out; with none, and in no loop over groups, piece 0 runs it

  bool is_replicated = false;  // every piece runs it, for itself

  /// Appends an expression, unless it is there already.
  ExprId add(Expr expr);

  [[nodiscard]] const Axis* find_axis(Var var) const;
  [[nodiscard]] bool is_product() const { return reduction && reduction->factors.size() == 2; }
  [[nodiscard]] bool transposes() const { return !reduction && lanes.term != lanes.out; }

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

/// Drops the expressions that nothing needs.
void prune(Kernel& kernel);

Access substitute(Access access, const Substitution& vars);

/// What the variables of a whole access are where it meets another.
Substitution vars_of(const Access& whole, const Access& other);

}  // namespace nnc::schedule
