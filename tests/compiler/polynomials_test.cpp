// Each table of coefficients against the function that it stands for.
#include "compiler/codegen/math/polynomials.h"

#include <cmath>
#include <numbers>
#include <span>

#include <gtest/gtest.h>

namespace nnc::codegen::polynomials {
namespace {

using Real = long double;

/// The largest relative miss at the Chebyshev nodes of an interval.
double largest_miss(std::span<const double> coefficients, Real (*function)(Real), Real low, Real high) {
  Real largest = 0;
  for (size_t node = 0; node < coefficients.size(); ++node) {
    const Real angle = std::numbers::pi_v<Real> * (node + 0.5L) / coefficients.size();
    const Real x = (low + high) / 2 - (high - low) / 2 * std::cos(angle);
    Real sum = 0;
    for (size_t term = coefficients.size(); term-- > 0;) sum = sum * x + coefficients[term];
    largest = std::max(largest, std::abs(sum / function(x) - 1));
  }
  return static_cast<double>(largest);
}

TEST(Polynomials, MeetTheirFunctionsAtTheChebyshevNodes) {
  constexpr Real ln2 = std::numbers::ln2_v<Real>;
  constexpr Real pi = std::numbers::pi_v<Real>;
  const auto exp = [](Real r) { return std::abs(r) < 1e-9L ? 0.5L : (std::expm1(r) - r) / (r * r); };
  const auto sin = [](Real z) { return (std::sin(std::sqrt(z)) / std::sqrt(z) - 1) / z; };
  const auto log = [](Real z) { return (2 * std::atanh(std::sqrt(z)) / std::sqrt(z) - 2) / z; };
  const auto erf = [](Real a) { return std::log(std::erfc(a)) / a; };
  constexpr double rounding = 2e-15;
  EXPECT_LT(largest_miss(exp_f32, exp, -ln2 / 2, ln2 / 2), rounding);
  EXPECT_LT(largest_miss(exp_f64, exp, -ln2 / 2, ln2 / 2), rounding);
  EXPECT_LT(largest_miss(sin_f32, sin, 0, pi * pi / 4), rounding);
  EXPECT_LT(largest_miss(sin_f64, sin, 0, pi * pi / 4), rounding);
  EXPECT_LT(largest_miss(log_f32, log, 0, 0.0295L), rounding);
  EXPECT_LT(largest_miss(log_f64, log, 0, 0.0295L), rounding);
  EXPECT_LT(largest_miss(erf_f32, erf, 0, 4.2L), rounding);
}

}  // namespace
}  // namespace nnc::codegen::polynomials
