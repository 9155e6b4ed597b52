// The speed that nothing can beat: multiply-adds on registers alone.
#pragma once

#include "ir/options.h"

namespace nnc {

/// FLOPs a second of one core, measured with the instructions that `options` compiles products to.
double peak_flops(const Options& options);

}  // namespace nnc
