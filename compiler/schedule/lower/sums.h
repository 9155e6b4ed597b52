// Sums are linear. This pass finds out where that helps, and later ones only follow the chains that it makes.
#pragma once

#include <set>

#include "ir/graph/graph.h"

namespace nnc::schedule {

struct RegroupedSums {
  Graph graph;

  /// Additions of an earlier part of a total and its next part, a `BatchSum`. Nothing else uses either part.
  std::set<ValueId> continued;
  std::set<ValueId> next_parts;

  /// The sums over the batch that are no part of another.
  std::set<ValueId> totals;
};

/// A sum of an addition that holds products becomes a sum of each, so that no product is stored before it is summed.
/// Then sums over the batch that are only added up, as a shared weight's gradients are, form one chain.
RegroupedSums regroup_sums(const Graph& graph);

}  // namespace nnc::schedule
