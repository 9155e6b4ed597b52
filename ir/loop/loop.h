// The loop IR: functions of counted loops over explicit vectors. Nothing is left to decide but instructions.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "ir/affine.h"
#include "ir/graph/op.h"

namespace nnc::loop {

enum class Element : uint8_t { Bool, I32, F32, F64 };

struct Type {
  Element element = Element::F32;
  int lanes = 1;
  bool operator==(const Type&) const = default;
};

/// An SSA value of a function.
enum class Reg : uint32_t {};

/// Where a vector lies: lane i is at `pointer + bytes + row * row_bytes + i * lane_bytes`.
struct Address {
  static constexpr int scratch = -1;

  int pointer = scratch;  // one of the function's, or its own scratch memory
  Affine bytes;
  int64_t lane_bytes = 0;
  std::optional<Reg> row;  // an int, or one for each lane
  int64_t row_bytes = 0;
  Storage storage = Storage::F32;
  int valid_lanes = 1;  // memory under the rest is not touched
  bool operator==(const Address&) const = default;
};

/// Lanes up to this many elements apart are loaded as whole vectors and shuffled, and others one by one.
constexpr int longest_near_step = 4;

struct Constant {
  uint64_t double_bits = 0;
  bool operator==(const Constant&) const = default;
};

/// Ints: lane i is `first + i * step`.
struct Ramp {
  Affine first;
  int64_t step = 0;
  bool operator==(const Ramp&) const = default;
};

/// Converts from the storage to the result's type.
struct Load {
  Address address;
  bool operator==(const Load&) const = default;
};

/// If it accumulates, lanes that meet at one address all count, in order.
struct Store {
  Address address;
  bool accumulates = false;
  bool operator==(const Store&) const = default;
};

struct Prefetch {
  Address address;
  bool writes = false;
  bool operator==(const Prefetch&) const = default;
};

/// Lane i is lane `lanes[i]` of the two operands laid end to end.
struct Shuffle {
  std::vector<int> lanes;
  bool operator==(const Shuffle&) const = default;
};

/// Arithmetic that the graph IR has no use for.
enum class Intrinsic : uint8_t {
  MulAdd,     // a * b + c, rounded once if the CPU can
  Convert,    // between float widths
  RoundBf16,  // a float, to the nearest bfloat16
  PackBf16,   // two floats, to the bfloat16 halves of an int
  DotBf16,    // the dot product of two such ints, plus c
};

/// Defines `var` as `value / divisor`, modulo `modulus` unless that is 0. The value is not negative.
struct Divide {
  Var var = 0;
  Affine value;
  int64_t divisor = 1;
  int64_t modulus = 0;
  bool operator==(const Divide&) const = default;
};

/// An address that a phase hands to a kernel.
struct Pointer {
  enum class Base : uint8_t { Arena, Constants, Field };

  Base base = Base::Arena;
  int64_t slot = 0;  // where in the arena a field's own pointer lies
  Affine bytes;
  bool operator==(const Pointer&) const = default;
};

struct Call {
  int function = 0;
  std::vector<Pointer> pointers;
  std::vector<Affine> integers;
  bool operator==(const Call&) const = default;
};

struct Instruction;
using Block = std::vector<Instruction>;

/// Runs `var` from `begin` up to `end`. The accumulators start as the instruction's operands and become `next` after
/// each pass; after the loop they hold their last values.
struct For {
  Var var = 0;
  Affine begin;
  Affine end;
  std::vector<Reg> accumulators;
  std::vector<Reg> next;
  Block body;
  bool operator==(const For&) const;
};

struct Instruction {
  std::variant<Constant, Ramp, Load, Store, Prefetch, op::Elementwise, Intrinsic, Shuffle, Divide, For, Call> what;
  std::vector<Reg> operands;
  std::optional<Reg> result;
  bool operator==(const Instruction&) const = default;
};

inline bool For::operator==(const For&) const = default;

/// Its integer parameters are the variables 0, 1, and so on.
struct Function {
  int pointers = 0;
  int integers = 0;
  int64_t scratch_bytes = 0;
  std::vector<Type> types;  // by `Reg`
  Block body;

  [[nodiscard]] const Type& operator[](Reg reg) const { return types[static_cast<size_t>(reg)]; }
  bool operator==(const Function&) const = default;
};

struct NamedFunction {
  std::string name;
  Function function;
};

/// Something in the arena that the caller reads or writes.
struct Export {
  std::string name;
  int64_t offset = 0;
  std::optional<Storage> storage;  // none for a field's pointer
  Shape shape;
  std::vector<int64_t> strides;
};

/// A stretch of the arena that is summed over the ranks, between when `ready` phases are done and when `needed` are.
struct Exchange {
  int64_t offset = 0;
  int64_t bytes = 0;
  Storage storage = Storage::F32;
  int64_t ready = 0;
  int64_t needed = 0;
};

struct Program {
  std::vector<NamedFunction> kernels;
  std::vector<Function> phases;  // each takes the arena and a piece
  int pieces = 1;
  int64_t arena_bytes = 0;
  std::string constants;  // bytes
  std::vector<Export> exports;
  std::vector<Exchange> exchanges;

  [[nodiscard]] const Export* find(const std::string& name) const;
};

/// Row-major values as they lie in the arena.
std::string to_bytes(const Export& tensor, std::span<const double> values);

std::string to_string(const Program& program);

}  // namespace nnc::loop
