// How much of each temporary is alive at once, and from when until when.
#pragma once

#include "compiler/schedule/stages.h"

namespace nnc::schedule {

/// From one of `calls_of` to another, both included.
struct Interval {
  size_t first = 0;
  size_t last = 0;

  [[nodiscard]] Interval with(const Interval& other) const {
    return {std::min(first, other.first), std::max(last, other.last)};
  }
  [[nodiscard]] bool meets(const Interval& other) const { return first <= other.last && other.first <= last; }
};

struct Lifetime {
  Interval calls;
  Shape kept;               // as in `Layout`
  bool is_private = false;  // no piece needs what another has written
};

/// For each temporary that is used.
PerBuffer<std::optional<Lifetime>> lifetimes(const Partitioned& plan);

}  // namespace nnc::schedule
