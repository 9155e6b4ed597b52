// The two ways to take a stage's steps: its compiled optimizer, or L-BFGS on its compiled gradient.
#pragma once

#include <memory>

#include "tools/train/run.h"

namespace nnc::train {

/// A loss or a weight is not finite.
struct Diverged : Error {
  int64_t step = 0;

  Diverged(const std::string& what, const Stage& stage, int64_t step);
};

class Method {
 public:
  virtual ~Method() = default;

  /// Takes over the weights and the optimizer's state.
  virtual void load(State& state) = 0;

  /// Steps on to `last`, which lies in the same epoch as the next step, and adds to the position's sums.
  virtual void advance(Position& position, int64_t last) = 0;

  /// The loss and the metrics of the epoch that ends here.
  virtual void report(const Position& position, Vector& scores) const = 0;

  virtual void store_weights(Weights& weights) const = 0;

  /// Good until the next step.
  [[nodiscard]] virtual LazyWeights optimizer_state() const = 0;
};

/// The memory that a stage of this many steps takes besides its compiled code's.
int64_t bytes_outside_the_step(const Problem& problem, const Stage& stage, int64_t steps);

/// Compiles the stage.
std::unique_ptr<Method> make_method(const Problem& problem, const Plan& plan, const Schedule& schedule);

}  // namespace nnc::train
