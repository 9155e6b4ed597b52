// The programs of a small model, built by hand, against arithmetic done by hand.
#include "compiler/transforms/programs.h"

#include <cmath>

#include <gtest/gtest.h>

#include "ir/graph/value.h"
#include "tests/support/difference.h"

namespace nnc::transforms {
namespace {

using op::Role;
using testing::difference;

/// The loss is (w x + b - y)^2, under gradient descent at a rate of 0.1. `seen` is a state that nothing reads.
Model line_fit() {
  Model model;
  Builder builder{model.graph};
  const Value x = builder.input("x", Role::Data, {});
  const Value y = builder.input("y", Role::Data, {});
  const Value w = builder.input("w", Role::Variable, {});
  const Value b = builder.input("b", Role::Variable, {});
  const Value seen = builder.input("seen", Role::Variable, {});
  const Value guess = w * x + b;

  model.fields = {{"x", false, 0, x.id, builder.constant(3).id}, {"y", true, 0, y.id, (2 * x).id}};
  model.variables = {{"w", Variable::Kind::Parameter, w.id, builder.constant(5).id},
                     {"b", Variable::Kind::Parameter, b.id, (w + seen).id}};
  model.outputs = {{"guess", guess.id}};

  Stage stage{.loss = math::pow(guess - y, 2).id, .metrics = {{"over", (guess > y).id}}};
  for (const Value parameter : {w, b}) {
    const Value g = builder.input("g", Role::Argument, {});
    stage.trained.push_back({parameter.id, g.id});
    stage.updates.push_back({parameter.id, (parameter - 0.1 * g).id});
  }
  stage.updates.push_back({seen.id, batch_sum(x * builder.input("share", Role::Weight, {})).id});
  model.stages = {stage};
  return model;
}

Batch scalars(const std::map<std::string, std::vector<double>>& numbers) {
  Batch batch;
  for (const auto& [name, examples] : numbers) {
    for (const double number : examples) batch[name].push_back({{}, {number}});
  }
  return batch;
}

std::set<std::string> input_names(const Graph& graph) {
  std::set<std::string> names;
  for (const ValueId id : graph.inputs()) names.insert(std::get<op::Input>(graph[id].op).name);
  return names;
}

class Programs : public ::testing::Test {
 protected:
  /// The errors are 2 and -1. The third example is padding.
  void expect(const Graph& graph, const std::map<std::string, std::vector<double>>& expected) {
    const Batch inputs = scalars(
        {{"x", {1, -2, 1}}, {"y", {0, 0, 0}}, {":weight", {0.5, 0.5, 0}}, {"w", {1}}, {"b", {1}}, {"seen", {7}}});
    EXPECT_EQ(graph.outputs.size(), expected.size());
    EXPECT_EQ(difference(scalars(expected), evaluate(graph, inputs, 3), 1e-6), "");
  }

  Model model = line_fit();
  Stage& stage = model.stages[0];
};

TEST_F(Programs, AverageOverTheRealExamples) {
  expect(evaluation(model, stage), {{":loss", {2.5}}, {"metric:over", {0.5}}});
  expect(gradients(model, stage), {{":loss", {2.5}}, {"metric:over", {0.5}}, {"gradient:w", {4}}, {"gradient:b", {1}}});
}

TEST_F(Programs, UpdateEveryVariable) {
  const Graph step = training_step(model, stage);
  expect(step, {{":loss", {2.5}}, {"metric:over", {0.5}}, {"w", {0.6}}, {"b", {0.9}}, {"seen", {-0.5}}});
  EXPECT_EQ(input_names(step), (std::set<std::string>{":weight", "x", "y", "w", "b", "seen"}));
  EXPECT_EQ(step[step.outputs[2].value].origin.part, Part::Update);
}

TEST_F(Programs, ClipTheJointNorm) {
  stage.clip_norm = std::sqrt(17.0) / 2;
  expect(training_step(model, stage),
         {{":loss", {2.5}}, {"metric:over", {0.5}}, {"w", {0.8}}, {"b", {0.95}}, {"seen", {-0.5}}});
  stage.clip_norm = 100;
  expect(training_step(model, stage),
         {{":loss", {2.5}}, {"metric:over", {0.5}}, {"w", {0.6}}, {"b", {0.9}}, {"seen", {-0.5}}});
}

TEST_F(Programs, LetDrawsStandForData) {
  expect(evaluation(model, stage, {"x", "y"}), {{":loss", {4}}, {"metric:over", {0}}});
}

TEST_F(Programs, PredictWithoutTargets) {
  const Graph graph = prediction(model, model.outputs);
  expect(graph, {{"value:guess", {2, -1, 2}}});
  EXPECT_EQ(input_names(graph), (std::set<std::string>{"x", "w", "b"}));
}

TEST_F(Programs, InitialiseFromEarlierVariables) {
  expect(initial_values(model, model.variables), {{"value:w", {5}}, {"value:b", {12}}});
}

}  // namespace
}  // namespace nnc::transforms
