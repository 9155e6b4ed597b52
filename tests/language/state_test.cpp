// The state of modules, and what freezing does to a layer.
#include "trial.h"

namespace nnc::testing {
namespace {

const std::string normalised = "input x: float[1]\nlayer bn = BatchNorm(1, eps = 0, momentum = 0.5)\n";

TEST(State, EachCallOfABatchNormUpdatesItInTurn) {
  Trial trial(normalised + "train { loss = bn(x) * bn(3 * x) }");
  trial.set("x", {1, 3}).train(1);
  EXPECT_TRUE(near(trial.variable("bn.running_mean"), {(2 / 2.0 + 6) / 2}));
  EXPECT_TRUE(near(trial.variable("bn.running_var"), {((1 + 2) / 2.0 + 18) / 2}));
  EXPECT_TRUE(near(trial.variable("bn.num_batches_tracked"), {2}));
}

TEST(State, ACallsUpdatesSeeTheCallsBeforeItButNotEachOther) {
  Trial trial(R"(
    module Fibonacci {
      state a = 1; state b = 1
      fn forward(x) {
        next a = b
        next b = a + b
        return x * b
      }
    }
    input x: float
    layer f = Fibonacci()
    let unused = f(x)
    train { loss = f(f(f(x))) })");
  EXPECT_EQ(trial.set("x", {7}).loss(), 7);
  EXPECT_EQ(trial.train(1).variable("f.a"), Numbers{3});
  EXPECT_EQ(trial.variable("f.b"), Numbers{5});
}

TEST(Freezing, ALayerAndAllInItActAsInPrediction) {
  Trial trial(R"(
    module Inner { layer bn = BatchNorm(1, eps = 0); fn forward(x) = dropout(bn(x)) }
    module Outer { layer inner[1] = Inner(); fn forward(x) = inner(x) }
    input x: float[1]
    layer body = Outer()
    param w = 1
    let y = w * body(x)
    train { loss = y; freeze = [body] })");
  trial.set("body.inner.0.bn.running_mean", {1}).set("body.inner.0.bn.running_var", {4}).set("x", {3, 7});
  EXPECT_TRUE(near({trial.loss()}, {2}));
  EXPECT_TRUE(near(trial.train(1).variable("body.inner.0.bn.running_mean"), {1}));
}

TEST(Freezing, HoldsOnlyForItsStageAndItsLayer) {
  Trial trial(normalised + R"(
    layer other = BatchNorm(1, eps = 0)
    let y = bn(x) + other(x)
    train first { loss = y; freeze = bn }
    train second { loss = y }
    train third { loss = y; freeze = [bn, other] })");
  trial.set("x", {3, 7});
  for (const double expected : {5, 0, 10}) {
    EXPECT_TRUE(near({trial.loss()}, {expected}));
    trial.model.stages.erase(trial.model.stages.begin());
  }
}

TEST(Freezing, TakesInTheFunctionsOfAListOfLayers) {
  Trial trial(R"(
    input x: float[1]
    layer body = [BatchNorm(1, eps = 0), none, [relu, dropout]]
    param w = 1
    train { loss = w * body(x); freeze = [body] })");
  EXPECT_TRUE(near({trial.set("x", {1, 10, 100, -1}).loss()}, {111 / 4.0}));
}

TEST(Freezing, LetsABatchNormRunInAScan) {
  Trial trial(normalised + R"(
    param w = 1
    fn f(h, t) = (h + bn(x), none)
    train { loss = w * scan(f, zeros(1), iota(3))[0]; freeze = bn })");
  EXPECT_TRUE(near({trial.set("x", {2}).loss()}, {6}));
}

}  // namespace
}  // namespace nnc::testing
