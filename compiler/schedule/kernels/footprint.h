// What a step reads and writes, and so which steps must keep their order.
#pragma once

#include <vector>

#include "compiler/schedule/kernels/steps.h"

namespace nnc::schedule {

/// A box of a buffer. One with no ranges may be any of it.
struct Touch {
  /// The indices from `low` to `high`, plus `outer`, which holds the variables of the loops round the step.
  struct Range {
    Affine outer;
    int64_t low = 0;
    int64_t high = 0;
  };

  BufferId buffer{};
  bool writes = false;
  std::vector<Range> ranges;
};

using Footprint = std::vector<Touch>;

Touch touch_of(const Kernel& kernel, const Access& access, bool writes);

template <class K>
Footprint footprint_of(const Step<K>& step) {
  Footprint footprint;
  for_each_kernel(step, [&](const Kernel& kernel, const Nest& nest) {
    kernel.for_each_access([&](const Access& access, bool writes) {
      footprint.push_back(nest.empty() ? touch_of(kernel, access, writes) : Touch{access.buffer, writes});
    });
  });
  return footprint;
}

/// Whether they may meet at an element that one of them writes.
bool conflict(const Touch& first, const Touch& second);

}  // namespace nnc::schedule
