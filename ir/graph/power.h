// Powers that cheaper primitives compute.
#pragma once

#include <optional>

#include "ir/graph/value.h"

namespace nnc {

/// By squaring. The exponent is at least 1.
template <class T, class Multiply>
T whole_power(const T& x, int64_t exponent, const Multiply& multiply) {
  if (exponent == 1) return x;
  const T half = whole_power(x, exponent / 2, multiply);
  const T square = multiply(half, half);
  return exponent % 2 == 0 ? square : multiply(square, x);
}

/// A power of floats as a few products, a square root or a reciprocal, if it is one.
std::optional<Value> cheap_power(Value x, double exponent);

}  // namespace nnc
