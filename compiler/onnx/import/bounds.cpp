#include "compiler/onnx/import/bounds.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstdint>

#include "ir/diagnostic.h"

namespace nnc::onnx {
namespace {

/// So that a later factor of 0 gives no NaN.
double finite(double value) { return std::min(value, DBL_MAX); }

}  // namespace

Magnitude combined(const Magnitude& a, const Magnitude& b, const Combine& combine) {
  const double smallest = combine(a.for_smallest, b.for_smallest);
  if (!std::isfinite(smallest)) return at_most(INFINITY);
  const double any = finite(combine(a.for_any, b.for_any));
  Bounds* bounds = a.bounds != nullptr ? a.bounds : b.bounds;
  if (bounds == nullptr || smallest == any) return at_most(any);
  bounds->steps_.push_back({a, b, combine});
  return {smallest, any, bounds, bounds->steps_.size() - 1};
}

Magnitude Bounds::input(const std::string& name, double range, bool is_mask) {
  const size_t step = steps_.size();
  steps_.push_back({.a = at_most(range)});
  names_[step] = name;
  if (is_mask) masks_.insert(step);
  return {1, range, this, step};
}

void Bounds::require_fit(const Magnitude& m) {
  if (m.for_any <= INT32_MAX) return;
  if (m.for_smallest > INT32_MAX) fail("its 64-bit integers may not fit in 32 bits; a Clip before it would bound them");
  m.bounds->steps_[m.step].must_fit = true;
}

std::set<size_t> Bounds::culprits(const Limits& limits) const {
  std::vector<double> sizes;
  std::vector<bool> is_blamed;
  const auto size = [&](const Magnitude& m) { return m.bounds != nullptr ? sizes[m.step] : m.for_any; };
  for (const Step& step : steps_) {
    sizes.push_back(step.combine ? finite(step.combine(size(step.a), size(step.b)))
                                 : std::min(size(step.a), limits.at(sizes.size())));
    is_blamed.push_back(step.must_fit && sizes.back() > INT32_MAX);
  }
  std::set<size_t> inputs;
  for (size_t i = steps_.size(); i-- > 0;) {
    if (!is_blamed[i]) continue;
    if (!steps_[i].combine) inputs.insert(i);
    for (const Magnitude& operand : {steps_[i].a, steps_[i].b}) {
      if (operand.bounds != nullptr) is_blamed[operand.step] = true;
    }
  }
  return inputs;
}

void Bounds::raise(std::set<size_t> inputs, Limits& limits) const {
  const auto culprits_at = [&](double limit) {
    for (const size_t input : inputs) limits[input] = limit;
    return culprits(limits);
  };
  for (std::set<size_t> blamed; !(blamed = culprits_at(INFINITY)).empty();) {
    double safe = 1;
    for (double unsafe = 0x1p31; unsafe - safe > 1;) {
      const double middle = std::floor((safe + unsafe) / 2);
      std::set<size_t> found = culprits_at(middle);
      (found.empty() ? safe : unsafe) = middle;
      if (!found.empty()) blamed = std::move(found);
    }
    for (const size_t input : blamed) {
      if (inputs.erase(input) > 0) limits[input] = safe;
    }
  }
}

std::map<std::string, double> Bounds::limits() const {
  Limits limits;
  std::set<size_t> others;
  for (const auto& [input, name] : names_) {
    limits[input] = 1;
    if (!masks_.contains(input)) others.insert(input);
  }
  raise(others, limits);
  raise(masks_, limits);
  std::map<std::string, double> named;
  for (const auto& [input, limit] : limits) {
    if (limit < steps_[input].a.for_any) named[names_.at(input)] = limit;
  }
  return named;
}

}  // namespace nnc::onnx
