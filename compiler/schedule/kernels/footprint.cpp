#include "compiler/schedule/kernels/footprint.h"

namespace nnc::schedule {

Touch touch_of(const Kernel& kernel, const Access& access, bool writes) {
  Touch touch{access.buffer, writes};
  if (access.indirect) return touch;
  for (const Affine& index : access.index) {
    Touch::Range& range = touch.ranges.emplace_back(Touch::Range{.low = index.constant, .high = index.constant});
    for (const auto& [var, coefficient] : index.terms) {
      if (const Axis* axis = kernel.find_axis(var)) {
        (coefficient < 0 ? range.low : range.high) += coefficient * (axis->extent - 1);
      } else {
        range.outer += Affine::of(var) * coefficient;
      }
    }
  }
  return touch;
}

bool conflict(const Touch& first, const Touch& second) {
  if (first.buffer != second.buffer || (!first.writes && !second.writes)) return false;
  for (size_t dim = 0; dim < std::min(first.ranges.size(), second.ranges.size()); ++dim) {
    const Touch::Range& a = first.ranges[dim];
    const Touch::Range& b = second.ranges[dim];
    if (a.outer == b.outer && (a.high < b.low || b.high < a.low)) return false;
  }
  return true;
}

}  // namespace nnc::schedule
