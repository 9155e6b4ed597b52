#include "tools/train/problem/moments.h"

#include <algorithm>
#include <cfloat>

namespace nnc::train {
namespace {

/// A few operations that should give a constant give values within this many epsilons of each other.
constexpr double epsilons_of_rounding = 4;

}  // namespace

void Moments::Element::add(double value, double its_weight) {
  if (weight == 0) origin = value;
  const double difference = value - origin;
  weight += its_weight;
  sum += its_weight * difference;
  squares += its_weight * difference * difference;
  least = std::min(least, value);
  most = std::max(most, value);
  all_floats = all_floats && std::abs(value) <= FLT_MAX && static_cast<float>(value) == value;
}

double Moments::Element::mean() const { return weight == 0 ? 0 : origin + sum / weight; }

double Moments::Element::deviation() const {
  if (weight == 0) return 1;
  const double shift = sum / weight;
  const double variance = squares / weight - shift * shift;
  const double rounding = epsilons_of_rounding * (all_floats ? FLT_EPSILON : DBL_EPSILON) * std::abs(origin);
  const bool is_constant = variance <= 0 || (std::isfinite(variance) && most - least <= rounding);
  return is_constant ? 1 : std::sqrt(variance);
}

void Moments::add(std::span<const double> examples) {
  const size_t size = elements_.size();
  for (; !examples.empty(); examples = examples.subspan(weighted_ ? 2 * size : size)) {
    for (size_t i = 0; i < size; ++i) {
      const double weight = weighted_ ? examples[size + i] : 1;
      if (have_gaps_ && std::isnan(examples[i])) continue;
      if (!std::isfinite(weight) || weight < 0) fail("a weight is finite and at least 0, but one here is {}", weight);
      if (weight > 0) elements_[i].add(examples[i], weight);
    }
  }
}

Vector Moments::measure(Statistic::Kind kind) const {
  if (std::ranges::all_of(elements_, [](const Element& element) { return element.weight == 0; })) {
    fail("in the training data this value is always missing or has the weight 0, so there is nothing to measure");
  }
  Vector values;
  for (const Element& element : elements_) {
    values.push_back(kind == Statistic::Kind::Mean ? element.mean() : element.deviation());
  }
  return values;
}

}  // namespace nnc::train
