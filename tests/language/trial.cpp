#include "trial.h"

#include <algorithm>
#include <cmath>

#include "compiler/transforms/programs.h"

namespace nnc::testing {
namespace {

Numbers joined(const std::vector<Tensor>& tensors) {
  Numbers all;
  for (const Tensor& tensor : tensors) all.insert(all.end(), tensor.values.begin(), tensor.values.end());
  return all;
}

}  // namespace

Trial::Trial(const std::string& text, Runner runner, frontend::Mode mode)
    : model(frontend::elaborate(std::make_shared<Source>(Source{"model.nn", text}), {}, mode)), runner_(runner) {
  for (const char* counter : {"seed", "step", "steps", "epoch", "stage"}) set(counter, {1});
  initialise(model.variables);
  if (!model.stages.empty()) initialise(model.stages[0].optimizer_state);
}

void Trial::initialise(const std::vector<Variable>& variables) {
  const Batch values = evaluate(transforms::initial_values(model, variables), inputs_);
  for (const Variable& variable : variables)
    inputs_[variable.name] = values.at(transforms::value_result(variable.name));
}

Trial& Trial::set(const std::string& name, const Numbers& values) {
  Shape shape;
  for (const ValueId id : model.graph.inputs()) {
    if (std::get<op::Input>(model.graph[id].op).name == name) shape = model.graph[id].type.shape;
  }
  std::vector<Tensor>& tensors = inputs_[name] = {};
  for (auto at = values.begin(); at != values.end(); at += element_count(shape)) {
    tensors.push_back({shape, {at, at + element_count(shape)}});
  }
  if (std::ranges::count(model.fields, name, &Field::name) > 0) examples_ = tensors.size();
  return *this;
}

Numbers Trial::result(const Graph& graph, const std::string& name) const {
  return joined(runner_(graph, inputs_, examples_).at(name));
}

Numbers Trial::variable(const std::string& name) const { return joined(inputs_.at(name)); }

Numbers Trial::output(const std::string& name) const {
  return result(transforms::prediction(model, model.outputs), transforms::value_result(name));
}

double Trial::loss() const {
  return result(transforms::evaluation(model, model.stages[0]), transforms::loss_result)[0];
}

Numbers Trial::gradient(const std::string& parameter) const {
  return result(transforms::gradients(model, model.stages[0]), transforms::gradient_result(parameter));
}

Trial& Trial::train(int steps) {
  const Graph graph =
      transforms::training_step(model, transforms::with_batch(model.stages[0], static_cast<int64_t>(examples_)));
  for (int step = 1; step <= steps; ++step) {
    set("step", {static_cast<double>(step)});
    for (auto& [name, value] : runner_(graph, inputs_, examples_)) inputs_[name] = std::move(value);
  }
  return *this;
}

Numbers value_of(const std::string& expression, const std::string& before) {
  return Trial(before + "\noutput result = " + expression).output("result");
}

::testing::AssertionResult near(const Numbers& actual, const Numbers& expected, double tolerance) {
  const auto close = [&](double a, double b) {
    if (!std::isfinite(b)) return a == b || (std::isnan(a) && std::isnan(b));
    return std::abs(a - b) <= tolerance * (1 + std::abs(b));
  };
  if (std::ranges::equal(actual, expected, close)) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << ::testing::PrintToString(actual) << " is not "
                                       << ::testing::PrintToString(expected);
}

}  // namespace nnc::testing
