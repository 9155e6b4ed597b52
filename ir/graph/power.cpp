#include "ir/graph/power.h"

#include <cmath>

namespace nnc {

std::optional<Value> cheap_power(Value x, double exponent) {
  constexpr double largest_whole = 8;  // more products would lose digits
  if (exponent == 0.5) return math::sqrt(x);
  if (exponent == -0.5 || exponent == -1 || exponent == -2) return 1 / *cheap_power(x, -exponent);
  if (exponent < 1 || exponent > largest_whole || exponent != std::floor(exponent)) return std::nullopt;
  return whole_power(x, static_cast<int64_t>(exponent), [](Value a, Value b) { return a * b; });
}

}  // namespace nnc
