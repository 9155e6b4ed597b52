// The prelude's values and derivatives. Numbers with many digits are PyTorch's, in float64.
#include <cmath>

#include "trial.h"

namespace nnc::testing {
namespace {

Numbers wave(size_t count, double phase, double height) {
  Numbers values;
  for (size_t i = 0; i < count; ++i) values.push_back(height * std::sin(static_cast<double>(i) + phase));
  return values;
}

TEST(Prelude, FunctionsEqualTheirDefinitions) {
  const std::vector<std::pair<std::string, std::string>> table{
      {"relu(x)", "(x + abs(x)) / 2"},
      {"leaky_relu(x)", "maximum(x, x / 100)"},
      {"elu(x, 2)", "relu(x) + 2 * (exp(minimum(x, 0)) - 1)"},
      {"selu([1, -inf])", "[1.0507009873554805, -1.7580993408473766]"},
      {"gelu(x)", "x * (1 + erf(x / sqrt(2))) / 2"},
      {"gelu(x, 'tanh')", "x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x ** 3))) / 2"},
      {"silu(x)", "x / (1 + exp(-x))"},
      {"softplus(x, 2)", "log(1 + exp(2 * x)) / 2"},
      {"clamp(x, -1, 1)", "minimum(maximum(x, -1), 1)"},
      {"softmax(x)", "exp(x) / sum(exp(x), 1, keepdims = true)"},
      {"log_softmax(x, 0)", "x - log(sum(exp(x), 0))"},
      {"logsumexp(x)", "log(sum(exp(x)))"},
      {"logsumexp([[-inf, -inf], [inf, 0], [1e4, 0]], 1)", "[-inf, inf, 1e4]"},
      {"[var(x), std(x[0], correction = 0)]", "[sum(square(x - sum(x) / 6)) / 5, sqrt(var(x[0]) * 2 / 3)]"},
      {"[norm([3, -4]), norm([3, -4], p = 1), norm([3, -4], p = inf)]", "[5, 7, 4]"},
      {"argmax([[1, 3, 3], [2, nan, 5]])", "[1, 1]"},
      {"[mse([1, 4], [[0, 1]]), mae([1, 4], [0, 1]), huber([0.5, 4], [0, 1], reduction = 'sum')]", "[5, 2, 2.625]"},
      {"binary_cross_entropy(x, t, pos_weight = 3)", "-mean(3 * t * log(sigmoid(x)) + (1 - t) * log(sigmoid(-x)))"},
      {"cross_entropy(x, [2, 0])", "-(log_softmax(x)[0, 2] + log_softmax(x)[1, 0]) / 2"},
      {"cross_entropy(x[0], 1, label_smoothing = 0.3)", "cross_entropy(x[0], [0.1, 0.8, 0.1])"},
      {"[accuracy(x, [2, 2]), accuracy(x, t > 0.5), accuracy([-1], false), accuracy(x, t)]", "[0.5, 5 / 6, 1, 1]"},
      {"attention(x, t, x)", "softmax(x @ transpose(t) / sqrt(3)) @ x"},
      {"attention(x, t, x, causal = true)", "[x[0], attention(x, t, x)[1]]"},
      {"attention(x, t, x, mask = [[false, true], [false, false]])", "[x[1], zeros(3)]"},
      {"max_pool2d(x, 2, stride = 1, padding = (0, 1))", "[1.5, 1.5, 2, 2]"},
      {"avg_pool2d(x, 2, padding = 1)", "[-2, 2.5, 1.5, -0.75] / 4"},
      {"[cosine(0), cosine(0.5), cosine(2), warmup(1, 4), warmup(9, 4)]", "[1, 0.5, 0, 0.25, 1]"},
  };
  const std::string before = "param x = [[-2, 0.5, 2], [1.5, 0.25, -1]]\nlet t = [[0, 0.7, 1], [1, 0.2, 0]]";
  for (const auto& [function, definition] : table) {
    EXPECT_TRUE(near(value_of(function, before), value_of(definition, before))) << function;
  }
}

TEST(Prelude, LayersArePyTorchs) {
  const std::vector<std::tuple<std::string, std::string, Numbers>> table{
      {"Linear(3, 2)", "[3]", {1.05775541056, -0.124668094789}},
      {"LayerNorm(3)",
       "[2, 3]",
       {0.86671754843, 0.582270994437, -0.0240405720641, 0.00176194814487, 0.285655241038, 0.167051756381}},
      {"Conv1d(2, 2, 2, padding = 'same')",
       "[2, 2]",
       {1.43236980644, 0.578205974561, -0.726727910564, -0.129611686513}},
      {"Conv2d(2, 2, (2, 3), stride = 2, padding = 1, dilation = (2, 1), groups = 2)",
       "[2, 3, 2]",
       {0.758571767424, 0.161680994027, 0.771841929493, 0.194926072554}},
      {"RNN(3, 2)", "[2, 3]", {0.901184865307, 0.318503361766, 0.586130232427, 0.905282775455}},
      {"GRU(3, 2)", "[2, 3]", {-0.165705570307, -0.33478180081, -0.538468505918, 0.0133647487196}},
      {"LSTM(3, 2)", "[2, 3]", {-0.289705474589, -0.19714760397, -0.309528157328, 0.0801308988227}},
  };
  for (const auto& [layer, shape, expected] : table) {
    Trial trial(fmt::format("layer m = {0}\noutput y = m(reshape(cos(iota(zeros({1}).size)), {1}))", layer, shape));
    for (const Variable& v : trial.model.variables) trial.set(v.name, wave(trial.variable(v.name).size(), 1, 0.5));
    EXPECT_TRUE(near(trial.output("y"), expected)) << layer;
  }
}

TEST(Prelude, ClassWeightsAndIgnoredClassesArePyTorchs) {
  const std::vector<std::pair<std::string, Numbers>> table{
      {"cross_entropy(x, [2, 0, 1], weight = w)", {1.36046035318}},
      {"cross_entropy(x, [2, 0, 1], ignore_index = 0)", {1.19306134346}},
      {"cross_entropy(x, [2, 0, 1], 0, 'none', w, 1)", {0.108138333685, 0.313780863337, 0}},
      {"cross_entropy(x, [[0, 0.3, 0.7], [1, 0, 0], [0.2, 0.2, 0.6]], 0.2, weight = w)", {1.24144275123}},
      {"cross_entropy(x[0], 1, weight = w, reduction = 'sum')", {3.43255333474}},
      {"every_option", {1.83267717008}},
      {"grad(every_option, x)",
       {-0.0229291198036, -0.00780069124663, 0.0307298110503, 0, 0, 0, 0.00414071516498, -0.609590187118,
        0.605449471953}},
  };
  const std::string before = R"(
    param x = [[-2, 0.5, 2], [1.5, 0.25, -1], [0, 1, 3]]
    const w = [1, 2, 0.5]
    let every_option = cross_entropy(x, [2, -100, 1], label_smoothing = 0.2, weight = w, ignore_index = -100))";
  for (const auto& [loss, expected] : table) EXPECT_TRUE(near(value_of(loss, before), expected)) << loss;
}

TEST(Prelude, PadsArePyTorchs) {
  const std::vector<std::tuple<std::string, Numbers, Numbers>> table{
      {"padded([2, 1])", {3, 2, 1, 2, 3, 2, 6, 5, 4, 5, 6, 5}, {1, 1, 1, 2, 3, 3, 4, 4, 4, 5, 6, 6}},
      {"padded([1, 0, 0, 1])", {2, 1, 2, 3, 5, 4, 5, 6, 2, 1, 2, 3}, {1, 1, 2, 3, 4, 4, 5, 6, 4, 4, 5, 6}},
      {"padded([-1, 2])", {2, 3, 2, 1, 5, 6, 5, 4}, {2, 3, 3, 3, 5, 6, 6, 6}},
      {"padded([2, -2])", {3, 2, 1, 6, 5, 4}, {1, 1, 1, 4, 4, 4}},
      {"grad(sum(square(padded([2, 1, 1, 0]))), x)", {2, 12, 12, 16, 60, 48}, {12, 8, 24, 24, 10, 24}},
  };
  const std::string before = "param x = [[1, 2, 3], [4, 5, 6]]\nfn padded(widths) = pad(x, widths, mode = ";
  for (const auto& [expression, reflected, replicated] : table) {
    EXPECT_TRUE(near(value_of(expression, before + "'reflect')"), reflected)) << expression;
    EXPECT_TRUE(near(value_of(expression, before + "'replicate')"), replicated)) << expression;
  }
}

TEST(Prelude, OptimizersArePyTorchs) {
  const std::vector<std::pair<std::string, Numbers>> table{
      {"sgd(0.1)", {0.0512, -1.2288}},
      {"sgd(0.1, momentum = 0.9, dampening = 0.3)", {-1.8604864, 0.4524576}},
      {"sgd(0.1, 0.9, nesterov = true, weight_decay = 0.1)", {-0.103019334678, 1.0401476337}},
      {"adam()", {1.99600011312, -2.99600007534}},
      {"adam(0.1, (0.5, 0.9), 1e-3, 0.1)", {1.60635577515, -2.60412701376}},
      {"adamw(0.1)", {1.59415291805, -2.58956258356}},
      {"rmsprop()", {1.72771381391, -2.72530631341}},
      {"rmsprop(0.1, momentum = 0.5, centered = true, weight_decay = 0.1)", {-0.498998830105, 0.289284099335}},
      {"adagrad()", {1.97222256669, -2.97220011761}},
      {"adagrad(0.1, 0.2, 0.1, 0.5)", {1.77333594307, -2.77247857798}},
  };
  for (const auto& [optimizer, expected] : table) {
    Trial trial("param w = [2, -3]\ntrain { loss = 3 * w[0] ** 2 + w[1] ** 2; optimizer = " + optimizer + " }");
    EXPECT_TRUE(near(trial.train(4).variable("w"), expected)) << optimizer;
  }
}

TEST(Prelude, AUsersOptimizerKeepsStateAndUsesAnother) {
  Trial trial(R"(
    optimizer lookahead(w, g, inner) {
      state slow = w
      let fast = inner(w, g)
      let met = (slow + fast) / 2
      next slow = where(step % 2 == 0, met, slow)
      return where(step % 2 == 0, met, fast)
    }
    param w: float = 10
    train { loss = w; optimizer = lookahead(sgd(step)) })");
  EXPECT_TRUE(near(trial.train(4).variable("w"), {5}));
}

TEST(Prelude, BatchNormUsesTheBatchInTrainingAndItsAveragesAfter) {
  const std::string text =
      "input x: float[1, 2]\nlayer m = BatchNorm(1, eps = 0)\noutput y = m(x)\ntrain { loss = sum(y) }";
  Trial training(text);
  EXPECT_TRUE(near(training.set("x", {1, 1, 5, 5}).output("y"), {-1, -1, 1, 1}));
  EXPECT_TRUE(near(training.train(1).variable("m.running_mean"), {0.3}));
  EXPECT_TRUE(near(training.variable("m.running_var"), {0.9 + 0.1 * 16 / 3}));
  Trial inference(text, evaluate, frontend::Mode::Inference);
  EXPECT_TRUE(
      near(inference.set("m.running_mean", {1}).set("m.running_var", {4}).set("x", {1, 5}).output("y"), {0, 2}));
}

TEST(Prelude, ARecurrentLayerResumesFromAState) {
  for (const std::string cell : {"RNN", "GRU", "LSTM"}) {
    const std::string before = "layer m = " + cell + "(2, 3)\nparam x: float[5, 2] = normal()";
    const Numbers expected = value_of("m(x)[-1]", before);
    EXPECT_TRUE(near(value_of("m(x[2:], initial = m.last(x, length = 2))[-1]", before), expected)) << cell;
    EXPECT_TRUE(near(value_of("m.step(m.last(x[:-1]), x[-1])[1]", before), expected)) << cell;
  }
}

TEST(Prelude, DerivativesAtKinksArePyTorchs) {
  const std::vector<std::pair<std::string, Numbers>> table{
      {"abs(x)", {0, 0}},
      {"relu(x)", {0, 0}},
      {"sqrt(relu(x - 1))", {0, 0}},
      {"max(x)", {0.5, 0.5}},
      {"maximum(x, 0)", {0.5, 0.5}},
      {"clamp(x, 0, 1)", {1, 1}},
      {"max_pool2d([x, x], 2)", {1, 0}},
      {"softplus(x)", {0.5, 0.5}},
      {"elu(x)", {1, 1}},
      {"x + floor(x) + sign(x)", {1, 1}},
      {"binary_cross_entropy(x[0], 1)", {-0.5, 0}},
  };
  for (const auto& [function, expected] : table) {
    EXPECT_TRUE(near(value_of("grad(sum(" + function + "), x)", "param x = zeros(2)"), expected)) << function;
  }
}

/// Functions that give their own derivative could be right at first order only, so the second is checked too.
TEST(Prelude, FirstAndSecondDerivativesMatchDifferences) {
  for (const std::string function : {"relu(x)",
                                     "selu(x)",
                                     "gelu(x)",
                                     "gelu(x, 'tanh')",
                                     "silu(x)",
                                     "softplus(x, 2)",
                                     "softmax(x, 0)",
                                     "log_softmax(x)",
                                     "logsumexp(x, 1)",
                                     "std(x, 1)",
                                     "norm(x)",
                                     "huber(x, 0, 0.7)",
                                     "cross_entropy(x, [2, 0])",
                                     "cross_entropy(x, softmax(x * x))",
                                     "binary_cross_entropy(x, x * x, 2)",
                                     "attention(x, x, x, true)",
                                     "max_pool2d(x, 2, 1)",
                                     "layer_norm(x)",
                                     "conv(x)",
                                     "rnn(x)",
                                     "gru(x, length = 1)",
                                     "lstm(x)"}) {
    Trial trial(R"(
      layer layer_norm = LayerNorm(3); layer conv = Conv1d(2, 2, 2, padding = 1, groups = 2)
      layer rnn = RNN(3, 2); layer gru = GRU(3, 2); layer lstm = LSTM(3, 2)
      input x: float[2, 3]
      fn scalar(y) = sum(sin(flatten(y) + iota(y.size)))
      output u = scalar()" +
                function + R"()
      output du = grad(u, x)
      output v = scalar(du)
      output dv = grad(v, x))");
    constexpr double nudge = 1e-5;
    const Numbers x = wave(6, 0.3, 1.2);
    Numbers nudged;
    for (size_t i = 0; i < 2 * x.size(); ++i) {
      nudged.insert(nudged.end(), x.begin(), x.end());
      nudged[i * x.size() + i / 2] += i % 2 == 0 ? nudge : -nudge;
    }
    for (const std::string name : {"u", "v"}) {
      const Numbers values = trial.set("x", nudged).output(name);
      Numbers slopes;
      for (size_t i = 0; i < values.size(); i += 2) slopes.push_back((values[i] - values[i + 1]) / (2 * nudge));
      EXPECT_TRUE(near(trial.set("x", x).output("d" + name), slopes, 1e-6)) << function << ' ' << name;
    }
  }
}

}  // namespace
}  // namespace nnc::testing
