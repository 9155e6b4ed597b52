// Imported operators on integers, and those that index by them.
#include <cmath>

#include <gmock/gmock.h>

#include "models.h"

namespace nnc::testing {
namespace {

using proto::Element;
using ::testing::DoubleEq;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Pair;

const std::vector<proto::Port> rows_and_places{input("x", {batch, {3}}), input("i", {batch, {2}}, Element::Int64),
                                               input("u", {batch, {2}})};

/// For two examples of those inputs.
std::vector<double> result_with(std::vector<proto::Array> constants, std::vector<proto::Node> nodes) {
  const onnx::Imported imported =
      onnx::import_model(model_of(rows_and_places, std::move(constants), std::move(nodes), 18));
  return run_imported(imported, {{{2, 3}, {1, 2, 3, 4, 5, 6}}, {{2, 2}, {-1, 0, 1, 1}}, {{2, 2}, {10, -20, 40, 30}}})[0]
      .values;
}

TEST(ImportedIndexing, GathersElements) {
  EXPECT_THAT(result_with({}, {{"GatherElements", {"x", "i"}, {"y"}, {{"axis", 1}}}}), ElementsAre(3, 1, 5, 5));
  EXPECT_THAT(result_with({shaped(floats("t", {1, 2, 3, 4}), {2, 2})}, {{"GatherElements", {"t", "i"}, {"y"}}}),
              ElementsAre(3, 2, 3, 4));
  EXPECT_THAT(refusal(model_of(rows_and_places, {}, {{"GatherElements", {"x", "i"}, {"y"}}})), HasSubstr("--no-batch"));
}

TEST(ImportedIndexing, ScattersElementsOfWhichTheLastCounts) {
  const auto scattered = [](const char* reduction) {
    return result_with({}, {{"ScatterElements", {"x", "i", "u"}, {"y"}, {{"axis", 1}, {"reduction", reduction}}}});
  };
  EXPECT_THAT(scattered("none"), ElementsAre(-20, 2, 10, 4, 30, 6));
  EXPECT_THAT(scattered("add"), ElementsAre(-19, 2, 13, 4, 75, 6));
  EXPECT_THAT(scattered("max"), ElementsAre(1, 2, 10, 4, 40, 6));
  EXPECT_THAT(scattered("min"), ElementsAre(-20, 2, 3, 4, 5, 6));
}

TEST(ImportedIndexing, TakesCoordinatesThatNumberTheExamples) {
  const auto with = [](const std::string& first, proto::Node last) {
    return result_with(
        {shaped(list("zero", {0}), {}), shaped(list("one", {1}), {}), list("second", {1}), list("third", {2})},
        {{"Shape", {"i"}, {"shape"}},
         {"Gather", {"shape", "zero"}, {"n"}},
         {"Range", {"zero", "n", "one"}, {"numbers"}},
         {"Sub", {"zero", "numbers"}, {"others"}},
         {"Unsqueeze", {first, "second"}, {"column"}},
         {"Expand", {"column", "shape"}, {"rows"}},
         {"Unsqueeze", {"rows", "third"}, {"1"}},
         {"Unsqueeze", {"i", "third"}, {"2"}},
         {"Concat", {"1", "2"}, {"places"}, {{"axis", -1}}},
         std::move(last)});
  };
  EXPECT_THAT(with("numbers", {"ScatterND", {"x", "places", "u"}, {"y"}}), ElementsAre(-20, 2, 10, 4, 30, 6));
  EXPECT_THAT(with("numbers", {"GatherND", {"x", "places"}, {"y"}}), ElementsAre(3, 1, 5, 5));
  EXPECT_THROW(with("others", {"GatherND", {"x", "places"}, {"y"}}), Error);
}

TEST(ImportedIndexing, AssignsWholeRows) {
  const proto::Model model =
      model_of({input("x", {{3}, {2}}), input("u", {{2}, {2}})}, {shaped(list("rows", {2, 0}), {2, 1})},
               {{"ScatterND", {"x", "rows", "u"}, {"y"}}});
  EXPECT_THAT(run_imported(onnx::import_model(model, {.batched = false}),
                           {{{3, 2}, {1, 2, 3, 4, 5, 6}}, {{2, 2}, {7, 8, 9, 0}}})[0]
                  .values,
              ElementsAre(9, 0, 3, 4, 7, 8));
}

TEST(ImportedIndexing, TopKGivesValuesAndPlaces) {
  const std::vector<Tensor> top = run_imported(
      onnx::import_model(model_of({input("x", {batch, {4}})}, {list("k", {3})}, {{"TopK", {"x", "k"}, {"y", "i"}}})),
      {{{1, 4}, {5, 7, 1, 5}}});
  EXPECT_THAT(top[0].values, ElementsAre(7, 5, 5));
  EXPECT_THAT(top[1].values, ElementsAre(1, 0, 3));
}

TEST(ImportedArithmetic, AtanIsRightForSmallAndLargeValues) {
  EXPECT_THAT(result_of({3}, {1e-9, -0.5, 1e6}, {}, {{"Atan", {"x"}, {"y"}}}),
              ElementsAre(DoubleEq(std::atan(1e-9)), DoubleEq(std::atan(-0.5)), DoubleEq(std::atan(1e6))));
}

TEST(ImportedArithmetic, QuantisesWithRoundingAndSaturation) {
  const std::vector<proto::Array> settings{floats("scale", {0.5, 0.5, 0.25, 2}),
                                           floats("one", {1}),
                                           floats("steps", {1, 2}),
                                           {"zero", Element::Int8, {4}, onnx::share({0, 0, 100, -3})},
                                           {"w", Element::UInt8, {4, 2}, onnx::share({1, 0, 1, 0, 0, 3, 0, 200})}};
  EXPECT_THAT(result_of({4}, {0.25, 0.75, 50, -2.9}, settings,
                        {{"QuantizeLinear", {"x", "scale", "zero"}, {"q"}},
                         {"DequantizeLinear", {"q", "scale", "zero"}, {"rounded"}},
                         {"DequantizeLinear", {"w", "steps"}, {"weights"}},
                         {"MatMul", {"rounded", "weights"}, {"y"}}}),
              ElementsAre(0 + 1, 6.75 * 6 - 2 * 400));
}

TEST(ImportedArithmetic, BoundsTheInputsOfWideIntegers) {
  const auto model = [](Element element, std::vector<proto::Node> nodes) {
    return model_of({input("ids", {batch, {4}}, element), input("other", {batch, {4}}, element)},
                    {{"prime", element, {}, onnx::share({1000003})}, list("n", {1000}), list("axes", {1})},
                    std::move(nodes));
  };
  const auto limits = [&](Element element, std::vector<proto::Node> nodes) {
    return onnx::import_model(model(element, std::move(nodes))).limits;
  };
  const proto::Node spread{"Mul", {"ids", "prime"}, {"1"}};
  EXPECT_THAT(limits(Element::Int64, {spread, {"Mod", {"1", "n"}, {"y"}}}), ElementsAre(Pair("ids", 2147)));
  EXPECT_THAT(limits(Element::Int64, {spread, {"ReduceSum", {"1", "axes"}, {"y"}}}), ElementsAre(Pair("ids", 536)));
  EXPECT_THAT(limits(Element::Float, {spread, {"Cast", {"1"}, {"y"}, {{"to", 7}}}}), ElementsAre(Pair("ids", 2147)));
  EXPECT_THAT(limits(Element::Int64, {{"Mul", {"ids", "other"}, {"y"}}}),
              ElementsAre(Pair("ids", 46340), Pair("other", 46340)));
  EXPECT_THAT(limits(Element::Int64, {{"Mod", {"ids", "n"}, {"1"}}, {"Mul", {"1", "prime"}, {"y"}}}), ElementsAre());
  EXPECT_THAT(limits(Element::Int64, {{"Add", {"ids", "n"}, {"y"}}}), ElementsAre(Pair("ids", INT32_MAX - 1000)));
  EXPECT_THAT(limits(Element::Int64, {spread, {"Add", {"other", "n"}, {"2"}}, {"Max", {"1", "2"}, {"y"}}}),
              ElementsAre(Pair("ids", 2147), Pair("other", INT32_MAX - 1000)));
  EXPECT_THAT(limits(Element::Int32, {spread}), ElementsAre());
  EXPECT_THAT(refusal(model(Element::Int64, {spread, {"Mul", {"1", "prime"}, {"y"}}})), HasSubstr("32 bits"));
}

TEST(ImportedArithmetic, GivesAMaskOnlyTheRoomThatIsLeft) {
  const proto::Model model =
      model_of({input("attention_mask", {batch}, Element::Int64), input("ids", {batch}, Element::Int64)}, {},
               {{"Mul", {"ids", "attention_mask"}, {"y"}}});
  EXPECT_THAT(onnx::import_model(model).limits, ElementsAre(Pair("attention_mask", 1), Pair("ids", INT32_MAX)));
}

}  // namespace
}  // namespace nnc::testing
