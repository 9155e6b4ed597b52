// Appends instructions to a function of the loop IR.
#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "ir/loop/loop.h"

namespace nnc::loop {

class Builder {
 public:
  using What = decltype(Instruction::what);
  using Regs = std::vector<Reg>;

  Builder(int pointers, int integers);

  /// Reuses an equal value of the same block, a load included: no kernel reads back what it stores.
  Reg value(Type type, What what, Regs operands = {});
  void effect(What what, Regs operands = {});

  Reg constant(Type type, double value);
  Reg shuffle(Reg first, Reg second, std::vector<int> lanes);
  Affine divide(const Affine& value, int64_t divisor, int64_t modulus = 0);

  /// A loop whose body takes the index and the accumulators, and gives their next values. Returns their last.
  Regs fold(const Affine& begin, const Affine& end, Regs initial, const std::function<Regs(const Affine&, Regs)>& body);
  void loop(const Affine& begin, const Affine& end, const std::function<void(const Affine&)>& body);

  void reserve_scratch(int64_t bytes);

  [[nodiscard]] Type type(Reg reg) const { return function_[reg]; }
  Function finish() && { return std::move(function_); }

 private:
  Reg new_reg(Type type);

  Function function_;
  Var next_var_;
};

}  // namespace nnc::loop
