// The rules for a whole graph. `Graph::add` has already checked each node against its operands.
#pragma once

#include "ir/graph/graph.h"

namespace nnc {

/// Throws `Error` unless the graph could be run: names are unique, and each update suits its variable.
void verify(const Graph& graph);

}  // namespace nnc
