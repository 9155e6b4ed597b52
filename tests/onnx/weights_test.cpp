// Which constants of an import are trained, and what they are saved as.
#include <gmock/gmock.h>

#include "models.h"

namespace nnc::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::UnorderedElementsAre;

onnx::Imported imported(std::vector<proto::Array> weights, std::vector<proto::Node> nodes) {
  return onnx::import_model(model_of({input("x", {batch, {2}})}, std::move(weights), std::move(nodes)));
}

TEST(ImportedWeights, LeaveOutMasks) {
  const std::vector weights{weight("w", {2, 2}), shaped(floats("mask", {1, 0, 1, 1}), {2, 2}),
                            floats("veil", {0, -1e4})};
  EXPECT_THAT(
      parameters_of(imported(
          weights, {{"MatMul", {"x", "w"}, {"1"}}, {"Add", {"1", "veil"}, {"2"}}, {"MatMul", {"2", "mask"}, {"y"}}})),
      ElementsAre("fc1.weight"));

  // The product is left to the model, so whatever the weight becomes, the mask still holds.
  onnx::Imported masked = imported(weights, {{"Mul", {"w", "mask"}, {"1"}}, {"MatMul", {"x", "1"}, {"y"}}});
  masked.weights.at("w").values = onnx::share({1, 2, 3, 4});
  EXPECT_THAT(run_imported(masked, {{{1, 2}, {1, 0}}})[0].values, ElementsAre(1, 0));
}

TEST(ImportedWeights, LeaveOutWhatStandardisesTheInput) {
  const std::vector weights{weight("shift", {2}), weight("scale", {1, 2}), weight("w", {2, 2}), weight("gain", {2})};
  for (const auto& [first, second] : {std::pair{"Sub", "Div"}, {"Add", "Mul"}}) {
    EXPECT_THAT(parameters_of(imported(weights, {{first, {"x", "shift"}, {"1"}},
                                                 {second, {"1", "scale"}, {"2"}},
                                                 {"MatMul", {"2", "w"}, {"3"}},
                                                 {"Mul", {"3", "gain"}, {"4"}},
                                                 {"Mul", {"4", "scale"}, {"y"}}})),
                UnorderedElementsAre("fc1.weight", "gain"));
  }
}

TEST(ImportedWeights, IncludeAnEmbeddingOfPositions) {
  const onnx::Imported model =
      onnx::import_model(model_of({input("x", {batch, {3}, {4}})}, {weight("places", {1, 3, 4}), weight("w", {4, 2})},
                                  {{"Add", {"x", "places"}, {"1"}}, {"MatMul", {"1", "w"}, {"y"}}}));
  EXPECT_THAT(parameters_of(model), UnorderedElementsAre("places", "fc1.weight"));
  EXPECT_THAT(model.fixed, ElementsAre());
}

TEST(ImportedWeights, StayTiedToTheirTransposes) {
  const std::vector weights{shaped(floats("embed.weight", {1, 2, 3, 4, 5, 6}), {2, 3}),
                            shaped(floats("copy", {1, 4, 2, 5, 3, 6}), {3, 2})};
  for (const char* back : {"turned", "copy"}) {
    const onnx::Imported tied = imported(weights, {{"MatMul", {"x", "embed.weight"}, {"1"}},
                                                   {"Transpose", {"embed.weight"}, {"turned"}},
                                                   {"MatMul", {"1", back}, {"y"}}});
    EXPECT_THAT(parameters_of(tied), ElementsAre("embed.weight"));
    EXPECT_EQ(*tied.weights.at("embed.weight").values, *weights[0].values);
    EXPECT_THAT(run_imported(tied, {{{1, 2}, {1, 0}}})[0].values, ElementsAre(14, 32));
  }
}

TEST(ImportedWeights, KeepDottedNames) {
  const std::vector<std::string> names{
      "body.0.weight", "body.2.weight", "blocks.0.norm.fc.weight", "blocks.1.norm.fc.weight", "grid.1.0.weight",
      "linear.weight", "a.b.weight"};
  std::vector<proto::Array> weights;
  std::vector<proto::Node> nodes;
  std::string last = "x";
  for (const std::string& name : names) {
    weights.push_back({name, proto::Element::Float, {2, 2}, onnx::share(noise({2, 2}, nodes.size()).values)});
    nodes.push_back({"Gemm", {last, name}, {std::to_string(nodes.size())}, {{"transB", 1}}});
    last = nodes.back().outputs[0];
  }
  EXPECT_THAT(parameters_of(imported(weights, nodes)), ::testing::UnorderedElementsAreArray(names));
}

TEST(ImportedWeights, TakeOtherNamesWhereTheirOwnWouldHideOne) {
  const std::vector weights{weight("relu.weight", {2, 2}), weight("x.0.weight", {2, 2}),
                            weight("onnx::MatMul_7", {2, 2})};
  EXPECT_THAT(parameters_of(imported(weights, {{"MatMul", {"x", "relu.weight"}, {"1"}},
                                               {"Relu", {"1"}, {"2"}},
                                               {"MatMul", {"2", "x.0.weight"}, {"3"}},
                                               {"MatMul", {"3", "onnx::MatMul_7"}, {"y"}, {}, "/head/head.1/MatMul"}})),
              UnorderedElementsAre("relu_1.weight", "x_0.weight", "head.1.weight"));
}

TEST(ImportedWeights, KeepTheLayoutOfATransposedConvolution) {
  const std::vector weights{weight("up.weight", {2, 3, 2}), weight("up.bias", {3})};
  const onnx::Imported up = onnx::import_model(
      model_of({input("x", {batch, {2}, {4}})}, weights, {{"ConvTranspose", {"x", "up.weight", "up.bias"}, {"y"}}}));
  for (const proto::Array& array : weights) {
    EXPECT_EQ(up.weights.at(array.name).shape, array.shape);
    EXPECT_EQ(*up.weights.at(array.name).values, *array.values);
  }
}

}  // namespace
}  // namespace nnc::testing
