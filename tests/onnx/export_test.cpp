// Exported models, imported again, compute what the originals do.
#include "compiler/onnx/export.h"

#include <cmath>

#include <gmock/gmock.h>

#include "compiler/transforms/simplify.h"
#include "models.h"
#include "tests/support/random_graph.h"

namespace nnc::testing {
namespace {

constexpr size_t examples = 3;

proto::Model exported(const Graph& graph, const Batch& inputs, const onnx::ExportOptions& options = {}) {
  onnx::Weights shared;
  for (const auto& [name, tensors] : inputs) shared[name] = {tensors[0].shape, onnx::share(tensors[0].values)};
  return proto::decode_model(proto::encode(onnx::export_graph(graph, shared, shared, options)));
}

void expect_same(const Graph& graph, const Batch& inputs, const proto::Model& model, const onnx::Imported& imported) {
  std::vector<Tensor> given;
  for (const proto::Port& port : model.graph.inputs) given.push_back(stacked(inputs.at(port.name)));
  const std::vector<Tensor> outputs = run_imported(imported, given);
  Batch expected = evaluate(graph, inputs, examples);
  for (size_t i = 0; i < outputs.size(); ++i) {
    std::vector<Tensor>& values = expected.at(graph.outputs[i].name);
    values.resize(examples, Tensor(values[0]));
    EXPECT_EQ(mismatch(outputs[i], stacked(values)), "") << graph.outputs[i].name << " of\n" << imported.text;
  }
}

Batch inputs_for(const Model& model) {
  Batch inputs;
  uint32_t seed = 0;
  for (const Variable& variable : model.variables)
    inputs[variable.name] = {noise(model.graph[variable.value].type.shape, ++seed)};
  for (const Field& field : model.fields) {
    for (size_t i = 0; i < examples; ++i) {
      Tensor& example = inputs[field.name].emplace_back(noise(model.graph[field.value].type.shape, ++seed));
      for (double& value : example.values)
        value = field.classes > 0 ? std::floor((value + 1) / 2 * static_cast<double>(field.classes)) : value;
    }
  }
  for (const char* counter : {"seed", "stage", "step"}) inputs[counter] = {{{}, {0}}};
  return inputs;
}

proto::Model file_of(const std::string& text) {
  const Model model = compile_text(text);
  return exported(onnx::exported_graph(model, model.outputs), inputs_for(model), {onnx::untrained_variables(model)});
}

std::vector<std::string> operators_of(const proto::Model& file) {
  std::vector<std::string> operators;
  for (const proto::Node& node : file.graph.nodes) operators.push_back(node.op);
  return operators;
}

/// Gives the operators of the exported model.
std::vector<std::string> round_trip(const std::string& text) {
  const Model model = compile_text(text);
  const proto::Model file = file_of(text);
  for (const proto::Port& port : file.graph.outputs) EXPECT_EQ(port.shape->front().name, "batch");
  expect_same(onnx::exported_graph(model, model.outputs), inputs_for(model), file, onnx::import_model(file));
  return operators_of(file);
}

TEST(Export, ConvolutionsAndPoolsAreSingleOperators) {
  EXPECT_THAT(round_trip(R"(
    input x: float[2, 9, 8]
    layer first = Conv2d(2, 4, 3, stride = [2, 1], padding = 1)
    layer second = Conv2d(4, 2, 2, groups = 2)
    layer head = Linear(6, 3)
    output y = head(flatten(second(max_pool2d(relu(first(x)), 2))))
    output smooth = avg_pool2d(x, 3, 2))"),
              ::testing::IsSupersetOf({"Conv", "Relu", "MaxPool", "MatMul"}));
}

TEST(Export, RecurrentLayersStayLoops) {
  for (const std::string cell : {"RNN", "GRU", "LSTM"}) {
    EXPECT_THAT(round_trip(R"(
      input x: float[5, 3]
      input n: class(6)
      layer cell = )" + cell +
                           R"((3, 4)
      output states = cell(x)
      output held = cell(flip(x, 0), length = n)[-1])"),
                ::testing::Contains("Scan"));
  }
}

TEST(Export, AttentionAndLookups) {
  round_trip(R"(
    input tokens: class(7)[4]
    layer embed = Embedding(7, 6)
    layer norm = LayerNorm(6)
    param position: float[4, 6] = 0
    let heads = transpose(reshape(norm(embed(tokens) + position), [4, 2, 3]), 0, 1)
    let mixed = flatten(gelu(attention(heads, heads, heads, causal = true)))
    output best = argmax(mixed)
    output chosen = mixed[best]
    output same_for_all = softplus(position))");
}

TEST(Export, DerivativesAndNestedScans) {
  round_trip(R"(
    input x: float[3, 4]
    param w: float[4] = 0
    fn inner(total, v) = (tanh(total + v), total)
    fn outer(state, row) = (state * w + scan(inner, 0, row, reverse = true)[1], sum(state))
    let (last, sums) = scan(outer, ones(4), x)
    output y = sums
    output slope = grad(sum(last) + sum(square(windows(x[:, ::-1], 1, 2))) + sum(x[:, ::3]), x))");
}

TEST(Export, RemaindersOfFloats) { round_trip("input x: float[6]\noutput y = concat([x % 0.375, x % -0.25])"); }

TEST(Export, IntegersLookupsAndTheirDerivatives) {
  round_trip(R"(
    input x: float[4, 2]
    input i: class(4)[3]
    output slope = grad(sum(sin(x[i])), x)
    output parts = [(i - 2) // 3, (i - 2) % -3, int(9 * x[i, 0]) // -2]
    output signs = (x > 0)[i]
    output best = topk(x, 2, 0)[0])");
}

TEST(Export, KeepsWhatIsTrainedApartFromWhatIsNot) {
  const proto::Model file = file_of(R"(
    input x: float[12]
    param gain: float[12] = 1
    param shift: float = 0
    layer body = [BatchNorm(12), relu, Linear(12, 2)]
    output y = body(gain * standardize(x) + shift))");
  EXPECT_THAT(
      parameters_of(onnx::import_model(file)),
      ::testing::UnorderedElementsAre("gain", "shift", "body.0.weight", "body.0.bias", "body.2.weight", "body.2.bias"));
}

TEST(Export, AvoidsWhatRuntimesComputeLoosely) {
  EXPECT_THAT(round_trip("input x: float[4]\noutput y = log(sigmoid(40 * x))"),
              ::testing::Not(::testing::Contains("Sigmoid")));
  const std::string padded = "input x: float[1, 4, 4]\noutput y = max_pool2d(pad(x, [1, 1, 1, 1]), 3, 2)";
  EXPECT_THAT(round_trip(padded), ::testing::IsSupersetOf({"Pad", "MaxPool", "IsNaN"}));
  for (const proto::Node& node : file_of(padded).graph.nodes) {
    if (node.op != "MaxPool") continue;
    EXPECT_EQ(std::get<std::string>(node.attributes.at("auto_pad")), "VALID");
  }
}

TEST(Export, ASamplerDrawsAfreshForABatchOfAnySize) {
  const proto::Model file = file_of("output z = normal(shape = [3])");
  EXPECT_EQ(std::ranges::count(operators_of(file), "RandomUniformLike"), 2);
  EXPECT_EQ(file.graph.outputs[0].shape->front().name, "batch");
  EXPECT_EQ(file.graph.inputs.at(0).name, "batch_size");
  EXPECT_EQ(std::ranges::count(file.graph.initializers, "batch_size", &proto::Array::name), 1);
  EXPECT_THAT(onnx::import_model(file).text, ::testing::HasSubstr("uniform("));
}

TEST(Export, ALoopAndItsDerivativeShareTheirDraws) {
  const proto::Model file = file_of(R"(
    input x: float[3]
    fn noisy(total, v) = (sin(total + v * uniform()), none)
    output slope = grad(scan(noisy, 0, x)[0], x))");
  EXPECT_THAT(operators_of(file), ::testing::Contains("RandomUniformLike"));
  EXPECT_NO_THROW(onnx::import_model(file));
  for (const proto::Node& node : file.graph.nodes) {
    if (node.op != "Scan") continue;
    const auto& body = std::get<std::shared_ptr<const proto::Graph>>(node.attributes.at("body"));
    EXPECT_EQ(std::ranges::count(body->nodes, "RandomUniformLike", &proto::Node::op), 0);
  }
}

TEST(Export, RandomGraphs) {
  int compared = 0;
  for (uint32_t seed = 0; seed < 150; ++seed) {
    Graph graph = random_graph(seed, {.moves = 4, .largest = 60});
    std::erase_if(graph.outputs, [&](const Output& output) { return !graph[output.value].per_example; });
    graph = transforms::simplify(graph);
    const Batch inputs = random_inputs(graph, examples, seed);
    const proto::Model model = exported(graph, inputs);
    onnx::Imported imported;
    try {
      imported = onnx::import_model(model);
    } catch (const Error& error) {
      // No output of a model sums over the batch, or uses a place in it other than for a draw.
      EXPECT_THAT(error.what(), ::testing::HasSubstr("the batch")) << seed;
      continue;
    }
    SCOPED_TRACE(seed);
    expect_same(graph, inputs, model, imported);
    ++compared;
  }
  EXPECT_GE(compared, 75);
}

}  // namespace
}  // namespace nnc::testing
