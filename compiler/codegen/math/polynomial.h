// The coefficients of the vector math are fitted when they are needed, so no table has to be trusted.
#pragma once

#include <functional>
#include <vector>

namespace nnc::codegen {

/// The polynomial that meets `function` at the Chebyshev nodes of an interval, constant term first.
/// It is within a small factor of the best of its degree.
std::vector<double> fit_polynomial(const std::function<long double(long double)>& function, long double low,
                                   long double high, int degree);

}  // namespace nnc::codegen
