#include "ir/loop/builder.h"

#include <algorithm>
#include <bit>

namespace nnc::loop {

Builder::Builder(int pointers, int integers)
    : function_{.pointers = pointers, .integers = integers}, next_var_(integers) {}

Reg Builder::new_reg(Type type) {
  function_.types.push_back(type);
  return static_cast<Reg>(function_.types.size() - 1);
}

Reg Builder::value(Type type, What what, Regs operands) {
  for (const Instruction& earlier : function_.body)
    if (earlier.result && earlier.operands == operands && function_[*earlier.result] == type && earlier.what == what)
      return *earlier.result;
  const Reg result = new_reg(type);
  function_.body.push_back({std::move(what), std::move(operands), result});
  return result;
}

void Builder::effect(What what, Regs operands) { function_.body.push_back({std::move(what), std::move(operands)}); }

Reg Builder::constant(Type type, double value) { return this->value(type, Constant{std::bit_cast<uint64_t>(value)}); }

Reg Builder::shuffle(Reg first, Reg second, std::vector<int> lanes) {
  const Type result{type(first).element, static_cast<int>(lanes.size())};
  return value(result, Shuffle{std::move(lanes)}, {first, second});
}

Affine Builder::divide(const Affine& value, int64_t divisor, int64_t modulus) {
  if (value.terms.empty()) return modulus == 0 ? value.constant / divisor : value.constant / divisor % modulus;
  effect(Divide{next_var_, value, divisor, modulus});
  return Affine::of(next_var_++);
}

Builder::Regs Builder::fold(const Affine& begin, const Affine& end, Regs initial,
                            const std::function<Regs(const Affine&, Regs)>& body) {
  if (begin == end) return initial;
  if (begin + 1 == end) return body(begin, std::move(initial));

  For loop{.var = next_var_++, .begin = begin, .end = end};
  for (Reg reg : initial) loop.accumulators.push_back(new_reg(type(reg)));
  Block outer = std::exchange(function_.body, {});
  loop.next = body(Affine::of(loop.var), loop.accumulators);
  loop.body = std::exchange(function_.body, std::move(outer));
  Regs last = loop.accumulators;
  effect(std::move(loop), std::move(initial));
  return last;
}

void Builder::loop(const Affine& begin, const Affine& end, const std::function<void(const Affine&)>& body) {
  fold(begin, end, {}, [&](const Affine& index, Regs none) {
    body(index);
    return none;
  });
}

void Builder::reserve_scratch(int64_t bytes) { function_.scratch_bytes = std::max(function_.scratch_bytes, bytes); }

}  // namespace nnc::loop
