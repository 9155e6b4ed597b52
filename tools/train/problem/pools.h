// A stage's uses of `pooled`, over a set that takes many batches.
//
// A pass over the set gives the means of the scores, and then of each pool's numerator and denominator. That settles a
// score such as `sqrt(pooled(a, b))`. Any other use of a pool needs a further pass, which is given the pool's value.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "ir/model.h"
#include "tools/train/problem/weights.h"

namespace nnc::train {

class Pools {
 public:
  Pools(const Model& model, const Stage& stage);

  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] bool need_one_pass() const { return need_one_pass_; }

  /// Turns the means of a pass into the loss and the metrics.
  void to_scores(Vector& means) const;

  /// Sets what the next pass is `given` from the means of the last, and from the loss's derivative by each pool if that
  /// was taken. Says whether anything changed.
  bool revise(const Vector& means, std::span<const double> derivatives = {});
  [[nodiscard]] const Weights& given() const { return given_; }

 private:
  /// `value` divided by a pool's denominator, or 0 if nothing counted.
  [[nodiscard]] double per_denominator(double value, const Vector& means, size_t pool) const;
  [[nodiscard]] double value_of(const Vector& means, size_t pool) const;

  size_t size_;
  std::vector<std::shared_ptr<const Graph>> formulas_;  // for each score that uses pools and nothing else
  bool need_one_pass_ = true;
  Weights given_;
};

}  // namespace nnc::train
