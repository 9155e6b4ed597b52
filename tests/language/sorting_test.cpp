// Sorting, scattering and their kin, against the standard library, both evaluated and compiled.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/support/compiled/run.h"
#include "trial.h"

namespace nnc::testing {
namespace {

constexpr double inf = INFINITY;

Batch compiled(const Graph& graph, const Batch& inputs, size_t examples) {
  return run_compiled(graph, inputs, examples, {.batch = static_cast<int64_t>(examples)});
}

class Sorting : public ::testing::TestWithParam<Runner> {};

TEST_P(Sorting, IsStableForAnyLength) {
  for (const int n : {1, 2, 3, 8, 9, 37}) {
    Numbers x;
    Numbers up;
    Numbers down;
    for (uint32_t example = 0; example < 3; ++example) {
      Numbers row;
      for (int i = 0; i < n; ++i) row.push_back(op::hash(example, i) % 11);
      Numbers order(n);
      std::iota(order.begin(), order.end(), 0);
      for (const auto& [sign, all] : {std::pair{1, &up}, {-1, &down}}) {
        std::ranges::sort(order, {},
                          [&](double place) { return std::pair(sign * row[static_cast<size_t>(place)], place); });
        all->insert(all->end(), order.begin(), order.end());
      }
      x.insert(x.end(), row.begin(), row.end());
    }
    Trial trial(fmt::format("input x: float[{}]; output up = argsort(x); output down = argsort(int(x), 0, true)", n),
                GetParam());
    EXPECT_EQ(trial.set("x", x).output("up"), up) << n;
    EXPECT_EQ(trial.output("down"), down) << n;
  }
}

TEST_P(Sorting, TakesNanForTheLargest) {
  Trial trial("input x: float[5]; output y = sort(x)[0]; output (top, places) = topk(x, 3)", GetParam());
  trial.set("x", {NAN, inf, -inf, NAN, 2});
  EXPECT_TRUE(near(trial.output("y"), {-inf, 2, inf, NAN, NAN}));
  EXPECT_EQ(trial.output("places"), (Numbers{0, 3, 1}));
}

TEST_P(Sorting, SendsEachGradientBackToItsPlace) {
  Trial trial(R"(
    input x: float[3, 2]
    output least = topk(x, 2, axis = 0, largest = false)[0]
    output slope = grad(sum(least * [[1, 2], [3, 4]]), x)
    output totals = cumsum(x, 0)
    output counts = grad(sum(totals), x))",
              GetParam());
  trial.set("x", {5, 1, 3, 9, 4, 2});
  EXPECT_EQ(trial.output("least"), (Numbers{3, 1, 4, 2}));
  EXPECT_EQ(trial.output("slope"), (Numbers{0, 2, 1, 0, 3, 4}));
  EXPECT_EQ(trial.output("totals"), (Numbers{5, 1, 8, 10, 12, 12}));
  EXPECT_EQ(trial.output("counts"), (Numbers{3, 3, 2, 2, 1, 1}));
}

TEST_P(Sorting, ScatterAddsRowsAndShowsAWrongIndex) {
  Trial trial(R"(
    input x: float[3, 2]
    input i: int[3]
    output y = scatter_add(x, i, 2)
    output slope = grad(sum(square(y)), x))",
              GetParam());
  trial.set("x", {1, 2, 3, 4, 5, 6}).set("i", {1, 0, -1});
  EXPECT_EQ(trial.output("y"), (Numbers{3, 4, 6, 8}));
  EXPECT_EQ(trial.output("slope"), (Numbers{12, 16, 6, 8, 12, 16}));
  EXPECT_TRUE(near(trial.set("i", {1, 0, 2}).output("y"), Numbers(4, NAN)));
}

TEST_P(Sorting, RoundsHalvesToEven) {
  Trial trial("input x: float[7]; output y = round(x); output tens = round(10 * x, -1)", GetParam());
  trial.set("x", {0.5, 1.5, -2.5, -0.25, 2.75, 8388609, -inf});
  EXPECT_EQ(trial.output("y"), (Numbers{0, 2, -2, 0, 3, 8388609, -inf}));
  EXPECT_TRUE(near(trial.output("tens"), {0, 20, -20, 0, 30, 83886090, -inf}, 1e-6));
}

TEST_P(Sorting, Atan2IsRightInEveryQuadrant) {
  const Numbers values{0.0, -0.0, 0x1p-70, -0.01, 0.7, 1, -1, 3, -0x1p30, inf, -inf, NAN};
  Numbers ys;
  Numbers xs;
  for (const double y : values) {
    ys.insert(ys.end(), values.size(), y);
    xs.insert(xs.end(), values.begin(), values.end());
  }
  Trial trial("input y: float; input x: float; output a = atan2(y, x); output slopes = [grad(a, y), grad(a, x)]",
              GetParam());
  const Numbers angles = trial.set("y", ys).set("x", xs).output("a");
  const double tolerance = GetParam() == evaluate ? 1e-15 : 3e-7;
  for (size_t i = 0; i < angles.size(); ++i) {
    const double right = std::atan2(ys[i], xs[i]);
    const double unit = right == 0 || std::isnan(right) ? 1 : right;
    EXPECT_TRUE(near({angles[i] / unit}, {right / unit}, tolerance)) << ys[i] << ", " << xs[i];
  }
  EXPECT_TRUE(
      near(trial.set("y", {3, 0, 0}).set("x", {-4, 2, 0}).output("slopes"), {-0.16, -0.12, 0.5, 0, 0, 0}, 1e-6));
}

INSTANTIATE_TEST_SUITE_P(Evaluated, Sorting, ::testing::Values(evaluate));
INSTANTIATE_TEST_SUITE_P(Compiled, Sorting, ::testing::Values(compiled));

TEST(TakeAlongAxis, StretchesTheOtherAxes) {
  const std::string x = "let x = [[1, 2, 3], [4, 5, 6]]";
  EXPECT_EQ(value_of("take_along_axis(x, [[2, 0], [-1, 1]])", x), (Numbers{3, 1, 6, 5}));
  EXPECT_EQ(value_of("take_along_axis(x, [[1, 0, 1]], 0)", x), (Numbers{4, 2, 6}));
  EXPECT_EQ(value_of("take_along_axis(x, [[1]], 1)", x), (Numbers{2, 5}));
  EXPECT_THROW(value_of("take_along_axis(x, [1], 1)", x), Error);
  EXPECT_THROW(value_of("topk(x, 4)[0]", x), Error);
  EXPECT_EQ(value_of("cumsum([true, false, true])"), (Numbers{1, 1, 2}));
}

TEST(ListOfLayers, IsNumberedAsASequential) {
  const Trial trial(R"(
    layer body = [Linear(2, 3, bias = false), relu, [Linear(3, 1, bias = false)]]
    layer sparse = [none, Linear(1, 1, bias = false)]
    output y = sparse[1](body(ones(2))))");
  std::vector<std::string> names;
  for (const Variable& variable : trial.model.variables) names.push_back(variable.name);
  EXPECT_EQ(names, (std::vector<std::string>{"body.0.weight", "body.2.0.weight", "sparse.1.weight"}));
  EXPECT_THROW(Trial("layer body = [Linear(2, 3), 4]"), Error);
}

}  // namespace
}  // namespace nnc::testing
