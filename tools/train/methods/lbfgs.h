// Limited-memory BFGS with a strong-Wolfe line search (Nocedal and Wright, algorithms 7.4, 3.5 and 3.6).
#pragma once

#include <deque>
#include <functional>

#include "tools/train/problem/weights.h"

namespace nnc::train {

/// Returns the value at `x`, and writes the gradient there.
using Objective = std::function<double(const Vector& x, Vector& gradient)>;

struct Lbfgs {
  /// How one iteration moved the point, and how that changed the gradient.
  struct Correction {
    Vector move;
    Vector change;
  };

  Vector x;
  double value = 0;
  Vector gradient;
  std::deque<Correction> corrections;  // oldest first

  Lbfgs(const Objective& objective, Vector start);

  /// Moves downhill. Returns false, and stays, if no step lowers the value.
  bool iterate(const Objective& objective);

  /// The most memory that this many iterations take.
  static int64_t bytes(int64_t parameters, int64_t iterations);
};

}  // namespace nnc::train
