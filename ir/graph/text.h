// The text form of the graph IR. Printing, parsing and printing again gives the same text.
#pragma once

#include <memory>
#include <string>

#include "ir/graph/graph.h"

namespace nnc {

std::string to_text(const Graph& graph);

/// Throws `Error` at the first fault. The graph is verified, and its spans point into `source`.
Graph parse_graph(const std::shared_ptr<const Source>& source);

}  // namespace nnc
