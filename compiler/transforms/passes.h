// The passes from graph to graph, by name, for `nnc opt`.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph/graph.h"

namespace nnc::transforms {

struct Pass {
  std::string_view name;
  std::string_view summary;
  Graph (*run)(const Graph&);
};

std::span<const Pass> passes();

/// Runs the passes in order, and verifies after each. Throws `Error` for an unknown name.
Graph run_passes(Graph graph, const std::vector<std::string>& names);

}  // namespace nnc::transforms
