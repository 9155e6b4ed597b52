// Value numbering: a node that a graph already has is not added again.
#pragma once

#include <memory_resource>
#include <unordered_map>
#include <vector>

#include "ir/graph/graph.h"

namespace nnc::transforms {

class Numbering {
 public:
  explicit Numbering(Graph& graph) : graph_(graph) {}

  ValueId add(Op op, std::vector<ValueId> operands, const Origin& origin);

 private:
  Graph& graph_;
  std::pmr::monotonic_buffer_resource memory_;  // keeps the entries together, away from the nodes
  std::pmr::unordered_multimap<size_t, ValueId> by_hash_{&memory_};
};

/// Gives a value the name of one that it stands for, unless it has its own.
void inherit_name(Graph& graph, ValueId value, const Origin& origin);

}  // namespace nnc::transforms
