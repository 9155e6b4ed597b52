// What the compiler tells a profiler.
#pragma once

#include <string>

#include "ir/graph/graph.h"

namespace nnc {

struct KernelSummary {
  std::string description;
  Origin origin;
  double flops = 0;  // of its product, if it is one, in a whole run
};

struct PassTime {
  std::string name;
  double seconds = 0;
};

}  // namespace nnc
