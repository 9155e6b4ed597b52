// Asks early for the memory that the processor's own prefetchers cannot foresee. It changes no result.
#pragma once

#include "compiler/schedule/loops/sites.h"

namespace nnc::schedule {

/// A product's innermost sum runs in chunks, and each chunk fetches a little of what is needed later. A core can wait
/// for only so many lines at once, so asking for them all together would stall it.
class Prefetcher {
 public:
  Prefetcher(const Plan& plan, const ScheduledKernel& kernel, Operands& operands, loop::Builder& builder);

  /// The terms in a chunk, or 0 if the kernel has nothing to fetch that way.
  [[nodiscard]] int64_t chunk() const { return chunk_; }

  /// `terms` has the outer reduced axes.
  void before_chunk(const Tile& tile, const Tile& terms, const Affine& chunk);

  /// Shuffled rows of data lie anywhere, so a kernel that gathers them fetches those that come next.
  void before_rows(Tile tile);

 private:
  /// A factor that is fetched for the next tile along an axis.
  struct Ahead {
    const Access* access;
    const Axis* axis;
    int64_t sharers;  // the tiles that run until then, each of which fetches a part
  };

  void fetch_factor(const Ahead& ahead, Tile tile, const Tile& terms, const Affine& chunk);
  void fetch_stores(Tile tile, const Tile& terms, const Affine& chunk);
  void fetch(const Access& access, const Tile& tile, bool writes);

  const Plan& plan_;
  const Machine::Prefetching& limits_;
  const ScheduledKernel& kernel_;
  Operands& operands_;
  loop::Builder& builder_;
  const Axis* inner_ = nullptr;  // the innermost parallel axis
  std::vector<Ahead> factors_;
  std::vector<const Access*> stores_;
  int64_t chunk_ = 0;
};

}  // namespace nnc::schedule
