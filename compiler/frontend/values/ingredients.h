// Which kinds of input each value is computed from. Each node is looked at once, so asking about every value is linear.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/graph/graph.h"

namespace nnc::frontend {

/// A scan counts as a whole: each of its results has the ingredients of all its operands.
class Ingredients {
 public:
  /// As bits.
  enum Kind : uint8_t {
    Input = 1,  // a field that is not a target
    Target = 2,
    Variable = 4,  // a parameter or a state
    Statistic = 8,
    Seed = 16,
    Step = 32,  // the other counters, and an example's weight and position
    Argument = 64,
    BatchSum = 128,
    Anything = 255,
  };

  explicit Ingredients(const Graph& graph) : graph_(graph) {}

  /// Tells a target or a statistic from others of its role, before anything uses it.
  void declare(ValueId input, Kind kind);

  bool has(ValueId value, int kinds);

  /// An input of one of these kinds that the value is computed from, or null.
  const op::Input* find(ValueId value, int kinds);

 private:
  uint8_t& kinds_of(ValueId value);

  const Graph& graph_;
  std::vector<uint8_t> kinds_;
};

}  // namespace nnc::frontend
