#include "tests/support/difference.h"

#include <algorithm>
#include <cmath>

namespace nnc::testing {
namespace {

double largest_in(const std::vector<Tensor>& tensors) {
  double largest = 0;
  for (const Tensor& tensor : tensors)
    for (const double value : tensor.values) largest = std::max(largest, std::isfinite(value) ? std::abs(value) : 0);
  return largest;
}

std::string difference(const Tensor& expected, const Tensor& actual, double allowed) {
  if (expected.shape != actual.shape || expected.values.size() != actual.values.size()) {
    return fmt::format("has shape {}, not {}", to_string(actual.shape), to_string(expected.shape));
  }
  for (size_t i = 0; i < expected.values.size(); ++i) {
    const double a = expected.values[i];
    const double b = actual.values[i];
    if (a == b || (std::isnan(a) && std::isnan(b)) || std::abs(a - b) <= allowed) continue;
    return fmt::format("has {}, not {}, at element {}", b, a, i);
  }
  return "";
}

}  // namespace

std::string difference(const Batch& expected, const Batch& actual, double tolerance, double noise) {
  for (const auto& [name, wanted] : expected) {
    if (!actual.contains(name)) return fmt::format("`{}` is missing", name);
    const std::vector<Tensor>& found = actual.at(name);
    const double allowed = std::max(tolerance * largest_in(wanted), noise);
    for (size_t e = 0; e < std::max(wanted.size(), found.size()); ++e) {
      const std::string fault =
          difference(wanted.at(wanted.size() == 1 ? 0 : e), found.at(found.size() == 1 ? 0 : e), allowed);
      if (!fault.empty()) return fmt::format("`{}` of example {} {}", name, e, fault);
    }
  }
  return "";
}

}  // namespace nnc::testing
