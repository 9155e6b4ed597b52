// The loop IR as text for people.
#include <array>
#include <bit>

#include <fmt/format.h>

#include "ir/graph/ops/rules.h"
#include "ir/loop/loop.h"
#include "ir/overloaded.h"

namespace nnc::loop {
namespace {

std::string text(Reg reg) { return fmt::format("%{}", static_cast<uint32_t>(reg)); }

std::string text(const Affine& affine) {
  return to_string(affine, [](Var var) { return fmt::format("i{}", var); });
}

std::string text(const Type& type) {
  constexpr std::array names{"bool", "i32", "f32", "f64"};
  return fmt::format("{}x{}", names[static_cast<size_t>(type.element)], type.lanes);
}

std::string text(const Address& address) {
  constexpr std::array storages{"u8", "i8", "u16", "i16", "u32", "i32", "i64", "f32", "f64"};
  std::string place = address.pointer == Address::scratch ? "scratch" : fmt::format("p{}", address.pointer);
  place += "[" + text(address.bytes) +
           (address.row ? fmt::format("+{}*{}", address.row_bytes, text(*address.row)) : "") + "]";
  if (address.lane_bytes == 0 && !address.row)
    return fmt::format("{} {}", storages[static_cast<size_t>(address.storage)], place);
  return fmt::format("{} {} {} by {}", address.valid_lanes, storages[static_cast<size_t>(address.storage)], place,
                     address.lane_bytes);
}

std::string text(const Pointer& pointer) {
  if (pointer.base == Pointer::Base::Field) return fmt::format("*arena[{}]+{}", pointer.slot, text(pointer.bytes));
  return (pointer.base == Pointer::Base::Arena ? "arena+" : "constants+") + text(pointer.bytes);
}

template <class T>
std::string text(const std::vector<T>& items) {
  std::string list;
  for (const T& item : items) list += (list.empty() ? "" : ", ") + text(item);
  return list;
}

struct Printer {
  const Program& program;
  const Function& function;
  std::string& out;

  void print(const Block& block, int depth) const {
    for (const Instruction& instruction : block) {
      out.append(2 * static_cast<size_t>(depth), ' ');
      if (instruction.result)
        out += fmt::format("{}: {} = ", text(*instruction.result), text(function[*instruction.result]));
      out += line(instruction, text(instruction.operands)) + "\n";
      if (const auto* loop = std::get_if<For>(&instruction.what)) {
        print(loop->body, depth + 1);
        if (!loop->next.empty()) out += fmt::format("{:{}}next {}\n", "", 2 * depth + 2, text(loop->next));
      }
    }
  }

  [[nodiscard]] std::string line(const Instruction& instruction, const std::string& operands) const {
    constexpr std::array intrinsics{"mul_add", "convert", "round_bf16", "pack_bf16", "dot_bf16"};
    using fmt::format;
    return std::visit(
        Overloaded{
            [](const Constant& constant) { return format("{}", std::bit_cast<double>(constant.double_bits)); },
            [](const Ramp& ramp) { return format("ramp {} by {}", text(ramp.first), ramp.step); },
            [](const Load& load) { return "load " + text(load.address); },
            [&](const Store& store) {
              return format("{} {} to {}", store.accumulates ? "add" : "store", operands, text(store.address));
            },
            [](const Prefetch& prefetch) { return "prefetch " + text(prefetch.address); },
            [&](op::Elementwise kind) { return format("{} {}", op::name(kind), operands); },
            [&](Intrinsic kind) { return format("{} {}", intrinsics[static_cast<size_t>(kind)], operands); },
            [&](const Shuffle& shuffle) { return format("shuffle {} [{}]", operands, fmt::join(shuffle.lanes, " ")); },
            [](const Divide& divide) {
              return format("i{} = ({}) / {}{}", divide.var, text(divide.value), divide.divisor,
                            divide.modulus != 0 ? format(" % {}", divide.modulus) : "");
            },
            [&](const For& loop) {
              const std::string carried =
                  operands.empty() ? "" : format(" with {} = {}", text(loop.accumulators), operands);
              return format("for i{} in {}..{}{}", loop.var, text(loop.begin), text(loop.end), carried);
            },
            [&](const Call& call) {
              return format("{}({}{}{})", program.kernels[call.function].name, text(call.pointers),
                            call.integers.empty() ? "" : "; ", text(call.integers));
            }},
        instruction.what);
  }
};

}  // namespace

std::string to_string(const Program& program) {
  std::string out;
  const auto print = [&](const std::string& name, const Function& function) {
    out += fmt::format("{}: {} pointers, {} integers\n", name, function.pointers, function.integers);
    Printer{program, function, out}.print(function.body, 1);
    out += "\n";
  };
  for (const auto& [name, function] : program.kernels) print(name, function);
  for (size_t phase = 0; phase < program.phases.size(); ++phase)
    print(fmt::format("phase{}", phase + 1), program.phases[phase]);
  return out + fmt::format("{} pieces, {} bytes\n", program.pieces, program.arena_bytes);
}

}  // namespace nnc::loop
