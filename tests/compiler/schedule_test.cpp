// What the scheduler must do for whole models, which are larger than random graphs and so get threads and tiles.
#include <sstream>

#include <gtest/gtest.h>

#include "compiler/pipeline.h"
#include "compiler/transforms/programs.h"
#include "ir/graph/value.h"
#include "tests/support/compiled/run.h"
#include "tests/support/difference.h"
#include "tests/support/random_graph.h"

namespace nnc::testing {
namespace {

Model trained(const std::string& body, const std::string& optimizer = "sgd(0.1, momentum = 0.5)") {
  return model_of(body + "\ntrain {\n  loss = mean(square(out))\n  optimizer = " + optimizer + "\n}\n");
}

Graph step_of(const std::string& body, const std::string& optimizer = "sgd(0.1, momentum = 0.5)") {
  const Model model = trained(body, optimizer);
  return transforms::training_step(model, model.stages[0]);
}

std::string dense(int inputs, int hidden) {
  return fmt::format(
      "input x: float[{0}]\nlayer a = Linear({0}, {1})\nlayer b = Linear({1}, {1})\noutput out = b(tanh(a(x / 20))) / "
      "20",
      inputs, hidden);
}

std::string recurrent(int length) {
  return fmt::format("input x: float[{}, 3]\nlayer cell = LSTM(3, 21)\noutput out = cell(x)[-1]", length);
}

const std::string convolutional =
    "input x: float[2, 13, 13]\nlayer a = Conv2d(2, 6, 3, padding = 1)\nlayer b = Conv2d(6, 10, 3, stride = 2, groups "
    "= 2)\n"
    "output out = avg_pool2d(b(tanh(a(x / 9))), 2)";

const std::string attentive =
    "input x: class(11)[19]\nlayer embed = Embedding(11, 24)\nlayer norm = LayerNorm(24)\nlayer mix = Linear(24, 24)\n"
    "let heads = transpose(reshape(mix(norm(embed(x))) / 9, [19, 2, 12]), 0, 1)\noutput out = attention(heads, heads, "
    "heads, causal = true)";

// A weight that a scan uses twice.
const std::string twice =
    "input x: float[50, 40]\nlayer mix = Linear(40, 40)\nfn pass(h, row) = (tanh(mix(tanh(mix(h + row) / 9)) / 9), h)\n"
    "let (last, all) = scan(pass, zeros([40]), x)\noutput out = last";

size_t count_of(const std::string& text, const std::string& part) {
  size_t count = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

std::string fused(const Graph& graph, const Options& options) {
  return dump(graph, options, Level::Fused, Format::Text);
}

/// The text of the kernel that holds `part`.
std::string kernel_with(const std::string& plan, const std::string& part) {
  const size_t at = plan.find(part);
  const size_t begin = plan.rfind("kernel", at);
  return at == std::string::npos ? "" : plan.substr(begin, plan.find("kernel", at) - begin);
}

struct Case {
  std::string name;
  std::string model;
  int64_t batch;
};

std::ostream& operator<<(std::ostream& stream, const Case& each) { return stream << each.name; }

class WholeModels : public ::testing::TestWithParam<Case> {};

TEST_P(WholeModels, AgreeWithTheEvaluatorAndGiveTheSameBitsOnAnyThreads) {
  const Graph graph = step_of(GetParam().model);
  const int64_t batch = GetParam().batch;
  const Batch inputs = random_inputs(graph, batch, 1);
  const Batch expected = evaluate(graph, inputs, batch);
  for (const std::string& cpu : {runnable_cpus()[0], runnable_cpus()[1]}) {
    const Batch alone = run_compiled(graph, inputs, batch, {.batch = batch, .cpu = cpu});
    EXPECT_EQ(difference(expected, alone, 1e-4), "") << cpu;
    const int threads = cpu.empty() ? 16 : 3;
    EXPECT_EQ(
        difference(alone, run_compiled(graph, inputs, batch, {.batch = batch, .threads = threads, .cpu = cpu}), 0), "")
        << cpu;
  }
}

// Beside the weights that it is added to, a small gradient would not show.
TEST_P(WholeModels, HaveTheEvaluatorsGradients) {
  const Model model = trained(GetParam().model);
  const Graph graph = transforms::gradients(model, model.stages[0]);
  const int64_t batch = GetParam().batch;
  const Batch inputs = random_inputs(graph, batch, 1);
  const Batch found = run_compiled(graph, inputs, batch, {.batch = batch, .threads = 2});
  EXPECT_EQ(difference(evaluate(graph, inputs, batch), found, 1e-4), "");
}

INSTANTIATE_TEST_SUITE_P(Scheduler, WholeModels,
                         ::testing::Values(Case{"Dense", dense(170, 131), 50}, Case{"DenseAlone", dense(300, 257), 1},
                                           Case{"Recurrent", recurrent(9), 33},
                                           Case{"RecurrentAlone", recurrent(40), 1},
                                           Case{"Convolutional", convolutional, 40},
                                           Case{"ConvolutionalAlone", convolutional, 1},
                                           Case{"Attentive", attentive, 7}, Case{"Twice", twice, 4}));

/// Two layers read the halves of a `concat`. The first is drawn up between its writers, to merge with `p`.
Model halves(int rows, int inputs, int width, int outputs) {
  return model_of(fmt::format(R"(
    input x: float[{0} + 1, {1}]
    input z: float[{0}, {3}] = normal()
    layer left = Linear({1}, {2})
    layer right = Linear({1}, {2})
    layer from_left = Linear({2}, {3})
    layer from_right = Linear({2}, {3})
    let p = tanh(z)
    let both = concat([left(x), right(x)], 1)
    output first = from_left(both[1:, :{2}]) + p
    output second = from_right(both[1:, {2}:]) + p
    train {{ loss = mean(square(first)) + mean(square(second)) }})",
                              rows, inputs, width, outputs));
}

TEST(Scheduler, NeverReusesACopyOfAHalfWrittenBuffer) {
  const Model small = halves(8, 32, 8, 5);
  const Model large = halves(64, 64, 16, 65);
  for (const auto& [graph, batch] : {std::pair{transforms::prediction(small, small.outputs, {"z"}), 1},
                                     {transforms::gradients(large, large.stages[0], {"z"}), 16}}) {
    const Batch inputs = random_inputs(graph, 1, 1);
    for (const std::string& cpu : runnable_cpus())
      EXPECT_EQ(difference(evaluate(graph, inputs), run_compiled(graph, inputs, 1, {.batch = batch, .cpu = cpu}), 1e-4),
                "");
  }
}

// Draws follow from an example's place. Here every place past the real ones gives NaN, which no weight of 0 would hide.
TEST(Scheduler, PaddingDrawsWhatTheFirstExampleDoes) {
  Graph graph;
  Builder builder(graph);
  const Value place = convert(builder.input(":position", op::Role::Position, {DType::Int}), DType::Float);
  const Value weight = builder.input(":weight", op::Role::Weight, {});
  graph.outputs.push_back({"mean", batch_sum(weight * math::sqrt(2.5 - place)).id});
  EXPECT_EQ(difference(evaluate(graph, {}, 3), run_compiled(graph, {}, 3, {.batch = 20}), 1e-6), "");
}

TEST(Scheduler, KeepsEveryRowOfASequenceThatIsWrittenRowByRow) {
  const Model model = model_of(
      "input x: float[5]\nfn pass(h, row) = (tanh(h + row), none)\n"
      "output out = scan(pass, x, stack([sin(x), cos(x), exp(x)]))[0]");
  const Graph graph = transforms::prediction(model, model.outputs);
  const Batch inputs = random_inputs(graph, 2, 1);
  EXPECT_EQ(difference(evaluate(graph, inputs, 2), run_compiled(graph, inputs, 2, {.batch = 2}), 1e-6), "");
}

TEST(Scheduler, PutsBiasActivationAndUpdateInsideProducts) {
  const std::string plan = fused(step_of(dense(300, 200), "adam()"), {.batch = 16});
  EXPECT_EQ(count_of(kernel_with(plan, "tanh("), "a.bias["), 1) << plan;
  EXPECT_EQ(count_of(kernel_with(plan, "tanh("), "sum("), 1) << plan;
  const std::string update = kernel_with(plan, "  a.weight[");
  EXPECT_EQ(count_of(update, "j<300"), 1) << plan;
  EXPECT_EQ(count_of(update, "b<16"), 1) << plan;
  EXPECT_EQ(count_of(update, "sqrt("), 1) << plan;
}

// A tile's totals wait in scratch memory for a dear epilogue, and the next tile's go to the same place.
TEST(Scheduler, NeighbouringTilesKeepTheirOwnTotals) {
  for (int rows = 2; rows <= 20; rows += 2) {
    const Model model =
        model_of(fmt::format("input x: float[{}, 9]\nlayer a = Linear(9, 96)\noutput y = tanh(sigmoid(a(x)))", rows));
    const Graph graph = transforms::prediction(model, model.outputs);
    const Batch inputs = random_inputs(graph, 1, 1);
    EXPECT_EQ(difference(evaluate(graph, inputs), run_compiled(graph, inputs, 1, {}), 1e-6), "") << rows;
  }
}

TEST(Scheduler, SumsLongProductsInBlocks) {
  const Model model =
      model_of("input x: float[9001, 33]\nparam w: float[9001, 35] = 0\noutput y = tanh(transpose(x) @ w / 100) + 1");
  const Graph graph = transforms::prediction(model, model.outputs);
  const Batch inputs = random_inputs(graph, 2, 1);
  EXPECT_EQ(count_of(fused(graph, {.batch = 2}), "+= sum("), 2);
  EXPECT_EQ(difference(evaluate(graph, inputs, 2), run_compiled(graph, inputs, 2, {.batch = 2, .threads = 2}), 1e-5),
            "");
}

TEST(Scheduler, SweepsLargeProductsInBandsWithPrefetches) {
  const Model model = model_of("input x: float[1009, 261]\nparam w: float[1009, 277] = 0\noutput y = transpose(x) @ w");
  const Graph graph = transforms::prediction(model, model.outputs);
  const Batch inputs = random_inputs(graph, 1, 1);
  EXPECT_GT(count_of(dump(graph, {}, Level::Loops, Format::Text), "prefetch"), 0);
  const Batch alone = run_compiled(graph, inputs, 1, {});
  EXPECT_EQ(difference(evaluate(graph, inputs), alone, 1e-4), "");
  EXPECT_EQ(difference(alone, run_compiled(graph, inputs, 1, {.threads = 3}), 0), "");
}

// Bands, pieces and a partial tile each move where a tile's terms lie in the copy. So does a sum over two axes.
TEST(Scheduler, PacksAFactorThatTilesReadByColumns) {
  for (const auto& [terms, columns] : {std::pair{97, 47}, {400, 60}, {500, 263}}) {
    const Model model = model_of(fmt::format(
        "input x: float[2, {0}, {1}]\ninput w: float[2, {0}, 128]\noutput y = einsum(\"atm,atn->mn\", x + 1, w + 1)",
        terms, columns));
    const Graph graph = transforms::prediction(model, model.outputs);
    const Batch inputs = random_inputs(graph, 2, 1);
    Options options{.batch = 2, .cpu = runnable_cpus().back()};
    EXPECT_EQ(count_of(fused(graph, options), ", packs "), 1) << fused(graph, options);
    const Batch alone = run_compiled(graph, inputs, 2, options);
    EXPECT_EQ(difference(evaluate(graph, inputs, 2), alone, 1e-4), "") << terms;
    options.threads = 3;
    EXPECT_EQ(difference(alone, run_compiled(graph, inputs, 2, options), 0), "") << terms;
  }
}

// With 16 registers, a tile fits only if its shorter side is the one that is kept in them.
TEST(Scheduler, KeepsAProductsSumsInRegisters) {
  for (const auto& [inputs, outputs, batch] :
       {std::array{333, 177, 50}, {447, 46, 47}, {1024, 10, 64}, {103, 297, 4}}) {
    const Model model = model_of(
        fmt::format("input x: float[{1}, {0}]\ninput w: float[{2}, {0}]\noutput y = (x + 1) @ transpose(w + 1)", inputs,
                    batch, outputs));
    const Options options{.triple = "x86_64-linux-gnu", .cpu = "haswell"};
    std::istringstream code(dump(transforms::prediction(model, model.outputs), options, Level::Asm, Format::Text));
    int loops = 0;
    std::string label;
    std::string body;
    for (std::string line; getline(code, line); body += line + "\n") {
      if (line.starts_with(".LBB")) {
        label = line.substr(0, line.find(':'));
        body.clear();
      } else if (!label.empty() && line.ends_with(label) && count_of(body, "vfmadd") >= 12) {
        ++loops;
        EXPECT_EQ(count_of(body, "(%rsp)"), 0) << body;
      }
    }
    EXPECT_GT(loops, 0) << inputs;
  }
}

TEST(Scheduler, CutsLongPhasesIntoFunctions) {
  const Graph graph = step_of(
      "input x: float[3, 5]\nlayer deep[70] = Linear(5, 5)\n"
      "fn pass(h, row) = (tanh(deep(h + row) / 9), h)\nlet (last, all) = scan(pass, x[0], x)\noutput out = last");
  const Options options{.batch = 40, .threads = 2, .precision = Precision::F64};
  EXPECT_GT(count_of(dump(graph, options, Level::Loops, Format::Text), "from_kernel"), 0);
  const Batch inputs = random_inputs(graph, 40, 1);
  EXPECT_EQ(difference(evaluate(graph, inputs, 40), run_compiled(graph, inputs, 40, options), 1e-9), "");
}

TEST(Scheduler, NeverTransposesAWholeTableForAFewRows) {
  const Graph graph =
      step_of("input x: class(4000)[20]\nlayer embed = Embedding(4000, 50)\noutput out = embed(x)", "adam()");
  EXPECT_EQ(count_of(fused(graph, {.batch = 64}), "embed.weight'"), 0);
}

TEST(Scheduler, CodeDoesNotGrowWithSequenceOrBatch) {
  const auto lines = [](int length, int64_t batch) {
    return count_of(dump(step_of(recurrent(length)), {.batch = batch}, Level::Loops, Format::Text), "\n");
  };
  EXPECT_LT(lines(10'000, 32), 2 * lines(10, 32));
  EXPECT_LT(lines(10, 32'000), 2 * lines(10, 32));
}

TEST(Scheduler, StoresNoGradientForEachTime) {
  EXPECT_LT(memory_needed(step_of(twice), {.batch = 16}), 16 * 50 * 40 * 40);
}

TEST(Scheduler, PredictingKeepsNoHistory) {
  const Model model = model_of("input x: float[4000, 1]\nlayer cell = GRU(1, 64)\noutput out = cell(x)[-1]");
  EXPECT_LT(memory_needed(transforms::prediction(model, model.outputs), {.batch = 16}), 16 * 4000 * 64);
}

// Rounding a weight is work for no group, and must not cut the loop over groups in two.
TEST(Scheduler, OnOneThreadKeepsOneGroupsValuesAtATime) {
  const Model model = model_of(
      "input x: float[200, 64]\nlayer a = Linear(64, 64)\nlayer b = Linear(64, 64)\noutput y = mean(b(tanh(a(x))), 0)");
  const Graph graph = transforms::prediction(model, model.outputs);
  EXPECT_LT(memory_needed(graph, {.batch = 256, .precision = Precision::BF16}), 256 * 200 * 64);
}

TEST(Scheduler, CutsLargeStepsForSixteenCores) {
  EXPECT_EQ(count_of(fused(step_of(dense(1024, 1024)), {.batch = 512, .threads = 16}), "threads: 16"), 1);
  EXPECT_EQ(count_of(fused(step_of(dense(3, 5)), {.batch = 32, .threads = 16}), "threads: 1;"), 1);
}

TEST(Scheduler, Bf16RoundsTheSameWithAndWithoutItsInstructions) {
  const Model model = model_of("input x: float[96]\nlayer a = Linear(96, 70)\noutput out = a(x * 1.2345)");
  const Graph graph = transforms::prediction(model, model.outputs);
  const Batch inputs = random_inputs(graph, 64, 1);
  const auto run = [&](const std::string& cpu) {
    return run_compiled(graph, inputs, 64, {.batch = 64, .precision = Precision::BF16, .cpu = cpu});
  };
  const Batch rounded = run("");
  EXPECT_EQ(difference(rounded, run(runnable_cpus()[1]), 1e-6), "");
  EXPECT_EQ(difference(evaluate(graph, inputs, 64), rounded, 1e-2), "");
  EXPECT_NE(difference(evaluate(graph, inputs, 64), rounded, 1e-4), "");
}

TEST(Scheduler, RefusesWhatNoMemoryHolds) {
  EXPECT_THROW(compile(step_of(dense(40'000, 40'000)), {.batch = 2'000'000'000}), Error);
}

}  // namespace
}  // namespace nnc::testing
