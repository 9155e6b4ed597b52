// The mean and deviation of each element of a value, over examples that come a batch at a time.
#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "ir/model.h"
#include "tools/train/problem/weights.h"

namespace nnc::train {

class Moments {
 public:
  /// If they are `weighted`, each example's elements are followed by their weights.
  /// If they `have_gaps`, a NaN is a missing value, and does not count.
  Moments(size_t elements, bool weighted, bool have_gaps = false)
      : elements_(elements), weighted_(weighted), have_gaps_(have_gaps) {}

  /// Throws `Error` at a weight that is negative or not finite.
  void add(std::span<const double> examples);

  /// An element with no weight has the mean 0 and the deviation 1. Throws `Error` if none has any.
  [[nodiscard]] Vector measure(Statistic::Kind kind) const;

 private:
  /// Sums of differences from the first value, which do not cancel.
  struct Element {
    double origin = 0;
    double weight = 0;
    double sum = 0;
    double squares = 0;
    double least = INFINITY;
    double most = -INFINITY;
    bool all_floats = true;

    void add(double value, double its_weight);
    [[nodiscard]] double mean() const;
    [[nodiscard]] double deviation() const;
  };

  std::vector<Element> elements_;
  bool weighted_;
  bool have_gaps_;
};

}  // namespace nnc::train
