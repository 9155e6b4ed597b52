// What an import writes and what it refuses, on models that are built here.
#include <unistd.h>

#include <cmath>
#include <fstream>

#include <gmock/gmock.h>

#include "models.h"

namespace nnc::testing {
namespace {

using proto::Element;
using ::testing::AllOf;
using ::testing::DoubleEq;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

proto::Model classifier() {
  return model_of({input("x", {batch, {4}})},
                  {weight("dense/kernel:0", {4, 5}), weight("dense/bias:0", {5}), weight("head.weight", {3, 5}),
                   weight("head.bias", {3})},
                  {{"MatMul", {"x", "dense/kernel:0"}, {"1"}},
                   {"Add", {"1", "dense/bias:0"}, {"2"}},
                   {"Relu", {"2"}, {"3"}},
                   {"Gemm", {"3", "head.weight", "head.bias"}, {"4"}, {{"transB", 1}}},
                   {"Softmax", {"4"}, {"p"}}});
}

TEST(Import, WritesLayersAndAStage) {
  const onnx::Imported imported = onnx::import_model(classifier());
  EXPECT_EQ(imported.text, R"(# Imported from ONNX (opset 17). Give its .safetensors file as `--weights`.

input x: float[4]

layer dense = Linear(4, 5)
layer head = Linear(5, 3)

let h1 = relu(dense(x))
let logits = head(h1)
output p = softmax(logits)

target label: class(3)

train {
  loss = cross_entropy(logits, label)
  metric accuracy = accuracy(logits, label)
  optimizer = adam(1e-4)
}
)");
  EXPECT_EQ(imported.weights.at("dense.weight").shape, (Shape{5, 4}));
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

/// ONNX's own equations for a cell of one unit and one feature, whose gates are in ONNX's order.
std::vector<double> by_the_specification(const std::string& op, bool reset_last, const std::vector<double>& xs,
                                         const std::vector<proto::Array>& weights) {
  const std::vector<double>& w = *weights[0].values;
  const std::vector<double>& r = *weights[1].values;
  const std::vector<double>& b = *weights[2].values;
  double h = 0;
  double c = 0;
  std::vector<double> states;
  for (const double x : xs) {
    const auto from_x = [&](size_t gate) { return w[gate] * x + b[gate]; };
    const auto from_h = [&](size_t gate, double state) { return r[gate] * state + b[r.size() + gate]; };
    const auto gate = [&](size_t index) { return sigmoid(from_x(index) + from_h(index, h)); };
    if (op == "LSTM") {
      c = gate(2) * c + gate(0) * std::tanh(from_x(3) + from_h(3, h));
      h = gate(1) * std::tanh(c);
    } else {
      h = (1 - gate(0)) * std::tanh(from_x(2) + (reset_last ? gate(1) * from_h(2, h) : from_h(2, gate(1) * h))) +
          gate(0) * h;
    }
    states.push_back(h);
  }
  return states;
}

TEST(Import, ReordersGatesAndKeepsBothBiases) {
  for (const auto& [op, gates, reset_last] : {std::tuple{"LSTM", 4, 0}, {"GRU", 3, 0}, {"GRU", 3, 1}}) {
    const std::vector<proto::Array> weights{weight("W", {1, gates, 1}), weight("R", {1, gates, 1}),
                                            weight("B", {1, 2 * gates})};
    proto::Node node{op, {"x", "W", "R", "B"}, {"y"}};
    if (reset_last != 0) node.attributes["linear_before_reset"] = 1;
    const Tensor x = noise({5, 1, 1}, 1);
    const Tensor y =
        run_imported(onnx::import_model(model_of({input("x", {{5}, batch, {1}})}, weights, {node})), {x})[0];
    EXPECT_EQ(mismatch(y, {{5, 1, 1, 1}, by_the_specification(op, reset_last != 0, x.values, weights)}, 1e-12), "")
        << op;
  }
}

TEST(Import, GivesEachActivationOfACellItsOwnSettings) {
  using Reals = std::vector<double>;
  const proto::Attributes attributes{{"activations", std::vector<std::string>{"HardSigmoid", "Relu", "LeakyRelu"}},
                                     {"activation_alpha", Reals{0.125, 0.5}},
                                     {"activation_beta", Reals{0.25}}};
  const std::vector weights{shaped(floats("W", {1, 2, 3, 4}), {1, 4, 1}),
                            shaped(floats("R", {0, 0, 0, -1}), {1, 4, 1})};
  const proto::Model model =
      model_of({input("x", {{2}, batch, {1}})}, weights, {{"LSTM", {"x", "W", "R"}, {"y"}, attributes}});
  // For x = 1 the gates i, o and f are 3/8, 1/2 and 5/8.
  const double c = 0.375 * 4;
  EXPECT_THAT(run_imported(onnx::import_model(model), {{{2, 1, 1}, {1, 1}}})[0].values,
              ElementsAre(c / 2, (0.625 * c + 0.375 * (4 - c / 2)) / 2));
}

TEST(Import, FoldsShapeArithmeticAndLeavesSizesOpen) {
  const proto::Model model =
      model_of({input("x", {batch, {-1, "time"}, {6}})}, {list("zero", {0}), list("two", {2}), list("rest", {2, 3})},
               {{"Shape", {"x"}, {"shape"}},
                {"Slice", {"shape", "zero", "two"}, {"front"}},
                {"Concat", {"front", "rest"}, {"heads"}, {{"axis", 0}}},
                {"Reshape", {"x", "heads"}, {"y"}}});
  const onnx::Imported imported = onnx::import_model(model);
  EXPECT_THAT(imported.text, AllOf(HasSubstr("const time "), HasSubstr("output y = reshape(x, [time, 2, 3])")));
  const Tensor x = noise({3, 5, 6}, 1);
  EXPECT_EQ(run_imported(imported, {x}, {{"time", "5"}})[0], (Tensor{{3, 5, 2, 3}, x.values}));
  EXPECT_THAT(onnx::import_model(model, {.sizes = {{"time", 7}}}).text, HasSubstr("reshape(x, [7, 2, 3])"));
  EXPECT_THAT(refusal(model, {.sizes = {{"tim", 7}}}), HasSubstr("cannot set `tim`"));
}

/// Scales `x` by a number that `nodes` work out from its open size `n`, and name `factor`.
proto::Model scaled_by_size(std::vector<proto::Node> nodes, double number) {
  nodes.insert(nodes.begin(), {"Shape", {"x"}, {"n"}, {{"start", 1}}});
  nodes.push_back({"Cast", {"factor"}, {"real"}, {{"to", 1}}});
  nodes.push_back({"Mul", {"x", "real"}, {"y"}});
  return model_of({input("x", {batch, {-1, "time"}})}, {list("k", {number}), list("zero", {0}), list("one", {1})},
                  std::move(nodes));
}

TEST(Import, AsksForASizeThatDecidesAResult) {
  const auto expect_asks = [](const std::vector<proto::Node>& nodes, double number, double at_six) {
    const proto::Model model = scaled_by_size(nodes, number);
    EXPECT_THAT(refusal(model), HasSubstr("--set time=N")) << nodes[0].op;
    const onnx::Imported fixed = onnx::import_model(model, {.sizes = {{"time", 6}}});
    EXPECT_EQ(run_imported(fixed, {{{1, 6}, std::vector(6, 1.0)}})[0].values[0], at_six) << nodes[0].op;
  };
  expect_asks({{"Min", {"n", "k"}, {"factor"}}}, 64, 6);
  expect_asks({{"Greater", {"n", "k"}, {"factor"}}}, 16, 0);
  expect_asks({{"Equal", {"n", "k"}, {"factor"}}}, 6, 1);
  expect_asks({{"Mod", {"n", "k"}, {"factor"}}}, 7, 6);
  expect_asks({{"Div", {"n", "k"}, {"factor"}}}, 1024, 0);
  expect_asks({{"Mod", {"n", "k"}, {"rest"}}, {"Equal", {"rest", "zero"}, {"factor"}}}, 6, 1);
  expect_asks({{"Slice", {"x", "zero", "k", "one"}, {"part"}}, {"Shape", {"part"}, {"factor"}, {{"start", 1}}}}, 20, 6);

  // These hold for every size.
  EXPECT_NO_THROW(onnx::import_model(scaled_by_size({{"Equal", {"n", "k"}, {"factor"}}}, -1)));
  EXPECT_NO_THROW(onnx::import_model(scaled_by_size({{"Less", {"n", "k"}, {"factor"}}}, INT32_MAX)));
  EXPECT_NO_THROW(onnx::import_model(scaled_by_size({{"Div", {"n", "n"}, {"factor"}}}, 0)));
}

proto::Node negated_if(const std::string& condition) {
  return {"If",
          {condition},
          {"y"},
          {{"then_branch", branch_of({"Neg", {"x"}, {"a"}})}, {"else_branch", branch_of({"Identity", {"x"}, {"b"}})}}};
}

TEST(Import, NeverGuessesABranchOnAnOpenSize) {
  const auto beyond = [](double limit, int64_t axis = 1) {
    return model_of({input("x", {batch, {-1, "time"}})}, {list("limit", {limit}), list("zero", {0})},
                    {{"Shape", {"x"}, {"n"}, {{"start", axis}, {"end", axis + 1}}},
                     {"Sub", {"n", "limit"}, {"excess"}},
                     {"Greater", {"excess", "zero"}, {"long"}},
                     negated_if("long")});
  };
  for (const double limit : {1, 8}) EXPECT_THAT(refusal(beyond(limit)), HasSubstr("--set time=N"));
  EXPECT_THAT(onnx::import_model(beyond(8), {.sizes = {{"time", 4}}}).text, HasSubstr("output y = x\n"));
  EXPECT_THAT(refusal(beyond(1, 0)), HasSubstr("--set batch=1"));
  EXPECT_THAT(onnx::import_model(beyond(1, 0), {.sizes = {{"batch", 1}}}).text, HasSubstr("output y = x\n"));

  const onnx::Imported several = onnx::import_model(
      model_of({input("x", {batch, {-1, "time"}})}, {list("one", {1})},
               {{"Shape", {"x"}, {"n"}, {{"start", 1}}}, {"Equal", {"n", "one"}, {"lone"}}, negated_if("lone")}));
  EXPECT_EQ(run_imported(several, {{{1, 2}, {3, 4}}}, {{"time", "2"}})[0].values[0], 3);
  EXPECT_THROW(compile_text(several.text, {{"time", "1"}}), Error);
}

TEST(Import, FollowsABranchOnAnInput) {
  const onnx::Imported imported = onnx::import_model(
      model_of({input("x", {batch, {2}}), input("flag", {}, Element::Bool)}, {}, {negated_if("flag")}));
  EXPECT_THAT(run_imported(imported, {{{1, 2}, {3, 4}}, {{}, {1}}})[0].values, ElementsAre(-3, -4));
  EXPECT_THAT(run_imported(imported, {{{1, 2}, {3, 4}}, {{}, {0}}})[0].values, ElementsAre(3, 4));
}

TEST(Import, WritesNoStageThatItWouldHaveToGuess) {
  const auto has_stage = [](const Shape& shape, const std::string& output) {
    const proto::Model model = model_of(
        {input("x", {batch, {4}})}, {weight("w", {4, element_count(shape)}), list("to", {-1, 3, 2})},
        {{"MatMul", {"x", "w"}, {"1"}},
         shape.size() == 1 ? proto::Node{"Identity", {"1"}, {output}} : proto::Node{"Reshape", {"1", "to"}, {output}}});
    return !compile_text(onnx::import_model(model).text).stages.empty();
  };
  EXPECT_TRUE(has_stage({3}, "logits"));
  EXPECT_FALSE(has_stage({1}, "out"));
  EXPECT_FALSE(has_stage({3, 2}, "logits"));
}

TEST(Import, FindsEachNanOfAConstant) {
  EXPECT_THAT(result_of({3}, {1, 2, 3}, {floats("c", {7, NAN, 9})},
                        {{"IsNaN", {"c"}, {"missing"}}, {"Where", {"missing", "x", "c"}, {"y"}}}),
              ElementsAre(7, 2, 9));
}

TEST(Import, JoinsAWeightAndAMask) {
  EXPECT_THAT(result_of({3}, {1, 1, 1}, {floats("w", {2, 3}), floats("mask", {-INFINITY})},
                        {{"Concat", {"w", "mask"}, {"both"}, {{"axis", 0}}}, {"Add", {"x", "both"}, {"y"}}}),
              ElementsAre(3, 4, -INFINITY));
  const proto::Model model =
      model_of({input("x", {batch, {3}})}, {floats("one", {1}), floats("w.bias", {2, 3})},
               {{"Concat", {"one", "w.bias"}, {"both"}, {{"axis", 0}}}, {"Add", {"x", "both"}, {"y"}}});
  EXPECT_THAT(parameters_of(onnx::import_model(model)), ElementsAre("w.bias"));
}

TEST(Import, CeluTakesANegativeAlpha) {
  EXPECT_THAT(result_of({2}, {3, -2}, {}, {{"Celu", {"x"}, {"y"}, {{"alpha", -2.0}}}}),
              ElementsAre(3, DoubleEq(-2 * std::expm1(1))));
}

TEST(Import, OneHotTruncatesAndWrapsOnlySinceOpset11) {
  const auto hot = [](int64_t opset) {
    return result_of({2}, {1.75, -1.5}, {list("depth", {3}), floats("values", {0, 1})},
                     {{"OneHot", {"x", "depth", "values"}, {"y"}}}, opset);
  };
  EXPECT_THAT(hot(11), ElementsAre(0, 1, 0, 0, 0, 1));
  EXPECT_THAT(hot(9), ElementsAre(0, 1, 0, 0, 0, 0));
}

TEST(Import, AveragesOverPaddingButNotOverWhatCeilModeAdds) {
  const proto::Attributes attributes{{"kernel_shape", Shape{3}},
                                     {"strides", Shape{2}},
                                     {"pads", Shape{1, 1}},
                                     {"ceil_mode", 1},
                                     {"count_include_pad", 1}};
  EXPECT_THAT(result_of({1, 4}, {3, 6, 9, 12}, {}, {{"AveragePool", {"x"}, {"y"}, attributes}}),
              ElementsAre(DoubleEq(3), DoubleEq(9), DoubleEq(6)));
}

TEST(Import, ResizesTheAxesThatAreNamed) {
  EXPECT_THAT(result_of({1, 2}, {1, 2}, {list("sizes", {4, 2})},
                        {{"Resize", {"x", "", "", "sizes"}, {"y"}, {{"axes", Shape{-1, 1}}}}}, 18),
              ElementsAre(1, 1, 2, 2, 1, 1, 2, 2));
}

TEST(Import, RefusesATransposedConvolutionThatRuntimesPlaceDifferently) {
  const proto::Node node{"ConvTranspose", {"x", "w"}, {"y"}, {{"strides", Shape{4}}, {"auto_pad", "SAME_UPPER"}}};
  EXPECT_THAT(refusal(model_of({input("x", {batch, {1}, {5}})}, {weight("w", {1, 1, 2})}, {node})),
              HasSubstr("a stride beyond the kernel"));
}

TEST(Import, TransposesAWeightOnceForAllIterations) {
  const proto::Graph body{"body", {{"t"}, {"go"}, {"h"}}, {{"go"}, {"next"}}, {}, {{"MatMul", {"h", "w"}, {"next"}}}};
  const proto::Model model =
      model_of({input("x", {batch, {600}})}, {list("count", {400}), weight("w", {600, 600})},
               {{"Loop", {"count", "", "x"}, {"y"}, {{"body", std::make_shared<const proto::Graph>(body)}}}});
  EXPECT_EQ(onnx::import_model(model).weights.size(), 1);
}

TEST(Import, FollowsABatchThatIsMergedWithAnotherAxis) {
  const proto::Model model =
      model_of({input("x", {batch, {2}, {3}})}, {list("rows", {-1, 3}), list("back", {2, -1, 3})},
               {{"Transpose", {"x"}, {"1"}, {{"perm", Shape{1, 0, 2}}}},
                {"Reshape", {"1", "rows"}, {"2"}},
                {"Neg", {"2"}, {"3"}},
                {"Reshape", {"3", "back"}, {"y"}}});
  const onnx::Imported imported = onnx::import_model(model);
  EXPECT_THAT(imported.text, HasSubstr("output y = -x\n"));
  EXPECT_EQ(imported.outputs[0].batch_axis, 1);
}

TEST(Import, RefusesResultsThatDependOnOtherExamples) {
  const proto::Model across = model_of({input("x", {{2}, {3}})}, {}, {{"Softmax", {"x"}, {"y"}, {{"axis", 0}}}});
  EXPECT_THAT(refusal(across), AllOf(HasSubstr("Softmax `y`"), HasSubstr("--no-batch")));
  EXPECT_THAT(onnx::import_model(across, {.batched = false}).text, HasSubstr("softmax(x, 0)"));

  const proto::Model by_count =
      model_of({input("x", {batch, {3}})}, {},
               {{"Size", {"x"}, {"1"}}, {"Cast", {"1"}, {"2"}, {{"to", 1}}}, {"Div", {"x", "2"}, {"y"}}});
  EXPECT_THAT(refusal(by_count), HasSubstr("depend on the size of the batch"));
}

TEST(Import, NamesWhatItLacks) {
  const std::vector<proto::Port> x{input("x", {batch, {3}})};
  EXPECT_THAT(refusal(model_of(x, {}, {{"Det", {"x"}, {"1"}}, {"NonZero", {"1"}, {"y"}}})),
              HasSubstr("`Det`, `NonZero`"));
  EXPECT_THAT(refusal(model_of(x, {}, {{"Relu", {"x"}, {"y"}, {{"leak", 0.1}}}})), HasSubstr("attribute `leak`"));
  EXPECT_THAT(refusal(model_of(x, {}, {{"Relu", {"x", "x"}, {"y"}}})), HasSubstr("input 2"));
  EXPECT_THAT(refusal(model_of(x, {}, {{"ArgMax", {"x"}, {"y"}, {{"axis", 1}, {"keepdims", 2}}}})),
              HasSubstr("`keepdims = 2`"));
  EXPECT_THAT(refusal(model_of(x, {}, {{"Cast", {"x"}, {"y"}, {{"to", 10}}}})), HasSubstr("FLOAT16"));
  EXPECT_THAT(refusal(model_of(x, {}, {{"Relu", {"y"}, {"y"}}})), HasSubstr("before anything defines it"));
}

TEST(Import, KeepsNamesAsText) {
  const std::string odd = "x\nimport \"other.nn\" #{\x1b";
  proto::Model model = model_of({input(odd, {batch, {9}}), input("relu", {batch, {9}})}, {weight("if", {9})},
                                {{"Mul", {odd, "if"}, {"1"}}, {"Relu", {"relu"}, {"2"}}, {"Add", {"1", "2"}, {"9"}}});
  model.producer = odd;
  const onnx::Imported imported = onnx::import_model(model);
  EXPECT_THAT(imported.text, AllOf(Not(HasSubstr("\nimport")), Not(HasSubstr("\x1b")),
                                   HasSubstr("output y1 = x_import_other_nn * if_1.value + relu(relu_1)")));
}

TEST(Import, SharesALayerThatIsUsedTwice) {
  const proto::Model model = model_of({input("x", {batch, {3}})}, {weight("w", {3, 3})},
                                      {{"MatMul", {"x", "w"}, {"1"}}, {"MatMul", {"1", "w"}, {"y"}}});
  EXPECT_THAT(onnx::import_model(model).text, HasSubstr("output y = fc1(fc1(x))"));
}

TEST(Import, UnrollsALoopOverTime) {
  const proto::Graph body{"body",
                          {{"t"}, {"go"}, {"total"}},
                          {{"again"}, {"next"}},
                          {},
                          {{"Less", {"t", "two"}, {"again"}},
                           {"Gather", {"x", "t"}, {"row"}, {{"axis", 1}}},
                           {"Add", {"total", "row"}, {"next"}}}};
  const proto::Model model =
      model_of({input("x", {batch, {5}}), input("first", {batch})},
               {list("two", {2}), {"yes", Element::Bool, {}, onnx::share({1})}},
               {{"Loop", {"", "yes", "first"}, {"y"}, {{"body", std::make_shared<const proto::Graph>(body)}}}});
  EXPECT_EQ(run_imported(onnx::import_model(model), {{{1, 5}, {1, 2, 4, 8, 16}}, {{1}, {100}}})[0],
            (Tensor{{1}, {107}}));
}

TEST(Import, RunsALogisticRegression) {
  using Reals = std::vector<double>;
  const proto::Model model =
      model_of({input("x", {batch, {2}})}, {},
               {{"ai.onnx.ml.Imputer",
                 {"x"},
                 {"1"},
                 {{"replaced_value_float", double{NAN}}, {"imputed_value_floats", Reals{0, 9}}}},
                {"ai.onnx.ml.Scaler", {"1"}, {"2"}, {{"offset", Reals{1, 5}}, {"scale", Reals{2, 1}}}},
                {"ai.onnx.ml.LinearClassifier",
                 {"2"},
                 {"label"},
                 {{"coefficients", Reals{1, 0, 0, 1}}, {"classlabels_ints", Shape{7, 3}}}}});
  // The scaled rows are (2, 1), (2, 3) and (2, 4).
  EXPECT_EQ(run_imported(onnx::import_model(model), {{{3, 2}, {2, 6, 2, 8, 2, NAN}}})[0], (Tensor{{3}, {7, 3, 3}}));
}

TEST(Import, ReadsWeightsOnlyFromTheModelsFolder) {
  namespace fs = std::filesystem;
  const fs::path root = fs::temp_directory_path() / fmt::format("nnc_onnx_{}", getpid());
  fs::create_directories(root / "model");
  for (const char* name : {"outside", "model/inside"}) std::ofstream(root / name) << std::string("\0\0\0\x40", 4);
  fs::create_symlink(root / "outside", root / "model/link");
  const proto::Model model = proto::decode_model(stored_apart("inside"), root / "model/m.onnx");
  EXPECT_EQ(*model.graph.initializers.at(0).values, std::vector{2.0});
  for (const std::string location : {"../outside", "link", "absent"}) {
    EXPECT_THROW(proto::decode_model(stored_apart(location), root / "model/m.onnx"), Error) << location;
  }
  EXPECT_NO_THROW(proto::decode_model(stored_apart("inside", "length", "4"), root / "model/m.onnx"));
  for (const auto& [key, value] : {std::pair{"length", "2"}, {"offset", "1"}, {"offset", "0x10"}, {"offset", "-1"}}) {
    EXPECT_THROW(proto::decode_model(stored_apart("inside", key, value), root / "model/m.onnx"), Error) << key << value;
  }
  fs::remove_all(root);
}

TEST(Import, FollowsLinksIntoTheFolderThatTheModelLinksTo) {
  namespace fs = std::filesystem;
  const fs::path root = fs::temp_directory_path() / fmt::format("nnc_onnx_cache_{}", getpid());
  for (const char* folder : {"blobs", "snapshot"}) fs::create_directories(root / folder);
  for (const char* name : {"model", "data"}) {
    std::ofstream(root / "blobs" / name) << std::string("\0\0\0\x40", 4);
    fs::create_symlink(fs::path("../blobs") / name, root / "snapshot" / name);
  }
  EXPECT_THAT(proto::decode_model(stored_apart("data"), root / "snapshot/model").files,
              ElementsAre(fs::canonical(root / "blobs/data")));
  EXPECT_THROW(proto::decode_model(stored_apart("../blobs/data"), root / "snapshot/model"), Error);
  fs::remove_all(root);
}

TEST(Import, RefusesEveryCutOfAFile) {
  const std::string bytes = proto::encode(classifier());
  for (size_t size = 0; size < bytes.size(); ++size)
    EXPECT_THROW(proto::decode_model(bytes.substr(0, size)), Error) << size;
}

TEST(Import, SurvivesDamagedBytes) {
  const std::string bytes = proto::encode(classifier());
  size_t refused = 0;
  for (size_t at = 0; at < bytes.size(); at += 3) {
    std::string damaged = bytes;
    damaged[at] = static_cast<char>(op::hash(1, at));
    try {
      onnx::import_model(proto::decode_model(damaged));
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, bytes.size() / 9);
}

}  // namespace
}  // namespace nnc::testing
