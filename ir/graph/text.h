// The text form of the graph IR. Printing, parsing and printing again gives the same text.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "ir/graph/graph.h"

namespace nnc {

inline constexpr std::array<std::string_view, 3> part_names{"forward", "backward", "update"};

/// Whether a byte may stand in a word, or in the label after `%`.
constexpr bool is_word_byte(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' || c == '.';
}

/// What follows a primitive's operands, such as ` axis=0 start=2 size=3`.
std::string attributes_text(Op op);

/// For each node, the name to show people, if any. Of the nodes that compute one `let`, only the last has its name.
std::vector<std::string> shown_names(const Graph& graph);

std::string to_text(const Graph& graph);

/// Throws `Error` at the first fault. The graph is verified, and its spans point into `source`.
Graph parse_graph(const std::shared_ptr<const Source>& source);

}  // namespace nnc
