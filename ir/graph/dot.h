// A graph as a Graphviz drawing for people: grouped by layer, coloured by part, with views and constants folded away.
#pragma once

#include <string>

#include "ir/graph/graph.h"

namespace nnc {

std::string to_dot(const Graph& graph);

}  // namespace nnc
