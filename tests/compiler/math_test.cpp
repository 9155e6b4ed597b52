// The vector math over every binade, and sums that must not drift.
#include <cmath>
#include <limits>

#include <gtest/gtest.h>

#include "compiler/transforms/programs.h"
#include "tests/support/compiled/run.h"

namespace nnc::testing {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// Both signs of every normal float32 binade, finely where the functions bend, and the special values.
std::vector<double> sweep() {
  std::vector<double> values{0, infinity, -infinity, std::nan(""), 1e-8F, 88.5, -1, 1};
  for (int exponent = -125; exponent < 127; ++exponent) {
    const int steps = std::abs(exponent) < 8 ? 300 : 5;
    for (int step = 0; step < steps; ++step)
      for (int sign : {-1, 1})
        values.push_back(static_cast<float>(sign * std::ldexp(1 + (step + 0.37) / steps, exponent)));
  }
  return values;
}

struct Function {
  std::string formula;
  double absolute = 0;  // the error that is allowed where 4 ulp is less
  double low = -infinity;
  double high = infinity;
};

const std::vector<Function> functions{{"tanh(x)", 0, -1, 1},
                                      {"sigmoid(x)", 0, 0, 1},
                                      {"exp(x)", 0, 0},
                                      {"expm1(x)", 0, -1},
                                      {"log(x)"},
                                      {"log1p(x)"},
                                      {"erf(x)", 0, -1, 1},
                                      {"sin(x)", 0, -1, 1},
                                      {"cos(x)", 0, -1, 1},
                                      {"softplus(x)", 3e-7, 0},
                                      {"gelu(x)", 3e-7, -0.17},
                                      {"x ** 1.3125"},
                                      {"x ** -33"},
                                      {"1.25 ** x"},
                                      {"(-2.0) ** floor(x)"},
                                      {"relu(x)", 0, 0},
                                      {"maximum(x, -x)", 0, 0},
                                      {"x % 60", 0, 0, 60},
                                      {"x % -0.375", 0, -0.375, 0},
                                      {"float(int(x))"},
                                      {"float(int(x) // -3) + float(int(x) % 7) + float(int(x) % 8)"}};

bool is_close(const Function& function, Precision precision, double exact, double actual) {
  const bool is_double = precision == Precision::F64;
  const double rounded = is_double ? exact : static_cast<float>(exact);
  if (!std::isfinite(rounded)) return std::isnan(exact) ? std::isnan(actual) : actual == rounded;
  // Results near the least normal number may be flushed to 0.
  const double floor = is_double ? 1e-306 + function.absolute * 1e-8 : 4e-38 + function.absolute;
  const double ulp = exact == 0 ? 0 : std::ldexp(1.0, std::ilogb(exact) - (is_double ? 52 : 23));
  return std::abs(actual - exact) <= std::max(4 * ulp, floor) && function.low <= actual && actual <= function.high;
}

TEST(VectorMath, IsWithinFourUlpAndInRange) {
  const std::vector<double> xs = sweep();
  std::string text = fmt::format("input x: float[{}]\n", xs.size());
  for (size_t index = 0; index < functions.size(); ++index)
    text += fmt::format("output y{} = {}\n", index, functions[index].formula);
  const Model model = model_of(text);
  const Graph graph = transforms::prediction(model, model.outputs);
  const Batch inputs{{"x", {{{std::ssize(xs)}, xs}}}};
  const Batch exact = evaluate(graph, inputs);

  for (const std::string& cpu : runnable_cpus()) {
    for (Precision precision : {Precision::F32, Precision::F64}) {
      SCOPED_TRACE(cpu + (precision == Precision::F64 ? " float64" : " float32"));
      const Batch actual = run_compiled(graph, inputs, 1, {.precision = precision, .cpu = cpu});
      for (size_t index = 0; index < functions.size(); ++index) {
        const std::string name = transforms::value_result(fmt::format("y{}", index));
        const std::vector<double>& wanted = exact.at(name)[0].values;
        const std::vector<double>& got = actual.at(name)[0].values;
        size_t at = 0;
        while (at < xs.size() && is_close(functions[index], precision, wanted[at], got[at])) ++at;
        EXPECT_EQ(at, xs.size()) << fmt::format("{} at {} is {}, not {}", functions[index].formula, xs[at], got[at],
                                                wanted[at]);
      }
    }
  }
}

// Otherwise a maximum over mirrored inputs would break a tie, and send the whole gradient to one of them.
TEST(VectorMath, OddAndEvenFunctionsAreExactlySo) {
  std::vector<double> xs = sweep();
  std::erase_if(xs, [](double x) { return !std::isfinite(x); });
  std::vector<double> mirrored;
  for (const double x : xs) mirrored.push_back(-x);
  const Model model = model_of(fmt::format(R"(input x: float[{0}]
input minus: float[{0}]
output of_tanh = sum(abs(tanh(x) + tanh(minus)))
output of_erf = sum(abs(erf(x) + erf(minus)))
output of_sin = sum(abs(sin(x) + sin(minus)))
output of_cos = sum(abs(cos(x) - cos(minus))))",
                                           xs.size()));
  const Graph graph = transforms::prediction(model, model.outputs);
  const Batch inputs{{"x", {{{std::ssize(xs)}, xs}}}, {"minus", {{{std::ssize(xs)}, mirrored}}}};
  for (const std::string& cpu : runnable_cpus())
    for (Precision precision : {Precision::F32, Precision::F64})
      for (const auto& [name, gap] : run_compiled(graph, inputs, 1, {.precision = precision, .cpu = cpu}))
        EXPECT_EQ(gap[0].values[0], 0) << name << " " << cpu;
}

TEST(VectorMath, DividesEachLaneByItsOwnConstant) {
  const Model model = model_of("input n: int\noutput y = concat([n // (iota(5) + 2), n % (iota(5) + 1)])");
  const Batch outputs = run_compiled(transforms::prediction(model, model.outputs), {{"n", {{{}, {7}}}}}, 1, {});
  EXPECT_EQ(outputs.begin()->second[0].values, (std::vector<double>{3, 2, 1, 1, 1, 0, 1, 1, 3, 2}));
}

TEST(VectorMath, DifferentiatesARemainder) {
  const Model model =
      model_of("input a: float\ninput b: float\nlet r = a % b\noutput y = stack([r, grad(r, a), grad(r, b)])");
  const Batch inputs{{"a", {{{}, {-7.5}}}}, {"b", {{{}, {2}}}}};
  const Batch outputs = run_compiled(transforms::prediction(model, model.outputs), inputs, 1, {});
  EXPECT_EQ(outputs.begin()->second[0].values, (std::vector<double>{0.5, 1, 4}));
}

TEST(Sums, KeepSixDigitsOverAMillionTerms) {
  const Model model = model_of("input x: float[1000, 1000]\noutput all = mean(x)\noutput columns = mean(x, 0)[3]");
  const Batch inputs{{"x", {{{1000, 1000}, std::vector(1'000'000, 0.1)}}}};
  for (const auto& [name, result] : run_compiled(transforms::prediction(model, model.outputs), inputs, 1, {}))
    EXPECT_NEAR(result[0].values[0], 0.1, 5e-8) << name;
}

}  // namespace
}  // namespace nnc::testing
