// Transcendental functions as inline vector code: within a few ulp, and right at their limits.
#pragma once

#include "compiler/codegen/math/floats.h"

namespace nnc::codegen {

Floats exp(Floats x);
Floats expm1(Floats x);
Floats sigmoid(Floats x);
Floats tanh(Floats x);
Floats log(Floats x);
Floats log1p(Floats x);
Floats erf(Floats x);
Floats sin(Floats x);
Floats cos(Floats x);
Floats pow(Floats x, Floats y);

/// Exact, with the sign of `y`.
Floats modulo(Floats x, Floats y);

}  // namespace nnc::codegen
