// What operators, indexing, functions, scans and draws mean.
#include <cmath>
#include <numeric>
#include <set>

#include "trial.h"

namespace nnc::testing {
namespace {

using Table = std::vector<std::pair<std::string, Numbers>>;

void expect_values(const Table& table, const std::string& before = "") {
  for (const auto& [expression, expected] : table)
    EXPECT_TRUE(near(value_of(expression, before), expected)) << expression;
}

TEST(Operators, FollowPythonAtCompileTimeAndAtRunTime) {
  const Table table{
      {"1 + two * 3 - 4 / 8", {6.5}},
      {"-two ** 2", {-4}},
      {"two ** 3 ** 2", {512}},
      {"[two ** -1, (2 * two) ** -0.5]", {0.5, 0.5}},
      {"[(two + 7) ** 0.5, two ** 0, 1.5 ** two]", {3, 1, 2.25}},
      {"[-7 // two, 7 // -two, -7 % two, 7 % -two]", {-4, -4, 1, -1}},
      {"[1 // (0.05 * two), 1e17 % (30 * two), 4.0 % -two]", {9, 40, 0}},
      {"[-7.5 // two, -7.5 % two, 7 / two]", {-4, 0.5, 3.5}},
      {"[1 < two < 3, 1 < two < 2, not two == 2 or true and two >= 3, two != 2.0]", {1, 0, 0, 0}},
      {"(two > 1) + (two > 0)", {2}},
      {"[5, 6][two ** 0]", {6}},
      {"[int(-1.4 * two), floor(-1.4 * two), sign(-two), abs(-two), bool(two)]", {-2, -3, -1, 2, 1}},
      {"where(two > 1, 1, 0.5) + minimum(two, 1) + maximum(two, 1.5)", {4}},
      {"two * 3_000_000_000.0 + .5e1", {6000000005}},
  };
  expect_values(table, "let two = 2");
  expect_values(table, "param p: float = 2\nlet two = int(p)");
}

TEST(Operators, CompileTimeIntegersKeepAll64Bits) {
  expect_values(
      {{"[big + 1 == big, big + 1 != big, big < big + 1, big >= big + 1, [big] == [big + 1]]", {0, 1, 1, 0, 0}},
       {"int(big - 1 + big) % 10", {7}}},
      "const big = 2 ** 62");
}

TEST(Operators, StretchOneOperand) {
  expect_values({{"[[1], [2]] * [[1, 2], [3, 4]]", {1, 2, 6, 8}},
                 {"broadcast([[1], [2]], [2, 2]) - [1, 2]", {0, -1, 1, 0}},
                 {"(ones([1, 1]) + ones(2)).shape", {1, 2}},
                 {"[1, 2] == 2", {0, 1}},
                 {"[1, 2] == [1, 3]", {0}},
                 {"[[1, 2], [3, 4]] @ [1, 1]", {3, 7}},
                 {"[1, 1] @ [[1, 2], [3, 4]]", {4, 6}},
                 {"(ones([5, 1, 2, 3]) @ ones([4, 3, 7])).shape", {5, 4, 2, 7}},
                 {"einsum('ii', [[1, 2], [3, 4]])", {5}},
                 {"einsum('ji', [[1, 2], [3, 4]])", {1, 3, 2, 4}},
                 {"einsum('i,ij,k->kj', [1, 2], [[1, 2], [3, 4]], [1, 10])", {7, 10, 70, 100}}});
}

TEST(Indexing, IsNumPys) {
  expect_values({{"x[1, -1]", {20, 21, 22, 23}},
                 {"x[0, ::2, 1:-1]", {1, 2, 9, 10}},
                 {"x[0, 0, ::-2]", {3, 1}},
                 {"x[0, 0, -9:99]", {0, 1, 2, 3}},
                 {"x[..., none, 0].shape", {2, 3, 1}},
                 {"x[:, [2, 0], [1, -1]]", {9, 3, 21, 15}},
                 {"x[[1, 0], :, [0, 3]]", {12, 16, 20, 3, 7, 11}},
                 {"x[0, :, [0, 3]]", {0, 4, 8, 3, 7, 11}},
                 {"x[:, 0, argmax([0, 5, 1])]", {1, 13}},
                 {"[*x.shape[:-1], len(x), x.ndim, x.size]", {2, 3, 2, 3, 24}}},
                "let x = reshape(iota(24), [2, 3, 4])");
}

TEST(Indexing, AnIntOutOfRangeGivesNoOrdinaryValue) {
  Trial trial(
      "input i: int\noutput a = [1.0, 2, 3][i]\noutput b = cross_entropy(zeros(2), i)\noutput c = one_hot(i, 1)");
  trial.set("i", {0, -1, -3, 3, -4});
  EXPECT_TRUE(near(trial.output("a"), {1, 3, 1, NAN, NAN}));
  EXPECT_TRUE(near(trial.output("b"), {std::log(2), NAN, NAN, NAN, NAN}));
  EXPECT_TRUE(near(trial.output("c"), {1, NAN, NAN, NAN, NAN}));
}

TEST(Shapes, Rearrange) {
  expect_values({{"transpose(x)", {1, 4, 2, 5, 3, 6}},
                 {"permute(unsqueeze(x, 0), [2, 0, 1]).shape", {3, 1, 2}},
                 {"flip(x, 1)", {3, 2, 1, 6, 5, 4}},
                 {"concat([x, [[0.5], [0]]], axis = 1)", {1, 2, 3, 0.5, 4, 5, 6, 0}},
                 {"stack([x[0], x[1]], -1)", {1, 4, 2, 5, 3, 6}},
                 {"split(x, 2, axis = 1)[1]", {3, 6}},
                 {"split(x[0], [1, 2])[1]", {2, 3}},
                 {"pad(x, [1, -2, 0, 1], value = 9)", {9, 1, 9, 4, 9, 9}},
                 {"windows(flatten(x), 0, 2, stride = 3, dilation = 2)", {1, 3, 4, 6}},
                 {"flatten(zeros([2, 3, 4, 5]), 1, 2).shape", {2, 12, 5}},
                 {"one_hot(argmin(x))", {1, 0, 0, 1, 0, 0}}},
                "let x = [[1, 2, 3], [4, 5, 6]]");
}

TEST(Scopes, NamesShadowAndFunctionsKeepTheirs) {
  expect_values({{"[before(1), after(1), twice(after, 1), offset(1), offset(1, by = 5)]", {1, -1, 1, 3, 6}},
                 {"[m(1), m.k, m.half(), row(1), row[1:](1), row[0](1, 3)]", {4, 4, 2, 8, 4, 6}}},
                R"(
    fn before(x) = abs(x)
    fn abs(x) = -x
    fn after(input) = abs(input)
    fn twice(f, x) = f(f(x))
    fn offset(x, by = 2 * x) = x + by
    module Scale(k) {
      const k = 2 * k
      fn half() = k / 2
      fn forward(x, more = 1) = k * x * more
    }
    layer m = Scale(2)
    layer row[3] = Scale(1))");
}

TEST(Scan, CarriesTuplesAndSeesItsScope) {
  expect_values({{"scan(add, 0, x)[1]", {1, 3, 6}},
                 {"scan(add, 0, x, reverse = true)[1]", {6, 5, 3}},
                 {"scan(pick, 0.5, [x])[0].classes", {0}},
                 {"scan(fibonacci, (0, 1), iota(10))[0][0]", {55}},
                 {"scan(weigh, none, (x, 2 * x))[1][1]", {6, 24, 54}},
                 {"scan(nest, 0, [x, x])[1]", {1, 3, 6, 7, 9, 12}},
                 {"grad(scan(multiply, 1, x)[0], x)", {6, 3, 2}},
                 {"grad(grad(scan(power, 1, x)[0], k), k)", {18}}},
                R"(
    param x = [1, 2, 3]
    param k: float = 3
    fn add(total, v) = (total + v, total + v)
    fn pick(_, row) = (argmax(row), none)
    fn fibonacci(pair, _) = ((pair[1], pair[0] + pair[1]), none)
    fn weigh(_, pair) = (none, (pair[0], k * pair[0] * pair[1]))
    fn nest(total, row) = scan(add, total, row)
    fn multiply(product, v) = (product * v, none)
    fn power(product, _) = (product * k, none))");
}

TEST(Derivatives, CanBeCutOrGiven) {
  expect_values({{"grad(x * stop_gradient(x), x)", {2.5}},
                 {"[rounded, grad(rounded, x), grad(grad(rounded, x), x)]", {2, 6.25, 5}},
                 {"[grad(x * sin(edge), edge), grad(grad(x * sum(pair ** 3), pair)[1], pair)[1]]", {2.5, 30}},
                 {"grad(grad(grad(x ** 5, x), x), x)", {375}}},
                R"(
    param x: float = 2.5
    let rounded = with_derivative(floor(x), x, x * x)
    let edge = broadcast(0.0, [])
    let pair = float([1, 2]))");
}

double mean_of(const Numbers& x) { return std::accumulate(x.begin(), x.end(), 0.0) / static_cast<double>(x.size()); }

TEST(Draws, HaveTheirDistributions) {
  const Trial trial(R"(
    let u = uniform(1, 3, shape = 20000)
    let z = normal(ones(20000), 2) - 1
    output moments = [mean(u), var(u), min(u), max(u), mean(z), std(z), mean(z ** 4) / 48, mean(z[1:] * z[:-1]) / 4]
    output kept = dropout(ones(20000), 0.25))");
  EXPECT_TRUE(near(trial.output("moments"), {2, 1.0 / 3, 1, 3, 0, 2, 1, 0}, 0.04));
  EXPECT_NEAR(mean_of(trial.output("kept")), 1, 0.02);
}

TEST(Draws, AreIndependent) {
  Trial trial(R"(
    input x: float
    module Noise { fn forward() = uniform(shape = 2) }
    layer a = Noise()
    layer b = Noise()
    fn inner(_, t) = (none, a())
    fn outer(_, t) = scan(inner, none, iota(2))
    output all = concat([a(), a(), b(), flatten(scan(outer, none, iota(2))[1])]))");
  trial.set("x", {0, 0});
  std::set<double> seen;
  for (const char* counter : {"epoch", "seed", "step", "stage"}) {
    const Numbers all = trial.set(counter, {2}).output("all");
    seen.insert(all.begin(), all.end());
  }
  EXPECT_EQ(seen.size(), 4 * 2 * 14);
}

TEST(Draws, CanBeClassesAndLengths) {
  expect_values({{"sum(one_hot(n, 4))", {1}},
                 {"embed(n).shape", {2}},
                 {"cell(ones([5, 1]), length = n)[-1] == cell(ones([5, 1]))[n - 1]", {1}}},
                "let n = int(uniform(1, 4))\nlayer embed = Embedding(4, 2, padding_idx = 0)\nlayer cell = RNN(1, 1)");
}

TEST(Draws, InitialValuesDependOnlyOnTheName) {
  const Trial alone("layer b = Linear(2, 2)\noutput y = b(ones(2))");
  const Trial among("layer a = Linear(2, 2)\nlayer b = Linear(2, 2)\noutput y = b(a(normal(shape = 2)))");
  EXPECT_EQ(alone.variable("b.weight"), among.variable("b.weight"));
  EXPECT_NE(among.variable("a.weight"), among.variable("b.weight"));
}

}  // namespace
}  // namespace nnc::testing
