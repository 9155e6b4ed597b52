// A plan: buffers, and the kernels and loops that fill them, in order. Each step of the scheduler adds decisions to it.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "compiler/schedule/kernel.h"
#include "ir/options.h"
#include "ir/target.h"

namespace nnc::schedule {

struct Buffer {
  enum class Kind : uint8_t {
    Temporary,
    Constant,
    Summed,    // its writers leave this rank's share of a sum over the batch, and its readers see the whole
    Variable,  // lasts between runs
    Result,    // the caller reads it
    Control,   // the caller writes it before a run
    Field,     // the caller's own memory
  };

  /// The dimension of a scan's carry that holds its value before and after each pass.
  struct History {
    int dim = 0;
    Var time = 0;
    int64_t last = 0;
  };

  std::string name;
  Kind kind = Kind::Temporary;
  DType dtype = DType::Float;
  Storage storage = Storage::F32;
  Shape shape;
  bool grouped = false;  // its first dimension counts groups
  std::optional<int> member_dim;
  std::optional<History> history;
  std::vector<double> values;  // of a constant
  int64_t row_stride = 0;      // of a field

  std::optional<int> lane_dim;   // innermost in memory, and padded to whole vectors unless the caller lays it out
  std::vector<int64_t> kept;     // for each dimension, how many of its latest indices are stored
  std::vector<int64_t> strides;  // in elements
  int64_t bytes = 0;
  bool is_inherited = false;  // from an earlier plan in the same arena, with its layout and its offset
  bool is_pinned = false;     // its layout is settled before lanes are chosen
  bool is_private = false;    // each piece has its own
  int64_t offset = 0;         // in the arena, a piece's share of it, or the constants; for a field, of its pointer

  [[nodiscard]] bool is_internal() const { return kind == Kind::Temporary || kind == Kind::Summed; }
  [[nodiscard]] bool is_dense() const { return kind == Kind::Control || kind == Kind::Field; }
  [[nodiscard]] bool is_examples_result() const { return kind == Kind::Result && grouped; }

  /// The caller reads and writes these in row-major order.
  [[nodiscard]] bool has_callers_layout() const { return is_dense() || is_examples_result(); }
  [[nodiscard]] bool has_fixed_layout() const { return has_callers_layout() || is_pinned; }
};

struct Loop;
using Step = std::variant<Kernel, Loop>;
using Block = std::vector<Step>;

/// A scan's passes, or the groups of the batch, which the pieces share out.
struct Loop {
  Var var = 0;
  int64_t length = 0;
  bool reverse = false;
  Block body;
};

/// Buffers that travel between the ranks as one message. It can start after `ready` steps, and must be over before any
/// beyond the first `needed`. Once the plan is partitioned, both count phases.
struct Exchange {
  std::vector<BufferId> buffers;
  size_t ready = 0;
  size_t needed = 0;
};

struct Plan {
  Target target;
  Precision precision = Precision::F32;
  std::vector<Buffer> buffers;
  Block steps;  // until they are partitioned into phases
  std::vector<Exchange> exchanges;

  // Until the batch is cut into groups, these only stand for "several".
  int64_t groups = 2;
  int64_t members = 16;

  std::vector<Block> phases;
  int pieces = 1;
  double cycles = 0;  // estimated, for one run

  BufferId workspace{};        // where products pack their factors
  int64_t private_offset = 0;  // piece p's memory starts at `private_offset + p * private_bytes`
  int64_t private_bytes = 0;
  int64_t arena_bytes = 0;  // before it is placed, what earlier plans have taken

  Buffer& operator[](BufferId id) { return buffers[static_cast<size_t>(id)]; }
  const Buffer& operator[](BufferId id) const { return buffers[static_cast<size_t>(id)]; }
  BufferId add(Buffer buffer);

  /// A new temporary with a dimension for each of these axes, and its element at them.
  Access allocate(std::string name, DType dtype, const std::vector<Axis>& axes);

  [[nodiscard]] Storage storage_of(DType dtype) const;

  /// How many floats a vector holds.
  [[nodiscard]] int width() const { return target.vector_bytes / byte_size(storage_of(DType::Float)); }
};

/// Something for each buffer of a plan.
template <class T>
struct PerBuffer {
  std::vector<T> items;

  explicit PerBuffer(const Plan& plan) : items(plan.buffers.size()) {}
  T& operator[](BufferId id) {
    if (static_cast<size_t>(id) >= items.size()) items.resize(static_cast<size_t>(id) + 1);
    return items[static_cast<size_t>(id)];
  }
};

/// The loops round a kernel, outermost first.
using Nest = std::vector<const Loop*>;

/// How many times a kernel in these loops runs.
double passes(const Nest& nest);

/// Calls `visit(kernel, nest)` in order, for a block or a step, const or not.
template <class Steps, class Visit>
void for_each_kernel(Steps& steps, Visit&& visit, Nest nest = {}) {
  if constexpr (std::is_same_v<std::remove_const_t<Steps>, Step>) {
    if (auto* kernel = std::get_if<Kernel>(&steps)) return visit(*kernel, nest);
    auto& loop = std::get<Loop>(steps);
    nest.push_back(&loop);
    for_each_kernel(loop.body, visit, std::move(nest));
  } else {
    for (auto& step : steps) for_each_kernel(step, visit, nest);
  }
}

/// Replaces each kernel, in loops too, by the kernels that `expand` appends to the block.
void expand_kernels(Block& block, const std::function<void(Kernel, Block&)>& expand);

/// How many loads or stores name each buffer.
PerBuffer<int> count_loads(const Plan& plan);
PerBuffer<int> count_stores(const Plan& plan);

/// A kernel that stores zeros at every point of those `axes` that `access` uses.
Kernel zero_fill(const Access& access, DType dtype, std::vector<Axis> axes, Origin origin);

/// Sets a buffer's strides and size from its `lane_dim` and what it keeps.
void lay_out(Buffer& buffer, int width);

}  // namespace nnc::schedule
