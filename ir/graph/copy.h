// Copies parts of one graph into another.
#pragma once

#include <memory>
#include <memory_resource>
#include <unordered_map>
#include <vector>

#include "ir/graph/graph.h"

namespace nnc {

/// An alias is a `Reshape` that changes nothing, and only gives `grad` a new variable. A copy has none.
/// This is the value behind any of them.
ValueId unaliased(const Graph& graph, ValueId value);

class Copier {
 public:
  Copier(const Graph& from, Graph& to) : from_(from), to_(to) {}

  /// From now on `copy` stands for `original`, whose operands are then not needed.
  void bind(ValueId original, ValueId copy) { copies_[original] = copy; }

  /// Copies what the values need and is not there yet, in its original order.
  std::vector<ValueId> operator()(const std::vector<ValueId>& values);
  ValueId operator()(ValueId value) { return (*this)(std::vector{value})[0]; }

 private:
  const Graph& from_;
  Graph& to_;
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::unordered_map<ValueId, ValueId> copies_{&memory_};  // sparse: a small part may be cut from a large graph
};

/// The graph of a body, which computes `outputs` from `arguments`. These may be any values of the graph.
std::shared_ptr<const Graph> cut(const Graph& graph, const std::vector<ValueId>& arguments,
                                 const std::vector<ValueId>& outputs);

}  // namespace nnc
