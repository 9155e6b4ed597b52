// Mistakes that frameworks are prone to, checked both in the float64 evaluator and in compiled float32.
#include <algorithm>
#include <cmath>
#include <set>

#include "tests/support/compiled/run.h"
#include "trial.h"

namespace nnc::testing {
namespace {

constexpr double inf = INFINITY;
constexpr double float_tolerance = 1e-6;

class Pitfalls : public ::testing::TestWithParam<Runner> {
 protected:
  static Trial trial(const std::string& text) { return Trial(text, GetParam()); }

  /// Checks a function of `x` and its gradient, for one example or several.
  static void expect(const std::string& shape, const std::string& function, const Numbers& x, const Numbers& y,
                     const Numbers& slope) {
    Trial t = trial(fmt::format("input x: float{}\noutput y = {}\noutput slope = grad(y, x)", shape, function));
    EXPECT_TRUE(near(t.set("x", x).output("y"), y, float_tolerance)) << function;
    if (!slope.empty()) {
      EXPECT_TRUE(near(t.output("slope"), slope, float_tolerance)) << function;
    }
  }
};

TEST_P(Pitfalls, CrossEntropiesOfExtremeLogits) {
  expect("[2]", "cross_entropy(x, 1)", {-inf, 0, 1e4, -1e4}, {0, 2e4}, {0, 0, 1, -1});
  expect("[2]", "cross_entropy(x, [0.0, 1])", {-inf, 0}, {0}, {0, 0});
  expect("", "binary_cross_entropy(x, 0)", {0, 40, -200}, {std::log(2), 40, 0}, {0.5, 1, 0});
  expect("", "binary_cross_entropy(x, x > 0)", {inf, -inf}, {0, 0}, {0, 0});
}

TEST_P(Pitfalls, AnIgnoredLabelAddsNothingEvenIfAllAre) {
  expect("[2, 2]", "cross_entropy(x, [-100, 1], ignore_index = -100)", {NAN, inf, 0, 0}, {std::log(2)},
         {0, 0, 0.5, -0.5});
  expect("[2, 2]", "cross_entropy(x, [1, 1], weight = [1, 2], ignore_index = 1)", {1, 2, 3, 4}, {0}, {0, 0, 0, 0});
}

TEST_P(Pitfalls, AnEdgeGetsTheGradientsOfItsCopies) {
  expect("[3]", "sum(square(pad(x, [2, 1], mode = 'reflect')))", {1, 2, 3}, {31}, {2, 12, 12});
  expect("[3]", "sum(square(pad(x, [2, 1], mode = 'replicate')))", {1, 2, 3}, {25}, {6, 4, 12});
}

TEST_P(Pitfalls, ABranchNotTakenAddsNothing) {
  expect("", "where(x > 0, sqrt(x), 0)", {-1, 0, 4}, {0, 0, 2}, {0, 0, 0.25});
  expect("", "where(x > 0, x * log(x), 0)", {-1, 0, 1}, {0, 0, 0}, {0, 0, 1});
}

TEST_P(Pitfalls, RootsAndPowersAtZero) {
  expect("[3]", "norm(x)", {0, 0, 0}, {0}, {0, 0, 0});
  expect("[3]", "std(x)", {0.1, 0.1, 0.1}, {0}, {0, 0, 0});
  expect("", "x ** 2", {0, -3}, {0, 9}, {0, -6});
}

TEST_P(Pitfalls, ActivationsHaveTheirLimits) {
  const Numbers x{-inf, -1e30, 1e30, inf, NAN};
  for (const char* function : {"softplus(x)", "gelu(x)", "gelu(x, 'tanh')", "silu(x)"}) {
    expect("", function, x, {0, 0, 1e30, inf, NAN}, {0, 0, 1, 1, NAN});
  }
  expect("", "tanh(x)", x, {-1, -1, 1, 1, NAN}, {0, 0, 0, 0, NAN});
  expect("", "sigmoid(x)", x, {0, 0, 1, 1, NAN}, {0, 0, 0, 0, NAN});
  expect("", "exp(x)", x, {0, 0, inf, inf, NAN}, {});
  expect("", "1e8 * tanh(x)", {1e-8}, {1}, {1e8});
}

TEST_P(Pitfalls, ComposedActivationsAreAccurateInEveryBinade) {
  Numbers x;
  for (int exponent = -126; exponent < 128; ++exponent) {
    for (int sixteenths = 16; sixteenths < 32; ++sixteenths) {
      for (const int sign : {-1, 1}) x.push_back(std::ldexp(sign * sixteenths / 16.0, exponent));
    }
  }
  Trial t = trial("input x: float[32]\noutput a = softplus(x)\noutput b = gelu(x)");
  const Numbers softplus = t.set("x", x).output("a");
  const Numbers gelu = t.output("b");
  const auto tolerance = [](double exact) { return std::max(3e-7, std::ldexp(4.0, std::ilogb(exact + 1e-300) - 23)); };
  for (size_t i = 0; i < x.size(); ++i) {
    const double soft = std::max(x[i], 0.0) + std::log1p(std::exp(-std::abs(x[i])));
    const double gated = x[i] * std::erfc(-x[i] / std::sqrt(2)) / 2;
    ASSERT_NEAR(softplus[i], soft, tolerance(soft)) << x[i];
    ASSERT_NEAR(gelu[i], gated, tolerance(gated)) << x[i];
    ASSERT_TRUE(softplus[i] >= 0 && gelu[i] * x[i] >= 0) << x[i];
  }
}

TEST_P(Pitfalls, NaNPropagates) {
  for (const char* function :
       {"relu(x[0])", "maximum(x[0], x[1])", "maximum(x[1], x[0])", "clamp(x[0], 0, 1)", "max(x)", "min(flip(x, 0))"}) {
    expect("[2]", function, {NAN, 1}, {NAN}, {});
  }
}

TEST_P(Pitfalls, ALongMeanKeepsSixDigits) {
  Trial t = trial("input x: float[1000000]\noutput y = mean(x)");
  EXPECT_NEAR(t.set("x", Numbers(1000000, 0.1)).output("y")[0], 0.1, 1e-7);
}

TEST_P(Pitfalls, AFrozenLayerKeepsItsBytes) {
  Trial t = trial(R"(
    layer a = Linear(2, 2); layer b = Linear(2, 1); input x: float[2]
    train { loss = b(a(x)); optimizer = adamw(0.1, weight_decay = 0.5); freeze = [a] })");
  const Numbers a = t.variable("a.weight");
  const Numbers b = t.variable("b.weight");
  EXPECT_EQ(t.set("x", {1, 2}).train(2).variable("a.weight"), a);
  EXPECT_FALSE(near(t.variable("b.weight"), b, 0.01));
}

TEST_P(Pitfalls, ATiedWeightGetsOneUpdateFromTheSummedGradient) {
  Trial t = trial(R"(
    layer encode = Linear(2, 1, bias = false); input x: float[2]
    train { loss = sum(transpose(encode.weight) @ encode(x)); optimizer = sgd(0.5) })");
  EXPECT_EQ(t.model.variables.size(), 1);
  EXPECT_TRUE(near(t.set("encode.weight", {1, 2}).set("x", {3, 4}).gradient("encode.weight"), {20, 23}));
  EXPECT_TRUE(near(t.train(1).variable("encode.weight"), {-9, -9.5}));
}

TEST_P(Pitfalls, DropoutMasksAreSharedWithTheBackwardPassAndWithNothingElse) {
  const std::string text = R"(
    input x: float[64]
    param w: float[4, 64] = 1
    fn each(_, row) = (none, dropout(row))
    output y = concat([[dropout(w[0] * x), dropout(w[1] * x)], scan(each, none, w[2:] * x)[1]])
    train { loss = sum(y) })";
  Trial t = trial(text);
  t.set("x", Numbers(64, 1));
  EXPECT_EQ(t.gradient("w"), t.output("y"));
  std::set<Numbers> masks;
  for (const double step : {1, 2}) {
    const Numbers y = t.set("x", Numbers(128, 1)).set("step", {step}).output("y");
    for (auto at = y.begin(); at != y.end(); at += 64) masks.emplace(at, at + 64);
  }
  EXPECT_EQ(masks.size(), 2 * 2 * 4);
  EXPECT_EQ(Trial(text, GetParam(), frontend::Mode::Inference).set("x", Numbers(64, 1)).output("y"), Numbers(256, 1));
}

TEST_P(Pitfalls, PaddingBeyondTheLengthChangesNothing) {
  for (const char* cell : {"RNN", "GRU", "LSTM"}) {
    constexpr auto text = "input x: float[{}, 1]\ninput n: int\nlayer m = {}(1, 3)\ntrain {{ loss = sum(m(x{})[-1]) }}";
    Trial alone = trial(fmt::format(text, 2, cell, ""));
    Trial padded = trial(fmt::format(text, 4, cell, ", length = n"));
    alone.set("x", {0.5, -1});
    padded.set("x", {0.5, -1, NAN, inf}).set("n", {2});
    EXPECT_NEAR(padded.loss(), alone.loss(), float_tolerance) << cell;
    for (const char* parameter : {"m.weight_ih_l0", "m.weight_hh_l0"}) {
      EXPECT_TRUE(near(padded.gradient(parameter), alone.gradient(parameter), float_tolerance)) << cell;
    }
  }
}

TEST_P(Pitfalls, ARepeatedTokenGetsTheSumOfItsGradients) {
  Trial t = trial("input x: class(3)[2]\nlayer m = Embedding(3, 1, padding_idx = 0)\ntrain { loss = sum(m(x)) }");
  EXPECT_TRUE(near(t.set("x", {2, 2, 2, 0}).gradient("m.weight"), {0, 0, 1.5}));
  EXPECT_EQ(t.variable("m.weight")[0], 0);
}

TEST_P(Pitfalls, AdamsFirstStepIsTheLearningRate) {
  Trial t = trial("param w: float = 0\ninput x: float\ntrain { loss = w * x; optimizer = adam(1, (0.9, 0.99999), 0) }");
  EXPECT_TRUE(near(t.set("x", {3}).train(1).variable("w"), {-1}, float_tolerance));
}

Batch compiled(const Graph& graph, const Batch& inputs, size_t examples) {
  return run_compiled(graph, inputs, examples, {.batch = static_cast<int64_t>(examples)});
}

TEST(CompiledPitfalls, AMeanOverAMillionExamplesKeepsSixDigits) {
  EXPECT_NEAR(Trial("input x: float\ntrain { loss = x }", compiled).set("x", Numbers(1000000, 0.1)).loss(), 0.1, 1e-7);
}

INSTANTIATE_TEST_SUITE_P(Evaluated, Pitfalls, ::testing::Values(evaluate));
INSTANTIATE_TEST_SUITE_P(Compiled, Pitfalls, ::testing::Values(compiled));

}  // namespace
}  // namespace nnc::testing
