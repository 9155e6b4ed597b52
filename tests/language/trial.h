// Runs small models that tests spell out.
#pragma once

#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "compiler/frontend/frontend.h"
#include "ir/graph/evaluate.h"

namespace nnc::testing {

using Numbers = std::vector<double>;

/// A way to run a graph, such as `evaluate`.
using Runner = Batch (*)(const Graph&, const Batch&, size_t);

/// A model with its variables at their initial values. Results hold each example's numbers in turn.
class Trial {
 public:
  explicit Trial(const std::string& text, Runner runner = evaluate, frontend::Mode mode = frontend::Mode::Training);

  /// Sets a variable, a counter, or a field for as many examples as `values` fills.
  Trial& set(const std::string& name, const Numbers& values);

  [[nodiscard]] Numbers variable(const std::string& name) const;
  [[nodiscard]] Numbers output(const std::string& name) const;
  [[nodiscard]] double loss() const;
  [[nodiscard]] Numbers gradient(const std::string& parameter) const;
  Trial& train(int steps);

  Model model;

 private:
  void initialise(const std::vector<Variable>& variables);
  [[nodiscard]] Numbers result(const Graph& graph, const std::string& name) const;

  Runner runner_;
  Batch inputs_;
  size_t examples_ = 1;
};

/// The value of an expression, after some statements.
Numbers value_of(const std::string& expression, const std::string& before = "");

/// Each number is within `tolerance` times 1 plus its size. NaN matches NaN, and an infinity itself.
::testing::AssertionResult near(const Numbers& actual, const Numbers& expected, double tolerance = 1e-10);

}  // namespace nnc::testing
