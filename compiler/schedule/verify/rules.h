// The verifier's view of a plan, and its rules. Each file beside this one has one family of them.
#pragma once

#include <span>
#include <string_view>

#include "compiler/schedule/verify/verify.h"

namespace nnc::schedule::rules {

/// A kernel in its loops.
struct Run {
  const Kernel& kernel;
  Nest nest;
};

/// A load or a store.
struct Use {
  const Run* run = nullptr;
  size_t position = 0;  // of the run
  const Access* access = nullptr;
  std::optional<ExprId> row;
  const Store* store = nullptr;  // null for a load
};

class Listing {
 public:
  Listing(const Buffers& buffers, std::vector<Run> runs);
  Listing(const Listing&) = delete;

  /// In the order of the runs, each one's loads first.
  [[nodiscard]] std::span<const Use> uses(BufferId id) const;

  [[noreturn]] void refuse(size_t position, std::string_view fault) const;
  [[noreturn]] void refuse(const Use& use, std::string_view fault) const;
  [[noreturn]] void refuse(BufferId id, std::string_view fault) const;

  const Buffers& buffers;
  const std::vector<Run> runs;

 private:
  std::vector<Use> uses_;
  std::vector<size_t> starts_;  // of each buffer's
};

/// Kernels are well formed, and their accesses stay in bounds.
void check_kernels(const Listing& listing);

/// Each element is written before it is read and not after, so no copy can outlive a store to its source.
void check_dataflow(const Listing& listing);

/// The pieces of a phase do not conflict.
void check_races(const Listing& listing, std::span<const Call> calls, int pieces);

/// No two elements of a buffer share an address while both are alive.
void check_layouts(const Listing& listing, const LaidOut& plan);

/// Nor do two buffers, and each lies where all its users can reach it.
void check_places(const Listing& listing, std::span<const Call> calls, const Plan& plan);

/// A plan's temporaries keep clear of all that any plan in its arena keeps between runs.
void check_arena(const Plan& plan, const SharedArena& arena);

}  // namespace nnc::schedule::rules
