// What the scheduler has decided after each of its stages. A field means the same in every stage that has it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "compiler/schedule/kernels/steps.h"
#include "compiler/schedule/machine.h"

namespace nnc::schedule {

/// Kernels over the whole batch. They say what is computed, and nothing of how any machine runs it.
struct Fused {
  Buffers buffers;
  Steps<Kernel> steps;
};

// Groups.

/// The batch, padded to `count` groups of `size` examples.
struct Groups {
  int64_t count = 1;
  int64_t size = 1;
};

/// A layout that is settled before lanes are chosen.
struct Pin {
  std::optional<int> lane_dim;
};

inline int floats_in_a_vector(const Machine& machine, Precision precision) {
  return machine.vector_bytes / byte_size(float_storage(precision));
}

/// What every stage from here on works with.
struct Setting {
  Machine machine;
  Groups groups;
  Buffers buffers;
  PerBuffer<std::optional<Pin>> pins;

  [[nodiscard]] int width() const { return floats_in_a_vector(machine, buffers.precision()); }
};

struct Grouped : Setting {
  Steps<Kernel> steps;
};

// Lanes and layouts.

struct Layout {
  std::optional<int> lane_dim;  // innermost in memory, and padded to whole vectors unless the buffer is dense
  Shape kept;  // for each dimension, how many of its latest indices are stored: all, until it is placed
  std::vector<int64_t> strides;  // in elements
  int64_t bytes = 0;
};

struct LaidOut : Setting {
  PerBuffer<Layout> layouts;
};

/// The axes that lie along a vector. They differ where a reduction runs across the lanes, or a kernel transposes.
struct Lanes {
  std::optional<Var> term;  // for the reduction's term, or every load if there is none
  std::optional<Var> out;   // for the rest
};

struct VectorKernel : Kernel {
  Lanes lanes;
  double cycles = 0;  // estimated, for a whole run on one thread

  [[nodiscard]] bool transposes() const { return !reduction && lanes.term != lanes.out; }
};

struct Vectorized : LaidOut {
  Steps<VectorKernel> steps;
};

// Tiles.

/// Its axes are in the order of its loops, outermost first, so the reduced ones are last.
struct TiledKernel : VectorKernel {
  std::map<Var, int> unrolls;  // in vectors, along the lanes
  int ways = 1;                // accumulators for each total, which hide the latency of adding
  int side_by_side = 1;        // points of the epilogue that are computed at once

  [[nodiscard]] int unroll(Var var) const { return unrolls.at(var); }
};

struct Tiled : LaidOut {
  Steps<TiledKernel> steps;
};

// Messages.

enum class StepCount : size_t {};
enum class PhaseCount : size_t {};

/// Buffers that travel between the ranks together. They can leave once `ready` steps or phases are done, and must be
/// back before any beyond the first `needed`.
template <class Count>
struct Message {
  std::vector<BufferId> buffers;
  Count ready{};
  Count needed{};
};

struct Ordered : Tiled {
  std::vector<Message<StepCount>> messages;
};

// Threads. Each runs one piece of every phase.

/// The first piece does it all.
struct Serial {
  bool operator==(const Serial&) const = default;
};

/// Each piece does it all, into memory of its own.
struct Replicated {
  bool operator==(const Replicated&) const = default;
};

/// Each piece takes some of the groups, and always the same ones.
struct ByGroups {
  bool operator==(const ByGroups&) const = default;
};

/// Each piece takes some of the tiles along one axis of a kernel.
struct ByAxis {
  Var var = 0;
  bool operator==(const ByAxis&) const = default;
};

using Split = std::variant<Serial, Replicated, ByGroups, ByAxis>;

inline std::optional<Var> split_axis(const Split& split) {
  const auto* by_axis = std::get_if<ByAxis>(&split);
  return by_axis ? std::optional(by_axis->var) : std::nullopt;
}

/// How a product passes over its factors. For each tile of the outer axis, the tiles of the inner one read a factor.
/// If that is too large for the cache, the inner axis is cut into panels, and the outer axis finishes one at a time.
struct Panels {
  Axis outer, inner;
  int64_t count = 1;

  // In one panel of one piece.
  int64_t outer_tiles = 1;
  int64_t inner_tiles = 1;

  // The factor, if each panel of it is first copied to the plan's workspace, and the room that takes.
  std::optional<ExprId> packed;
  int64_t packed_bytes = 0;
};

struct ScheduledKernel : TiledKernel {
  std::optional<Panels> panels;  // of a product with two parallel axes or more
};

/// A task that goes by groups is a loop over them, which takes the place of its kernels' first axis.
struct Task {
  Split split;
  Step<ScheduledKernel> step;
};

/// Tasks that need no barrier between them.
using Phase = std::vector<Task>;

struct Partitioned : LaidOut {
  std::vector<Phase> phases;
  std::vector<Message<PhaseCount>> messages;
  int pieces = 1;
  double cycles = 0;  // estimated, for one run
};

/// A kernel, with where it runs.
struct Call {
  const ScheduledKernel& kernel;
  Nest nest;
  const Split& split;
  size_t phase = 0;
};

/// In the order that one piece makes them.
std::vector<Call> calls_of(const Partitioned& plan);

// Memory.

struct Place {
  enum class Region : uint8_t {
    Arena,
    Private,  // each piece has its own
    Constants,
  };

  Region region = Region::Arena;
  int64_t offset = 0;  // for a field, of its pointer
};

struct Plan : Partitioned {
  PerBuffer<std::optional<Place>> places;  // none for a temporary that nothing uses

  // Piece p's private memory starts at `private_offset + p * private_bytes` in the arena.
  int64_t private_offset = 0;
  int64_t private_bytes = 0;
  int64_t workspace_offset = 0;  // in private memory, where products pack their factors
  int64_t arena_bytes = 0;
};

/// What plans that take turns in one arena have in common.
struct SharedArena {
  struct Resident {
    Pin pin;
    int64_t offset = 0;
    int64_t bytes = 0;
  };

  struct Stretch {
    int64_t offset = 0;
    int64_t bytes = 0;
  };

  std::map<std::string, Resident> residents;  // variables and counters, by name
  std::vector<Stretch> lasting;               // of every buffer that is no temporary, in order
  Stretch scratch;                            // the most that any plan has for its temporaries
  int64_t bytes = 0;

  /// The buffer's layout and offset, if an earlier plan gave it those.
  [[nodiscard]] const Resident* find(const Buffer& buffer) const;
  void admit(const Buffer& buffer, const Layout& layout, int64_t offset);
};

}  // namespace nnc::schedule
