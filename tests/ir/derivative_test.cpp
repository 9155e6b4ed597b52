// Every primitive's derivative against finite differences, and the rules for where none exists.
#include <algorithm>
#include <cmath>
#include <functional>

#include <gtest/gtest.h>

#include "ir/graph/dependence.h"
#include "ir/graph/differentiate.h"
#include "ir/graph/ops/rules.h"
#include "tests/support/difference.h"
#include "tests/support/random_graph.h"

namespace nnc {
namespace {

using enum op::Elementwise;
using op::Role;
using Function = std::function<Value(Value)>;

Tensor finite_differences(Graph graph, ValueId u, Batch inputs, const std::string& name, size_t examples, size_t most) {
  constexpr double step = 1e-6;
  graph.outputs = {{"u", u}};
  Tensor slopes = inputs[name][0];
  slopes.values.resize(std::min(most, slopes.values.size()));
  for (size_t i = 0; i < slopes.values.size(); ++i) {
    const auto at = [&, middle = slopes.values[i]](double offset) {
      inputs[name][0].values[i] = middle + offset;
      const double value = evaluate(graph, inputs, examples)["u"][0].values[0];
      inputs[name][0].values[i] = middle;
      return value;
    };
    slopes.values[i] = (at(step) - at(-step)) / (2 * step);
  }
  return slopes;
}

/// A scalar that depends on each element in its own way.
Value score(Value y) {
  const Value places = y.builder->add(op::Iota{element_count(y.shape())});
  return sum(math::sin(y + reshape(convert(places, DType::Float), y.shape())));
}

/// Checks the first three derivatives of `f`, each against differences of the one before.
void check(const Shape& shape, const Function& f) {
  Graph graph;
  Builder builder{graph};
  const Value x = builder.input("x", Role::Variable, {DType::Float, shape});
  double next = 0;
  const Batch inputs{{"x", {op::tabulate(shape, [&](const op::Index&) { return 0.6 + 0.3 * std::sin(next += 1.7); })}}};

  constexpr double rounding = 1e-9;  // of a difference of scores
  Value u = score(f(x));
  for (int order = 1; order <= 3; ++order) {
    const Value g = grad(u, x);
    graph.outputs = {{"g", g.id}};
    const Batch expected{{"g", {finite_differences(graph, u.id, inputs, "x", 1, SIZE_MAX)}}};
    EXPECT_EQ(testing::difference(expected, evaluate(graph, inputs), 1e-7, rounding), "") << "order " << order;
    u = score(g / 16);  // Gentle, so that the differences stay accurate.
  }
}

Value row(Value x, int index) { return reshape(slice(x, 0, index, 1), {x.shape().begin() + 1, x.shape().end()}); }

Value make(const Op& op, const std::vector<Value>& operands) { return operands[0].builder->add(op, operands); }

/// Scans `step(carry, row, invariant)` over `xs`, and joins the last carry to the stacked ones.
Value run_scan(Value first, Value xs, Value invariant, const std::function<Value(Value, Value, Value)>& step,
               bool reverse = false) {
  Graph body;
  Builder inside{body};
  const Value carry = inside.input("carry", Role::Argument, first.type());
  const Value item = inside.input("item", Role::Argument, row(xs, 0).type());
  const Value next = step(carry, item, inside.input("invariant", Role::Argument, invariant.type()));
  body.outputs = {{"", next.id}, {"", (next * carry).id}};
  const auto results = xs.builder->add_several(op::Scan{{std::make_shared<Graph>(body), 1, xs.shape()[0]}, 1, reverse},
                                               {first, xs, invariant});
  return results[0] + sum(results[1], {0}) * 0.25;
}

TEST(Derivative, Elementwise) {
  for (const auto kind : {Neg, Abs, Sign, Floor, Sqrt, Exp, Expm1, Log, Log1p, Sin, Cos, Tanh, Sigmoid, Erf, ToFloat}) {
    SCOPED_TRACE(name_of(kind));
    check({2}, [&](Value x) { return elementwise(kind, {x}); });
  }
  for (const auto kind : {Add, Sub, Mul, Max, Min, Div, Mod, Pow, Scale}) {
    SCOPED_TRACE(name_of(kind));
    check({2, 2}, [&](Value x) { return elementwise(kind, {row(x, 0), row(x, 1)}); });
  }
  check({3}, [](Value x) { return select(x > 0.6, math::sqrt(x) * x, 1 / x); });
}

TEST(Derivative, Views) {
  check({2}, [](Value x) { return broadcast(x, {3, 2, 2}, {1}); });
  check({2, 3}, [](Value x) { return reshape(x, {3, 2}); });
  check({2, 1, 3}, [](Value x) { return transpose(x, {2, 0, 1}); });
  check({5}, [](Value x) { return slice(x, 0, 3, 2, -2); });
  check({1, 2}, [](Value x) { return make(op::Pad{1, 4, -3, 6}, {x}); });
  check({1, 2}, [](Value x) { return concat({x, slice(x, 1, 1, 1), x * x}, 1); });
  check({7}, [](Value x) { return make(op::Windows{0, 2, 2, 3}, {x}); });
  check({2, 3}, [](Value x) { return make(op::OverlapAdd{0, 6, 2, 1}, {x}); });
}

TEST(Derivative, Sums) {
  for (const auto kind : {op::Reduction::Sum, op::Reduction::Max, op::Reduction::Min}) {
    check({2, 2, 2}, [&](Value x) { return reduce(kind, x, {0, 2}); });
  }
  check({2, 3}, [](Value x) { return contract(x, x, {"ak", "bk", "ba"}); });
  check({2, 2}, [](Value x) { return contract(x, row(x, 1), {"ab", "a", "ba"}); });
  const auto indices = [](Value x) { return x.builder->add(op::Constant{{DType::Int, {3}}, {1, 7, -1}}); };
  check({2, 2}, [&](Value x) { return make(op::Gather{}, {x, indices(x)}); });
  check({3, 2}, [&](Value x) { return make(op::ScatterAdd{2}, {x, indices(x)}); });
}

TEST(Derivative, OwnDerivative) {
  check({1, 3}, [](Value x) {
    const Value y = reshape(sum(stop_gradient(x * x)), {1, 1});
    return make(op::WithDerivative{}, {y, x, 2 * x});
  });
}

TEST(Derivative, Scan) {
  const auto cell = [](Value h, Value x, Value w) { return math::tanh(contract(w, h, {"ab", "b", "a"}) + x); };
  for (const bool reverse : {false, true}) {
    check({2, 2}, [&](Value x) { return run_scan(row(x, 0), x, x, cell, reverse); });
  }
  const auto nested = [](Value h, Value x, Value w) {
    return run_scan(h, w, x, [](Value c, Value r, Value v) { return math::sin(c * r + v); });
  };
  check({2, 1}, [&](Value x) { return run_scan(row(x, 0), x, x, nested); });
}

TEST(Derivative, BatchGradientsOfRandomGraphs) {
  constexpr size_t examples = 2;
  for (uint32_t seed = 0; seed < 40; ++seed) {
    const Graph graph = testing::random_graph(seed, {.moves = 5, .largest = 10, .smooth = true});
    const Batch inputs = testing::random_inputs(graph, examples, seed);
    const ValueId loss = std::ranges::find(graph.outputs, ":loss", &Output::name)->value;
    for (const auto& [name, next] : evaluate(graph, inputs, examples)) {
      if (!inputs.contains(name)) continue;
      const Tensor slopes = finite_differences(graph, loss, inputs, name, examples, 2);
      for (size_t i = 0; i < slopes.values.size(); ++i) {
        EXPECT_NEAR(inputs.at(name)[0].values[i] - next[0].values[i], slopes.values[i], 1e-6) << seed << " " << name;
      }
    }
  }
}

/// The derivative of `sum(f(x))`, taken `order` times.
std::vector<double> slopes(const std::vector<double>& at, const Function& f, int order = 1) {
  Graph graph;
  Builder builder{graph};
  const Value x = builder.input("x", Role::Data, {DType::Float, {std::ssize(at)}});
  Value y = f(x);
  for (int i = 0; i < order; ++i) y = grad(sum(y), x);
  graph.outputs = {{"y", y.id}};
  return evaluate_in_order(graph, {{x.shape(), at}})[0].values;
}

using Numbers = std::vector<double>;

TEST(Kinks, UntakenBranchesAddNothingAtAnyOrder) {
  const Function root = [](Value x) { return select(x > 0, math::sqrt(x), 0); };
  EXPECT_EQ(slopes({-1, 0, 4}, root), (Numbers{0, 0, 0.25}));
  EXPECT_EQ(slopes({-1, 0, 4}, root, 2), (Numbers{0, 0, -1.0 / 32}));
  EXPECT_EQ(slopes({-1, 0, 4}, root, 3), (Numbers{0, 0, 3.0 / 256}));
  EXPECT_EQ(slopes({0, 1}, [](Value x) { return select(x > 0, math::log(x) / x, x); }), (Numbers{1, 1}));
}

TEST(Kinks, ABranchInALoopSilencesWorkDoneBeforeIt) {
  const Function hoisted = [](Value x) {
    const auto step = [](Value h, Value item, Value root) { return h + select(item > 0, root, 0); };
    return run_scan(x.filled(0), reshape(x, {1, 2}), math::sqrt(x), step);
  };
  EXPECT_EQ(slopes({-1, 4}, hoisted), (Numbers{0, 0.25}));
}

TEST(Kinks, AZeroCotangentKeepsItsOwnDerivative) {
  // The cotangent of the square is x, which is 0 here, yet the third derivative of x^3 is 6.
  EXPECT_EQ(slopes({0}, [](Value x) { return select(x < 1, x * x * x, 0); }, 3), Numbers{6});
}

TEST(Kinks, TiesShareAndPowersAreFinite) {
  EXPECT_EQ(slopes({0, 1, 2}, [](Value x) { return maximum(x, 1); }), (Numbers{0, 0.5, 1}));
  EXPECT_EQ(slopes({3, 1, 3}, [](Value x) { return reduce(op::Reduction::Max, x, {0}); }), (Numbers{0.5, 0, 0.5}));
  EXPECT_EQ(slopes({-2, 0}, [](Value x) { return elementwise(Abs, {x}); }), (Numbers{-1, 0}));
  EXPECT_EQ(slopes({-3, 0}, [](Value x) { return math::pow(x, 2); }), (Numbers{-6, 0}));
  EXPECT_EQ(slopes({0}, [](Value x) { return math::pow(x, 2); }, 3), Numbers{0});
  EXPECT_EQ(slopes({2}, [](Value x) { return math::pow(x.filled(0), x); }), Numbers{0});
}

TEST(Grad, RefusesToCrossTheBatch) {
  EXPECT_THROW(slopes({1}, [](Value x) { return x - batch_sum(x); }), Error);
}

TEST(Dependence, FindsTheStepThatBlocksAParameter) {
  Graph graph;
  Builder builder{graph};
  const Value w = builder.input("w", Role::Variable, {DType::Float, {2}});
  const Value xs = builder.input("xs", Role::Data, {DType::Float, {3, 2}});
  const auto blocked_by = [&](Value y) {
    const Node* step = blocking_step(graph, sum(y).id, w.id);
    return step != nullptr ? name_of(step->op) : "";
  };
  EXPECT_EQ(blocked_by(math::sign(w * 2) * 3), "sign");
  EXPECT_EQ(blocked_by(select(w > 0, row(xs, 0), 1)), "less");
  EXPECT_EQ(blocked_by(math::sign(w) + w), "");
  EXPECT_EQ(blocked_by(stop_gradient(math::sign(w))), "");
  EXPECT_EQ(blocked_by(xs), "");
  EXPECT_EQ(
      blocked_by(run_scan(row(xs, 0), xs, w, [](Value h, Value, Value v) { return h + elementwise(Floor, {v}); })),
      "floor");
  EXPECT_EQ(blocked_by(run_scan(row(xs, 0), xs, w, [](Value h, Value, Value v) { return math::sign(h) + v; })), "");

  const Value ignores = run_scan(row(xs, 0), xs, w, [](Value h, Value x, Value) { return h + x; });
  EXPECT_FALSE(depends_on(graph, ignores.id, w.id));
  EXPECT_EQ(inputs_reached(graph, ignores.id), std::vector{xs.id});
}

}  // namespace
}  // namespace nnc
