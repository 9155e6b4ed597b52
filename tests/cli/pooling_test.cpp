// `pooled`, and the losses and metrics that are built on it, in every command that measures them.
#include <cmath>

#include <fmt/format.h>

#include "tests/support/program/harness.h"

namespace nnc::testing {
namespace {

class Pooling : public Cli {
 protected:
  /// Five rows, whose weights add up to 10. With them, x has the mean 3.3 and x * y the mean 4.
  static void prepare(const std::string& stage) {
    write("d.csv", "x,y,w\n1,2,1\n2,0,0\n3,1,6\n4,-1,1\n5,2.4,2\n");
    write("m.nn", "input x: float\ntarget y: float\ntarget w: float\nparam k = 1\ntrain {\n" + stage + "\n}");
    run("train m.nn --data d.csv --steps 0 -o start");
  }

  /// The logits are `b`, whose softmax starts as 1/4, 1/4 and 1/2.
  static void prepare_classes(const std::string& stage) {
    write("d.csv", "a,c\n0,2\n1,0\n2,2\n0,0\n2,1\n");
    write("m.nn",
          "target a: class(3)\ntarget c: class(3)\nparam b = [0, 0, log(2)]\n"
          "let logits = [b, b]\nlet labels = [a, c]\ntrain { optimizer = sgd(1); epochs = 1\n" +
              stage + "\n}");
    run("train m.nn --data d.csv --steps 0 -o start");
  }

  static void expect_at_any_batch(const std::string& command, const std::string& figure, double expected) {
    for (const int batch : {5, 2, 1}) {
      const Record record =
          records(fmt::format("{} m.nn --data d.csv --weights start --batch {}", command, batch)).at(0);
      EXPECT_NEAR(record[figure], expected, 1e-5 * std::abs(expected)) << figure << " at a batch of " << batch;
    }
  }
};

TEST_F(Pooling, AMetricIsOverTheWholeSetWhereverItIsReported) {
  prepare("loss = k * x; optimizer = sgd(0); batch = 2; epochs = 1; metric root = sqrt(pooled(w * x, w))");
  expect_at_any_batch("eval", "root", std::sqrt(3.3));
  const Record epoch = records("train m.nn --data d.csv --valid d.csv -o w").at(0);
  EXPECT_NEAR(epoch["root"], std::sqrt(3.3), 1e-6);
  EXPECT_NEAR(epoch["valid_root"], std::sqrt(3.3), 1e-6);
}

TEST_F(Pooling, PoolsNestAndMixWithAnExamplesOwnValues) {
  prepare(R"(let centre = pooled(w * k * x, w)
             loss = pooled(w * square(k * x - centre), w) + x * centre + pooled(x, k * w))");
  constexpr double variance = (1 + 6 * 9 + 16 + 2 * 25) / 10.0 - 3.3 * 3.3;
  expect_at_any_batch("eval", "loss", variance + 3 * 3.3 + 1.5);
  expect_at_any_batch("grad", "norms/k", 2 * variance + 3 * 3.3 - 1.5);
  run("gradcheck m.nn --data d.csv");
}

TEST_F(Pooling, AStepWeighsTheRowsOfItsBatch) {
  prepare("loss = pooled(w * square(k * x - y), w); optimizer = sgd(0.01); epochs = 1");
  EXPECT_NEAR(records("train m.nn --data d.csv -o w").at(0)["loss"], (1 + 6 * 4 + 25 + 2 * 2.6 * 2.6) / 10, 1e-5);
  EXPECT_NEAR(tensor("w", "k").at(0), 1 - 0.01 * 2 * (12.1 - 4), 1e-6);
}

TEST_F(Pooling, ABatchWithNoWeightChangesNothing) {
  prepare("loss = pooled(0 * w * k, 0 * w); optimizer = sgd(1); epochs = 1");
  EXPECT_EQ(records("train m.nn --data d.csv -o w").at(0)["loss"], 0);
  EXPECT_EQ(tensor("w", "k").at(0), 1);
}

TEST_F(Pooling, LbfgsPoolsOverAllTheData) {
  prepare("loss = pooled(w * square(k * x - y), w); optimizer = lbfgs(); batch = 2; steps = 10");
  run("train m.nn --data d.csv -o w");
  EXPECT_NEAR(tensor("w", "k").at(0), 4 / 12.1, 1e-4);
}

TEST_F(Pooling, IgnoredLabelsCountInNoExample) {
  prepare_classes(R"(loss = cross_entropy(logits, labels, ignore_index = 0)
                     metric hits = accuracy(logits, labels, ignore_index = 0))");
  const double loss = (2 * std::log(4) + 4 * std::log(2)) / 6;
  expect_at_any_batch("eval", "loss", loss);
  expect_at_any_batch("eval", "hits", 4 / 6.0);
  EXPECT_NEAR(records("train m.nn --data d.csv -o w").at(0)["loss"], loss, 1e-6);
  EXPECT_NEAR(tensor("w", "b").at(1), 2 / 6.0 - 0.25, 1e-6);
}

TEST_F(Pooling, ClassWeightsAreDividedOutOnceForAllExamples) {
  prepare_classes("loss = cross_entropy(logits, labels, weight = [1, 3, 5])");
  expect_at_any_batch("eval", "loss", ((4 + 2 * 3) * std::log(4) + 4 * 5 * std::log(2)) / 30);
}

TEST_F(Pooling, ClassWeightsWorkWithOneLabelForEachExample) {
  prepare_classes("loss = cross_entropy(b, a, weight = [1, 3, 5])");
  EXPECT_NEAR(records("train m.nn --data d.csv -o w").at(0)["loss"], (5 * std::log(4) + 10 * std::log(2)) / 15, 1e-6);
  EXPECT_NEAR(tensor("w", "b").at(0), 2 / 15.0 - 0.25, 1e-6);
}

}  // namespace
}  // namespace nnc::testing
