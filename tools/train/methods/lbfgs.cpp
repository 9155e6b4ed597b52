#include "tools/train/methods/lbfgs.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

namespace nnc::train {
namespace {

constexpr double sufficient_decrease = 1e-4;
constexpr double sufficient_flattening = 0.9;
constexpr int most_trials = 25;
constexpr double growth = 4;

/// The point, its gradient and the direction; a trial point; and the gradients of three trials.
constexpr int64_t working_vectors = 7;

/// Ill-conditioned physics losses gain from a long memory; large models get as much of it as 256 MB holds.
size_t memory_length(size_t parameters) {
  return std::clamp<size_t>((size_t{256} << 20U) / (2 * sizeof(double) * (parameters + 1)), 5, 50);
}

/// A point on the search line.
struct Trial {
  double length = 0;
  double value = 0;
  double slope = 0;
  Vector gradient;
};

/// The minimum of the cubic through two trials, kept away from both, or their middle if there is none.
double between(const Trial& a, const Trial& b) {
  const double width = b.length - a.length;
  const double d1 = a.slope + b.slope - 3 * (b.value - a.value) / width;
  const double d2 = std::copysign(std::sqrt(d1 * d1 - a.slope * b.slope), width);
  const double share = 1 - (b.slope + d2 - d1) / (b.slope - a.slope + 2 * d2);
  return a.length + width * (std::isfinite(share) ? std::clamp(share, 0.1, 0.9) : 0.5);
}

/// The first trial that meets both Wolfe conditions, or else the lowest; its length is 0 if none was lower.
Trial search_line(const Objective& objective, const Lbfgs& from, const Vector& direction, double length) {
  const double first_slope = dot(from.gradient, direction);
  Trial low{0, from.value, first_slope};
  std::optional<Trial> high;  // once it is known, a minimum lies between the two
  for (int i = 0; i < most_trials && first_slope < 0; ++i) {
    Vector x = from.x;
    add_scaled(x, length, direction);
    Trial trial{length, 0, 0, Vector(x.size())};
    trial.value = objective(x, trial.gradient);
    trial.slope = dot(trial.gradient, direction);

    // A step that rounding swallows is too short, not too long.
    if (!high && trial.value == low.value && trial.slope <= sufficient_flattening * first_slope) {
      length *= growth;
      continue;
    }
    const bool lower = trial.value <= from.value + sufficient_decrease * length * first_slope &&
                       trial.value < low.value && std::isfinite(trial.value + trial.slope);
    if (lower && std::abs(trial.slope) <= -sufficient_flattening * first_slope) return trial;
    if (lower) {
      if (trial.slope * (trial.length - low.length) >= 0) high = std::move(low);
      low = std::move(trial);
    } else {
      high = std::move(trial);
    }
    length = high ? between(low, *high) : growth * length;
  }
  return low;
}

/// The estimated inverse Hessian times the negative gradient.
Vector descent_direction(const Lbfgs& state) {
  const auto& corrections = state.corrections;
  Vector direction(state.x.size());
  add_scaled(direction, -1, state.gradient);
  if (corrections.empty()) return direction;

  Vector curvature(corrections.size());
  Vector share(corrections.size());
  for (size_t i = corrections.size(); i-- > 0;) {
    curvature[i] = dot(corrections[i].move, corrections[i].change);
    share[i] = dot(corrections[i].move, direction) / curvature[i];
    add_scaled(direction, -share[i], corrections[i].change);
  }
  const double scale = curvature.back() / dot(corrections.back().change, corrections.back().change);
  for (double& element : direction) element *= scale;
  for (size_t i = 0; i < corrections.size(); ++i) {
    add_scaled(direction, share[i] - dot(corrections[i].change, direction) / curvature[i], corrections[i].move);
  }
  return direction;
}

}  // namespace

Lbfgs::Lbfgs(const Objective& objective, Vector start) : x(std::move(start)), gradient(x.size()) {
  value = objective(x, gradient);
}

bool Lbfgs::iterate(const Objective& objective) {
  const Vector direction = descent_direction(*this);
  // With no curvature known, a move of length 1 is the guess that does not depend on the units of the value.
  const double first_length = corrections.empty() ? 1 / norm(gradient) : 1;
  Trial found = search_line(objective, *this, direction, first_length);
  if (found.length == 0) {
    if (corrections.empty()) return false;
    corrections.clear();  // they misled, so try straight downhill
    return iterate(objective);
  }

  Correction correction{Vector(x.size()), found.gradient};
  add_scaled(correction.move, found.length, direction);
  add_scaled(correction.change, -1, gradient);
  if (dot(correction.move, correction.change) > 0) corrections.push_back(std::move(correction));
  if (corrections.size() > memory_length(x.size())) corrections.pop_front();

  add_scaled(x, found.length, direction);
  value = found.value;
  gradient = std::move(found.gradient);
  return true;
}

int64_t Lbfgs::bytes(int64_t parameters, int64_t iterations) {
  const int64_t remembered = std::min(iterations, static_cast<int64_t>(memory_length(parameters)));
  return (2 * remembered + working_vectors) * parameters * int64_t{sizeof(double)};
}

}  // namespace nnc::train
