// What the Graphviz drawings of all levels share.
#pragma once

#include <string>
#include <vector>

#include "ir/graph/graph.h"

namespace nnc::drawing {

struct Colours {
  std::string_view line;
  std::string_view fill;
};

const Colours& colours(Part part);

/// One quoted label, in which every character stands for itself.
std::string label(const std::vector<std::string>& lines);

}  // namespace nnc::drawing
