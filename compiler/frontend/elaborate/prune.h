// Drops what a model declares or computes but never uses.
#pragma once

#include <map>
#include <vector>

#include "ir/model.h"

namespace nnc::frontend {

/// Values that a variable needs besides its operands, such as its initial value.
using Needs = std::multimap<ValueId, ValueId>;

/// For each node from `first` on, whether these values use it.
std::vector<bool> reached(const Graph& graph, std::vector<ValueId> values, const Needs& needs, size_t first = 0);

/// `model`, whose values are in `graph`, with a graph of its own that holds only what it needs.
/// A variable stays if either it or `other_mode` reaches it.
Model pruned(const Graph& graph, Model model, Model other_mode);

}  // namespace nnc::frontend
