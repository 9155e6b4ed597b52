// How a kernel's function reaches its buffers, and how it computes its expressions at one place.
#pragma once

#include <span>
#include <vector>

#include "compiler/schedule/stages.h"
#include "ir/loop/builder.h"

namespace nnc::schedule {

/// What the loops round a kernel contribute. Its caller passes these, so the function itself knows no offset and can
/// serve every kernel of the same form.
struct Parameters {
  struct Pointer {
    BufferId buffer{};
    std::vector<Affine> index;
    bool operator==(const Pointer&) const = default;
  };

  std::vector<Pointer> pointers;  // then the plan's workspace, if the kernel packs a factor
  std::vector<Var> integers;      // then the piece, if the kernel is split
  bool has_workspace = false;

  Parameters(const Plan& plan, const ScheduledKernel& kernel);
};

/// One vector's worth of a kernel's points.
struct Site {
  Substitution at;  // each of its axes, in terms of the function's loops
  std::optional<Var> lane;
  int width = 1;
  int valid = 1;  // the lanes past these hold rubbish
};

class Operands {
 public:
  Operands(const Plan& plan, const ScheduledKernel& kernel, const Parameters& parameters, loop::Builder& builder);

  [[nodiscard]] loop::Type type_of(DType dtype, int lanes) const;

  /// `total` stands for the result of the reduction.
  loop::Reg evaluate(ExprId id, const Site& site, std::optional<loop::Reg> total = std::nullopt);
  void store(const Store& store, loop::Reg value, const Site& site, std::optional<loop::Reg> total = std::nullopt);

  /// Evaluates the stores at several sites side by side, as one wide vector, so that their long chains of dependent
  /// instructions interleave. Nothing is stored until all is evaluated, since a store may overwrite a load.
  void finish(std::span<const Site> sites, std::span<const loop::Reg> totals);

  /// Whether any access must leave out the rubbish lanes of the last vector along this axis.
  [[nodiscard]] bool needs_mask(Var lane) const;

  /// Which of the function's pointers is the plan's workspace.
  [[nodiscard]] int workspace() const { return static_cast<int>(parameters_.pointers.size()); }

  [[nodiscard]] loop::Address address(const Access& access, const Site& site) const;
  loop::Address address_of(const Expr& load, const Site& site) {
    return address(*load.load(), load.row(), false, site, {});
  }

 private:
  using Values = std::vector<std::optional<loop::Reg>>;

  loop::Reg evaluate(ExprId id, std::span<const Site> sites, std::span<const loop::Reg> totals, Values& known);
  loop::Reg leaf(const Expr& expr, const Site& site, std::optional<loop::Reg> total);
  loop::Address address(const Access& access, std::optional<ExprId> row, bool writes, const Site& site,
                        std::optional<loop::Reg> total);
  [[nodiscard]] bool may_overrun(const Access& access, std::optional<ExprId> row, bool writes, Var lane) const;

  const Plan& plan_;
  const ScheduledKernel& kernel_;
  const Parameters& parameters_;
  loop::Builder& builder_;
};

}  // namespace nnc::schedule
