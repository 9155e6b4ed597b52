// What training learns and reports: running and measured statistics, clipping, L-BFGS, and weights from elsewhere.
#include <cmath>

#include <fmt/format.h>

#include "tests/support/program/harness.h"
#include "tools/data/array/safetensors.h"

namespace nnc::testing {
namespace {

using Training = Cli;
using Checking = Cli;

const std::string normalising = R"(
input x: float[1]
layer bn = BatchNorm(1, momentum = 0.5)
train { loss = mse(bn(x), x); epochs = 1 }
)";

TEST_F(Training, AShortBatchMovesRunningStatisticsByItsShare) {
  write("m.nn", normalising);
  write("d.csv", "x\n1\n3\n1\n3\n1\n3\n8\n10\n");
  run("train m.nn --data d.csv --no-shuffle --batch 6 -o short");
  EXPECT_NEAR(tensor("short", "bn.running_mean").at(0), 1 + (9 - 1) / 6.0, 1e-6);
  EXPECT_NEAR(tensor("short", "bn.running_var").at(0), 1.1 + (2 - 1.1) / 6, 1e-6);
  EXPECT_EQ(tensor("short", "bn.num_batches_tracked").at(0), 2);
  run("train m.nn --data d.csv --no-shuffle --batch 5 -o most");
  EXPECT_NEAR(tensor("most", "bn.running_mean").at(0), 0.9 + (7 - 0.9) / 2, 1e-6);
  run("train m.nn --data d.csv --batch 100 -o whole");
  EXPECT_NEAR(tensor("whole", "bn.running_mean").at(0), 30 / 16.0, 1e-6);
}

TEST_F(Training, StatisticsOverASingleValueAreRefused) {
  write("m.nn", normalising);
  write("d.csv", "x\n1\n3\n");
  write("one.csv", "x\n1\n");
  expect_failure("train m.nn --data d.csv --batch 1 -o w", "a single value");
  expect_failure("train m.nn --data one.csv -o w", "a single value");
  write("wide.nn", "layer bn = BatchNorm(1)\ntrain { loss = sum(bn([[1, 2]])); steps = 1; batch = 1 }");
  run("train wide.nn -o wide");
  write("frozen.nn",
        "layer bn = BatchNorm(1)\nparam k = 1\ntrain { loss = k * bn([1]); steps = 1; batch = 1; freeze = bn }");
  run("train frozen.nn -o frozen");
}

TEST_F(Training, StandardizeWeighsItsRows) {
  write("m.nn",
        "input x: float\ntarget w: float\nparam k = 1\noutput z = standardize(x, weight = w)\ntrain { loss = k * z }");
  write("d.csv", "x,w\n0,1\n1e30,0\n5,4\n");
  run("train m.nn --data d.csv --steps 0 -o w");
  write("new.csv", "x\n10\n");
  EXPECT_EQ(run("predict m.nn --weights w --data new.csv"), "z\n3\n");
  write("d.csv", "x,w\n0,1\n5,-4\n");
  expect_failure("train m.nn --data d.csv --steps 0 -o negative", "at least 0");
}

TEST_F(Training, StatisticsLeaveOutMissingValues) {
  write("m.nn",
        "input x: float\ninput id: float\nparam k = 1\noutput z = where(isnan(x), id, standardize(x))\ntrain { loss = "
        "k * z }");
  write("d.csv", "x,id\n,5\n1,6\n5,7\n");
  run("train m.nn --data d.csv --steps 0 -o w");
  EXPECT_EQ(run("predict m.nn --weights w --data d.csv"), "z\n5\n-1\n1\n");
}

TEST_F(Training, ClipsAGradientWhoseSquareOverflows) {
  for (const auto& [slope, precision] : {std::pair{"1e20", "f32"}, {"3e38", "f32"}, {"1e300", "f64"}}) {
    write("m.nn", fmt::format("param w = zeros(4)\ntrain {{ loss = sum({} * w); optimizer = sgd(1); clip_norm = 2; "
                              "steps = 1; batch = 1 }}",
                              slope));
    run(fmt::format("train m.nn --precision {} -o w{}", precision, slope));
    EXPECT_NEAR(tensor(fmt::format("w{}", slope), "w").at(0), -1, 1e-6) << slope;
  }
}

TEST_F(Training, LbfgsFindsTheSameMinimumInAnyUnits) {
  write("m.nn",
        "const unit = 1\nparam w = zeros(2)\n"
        "train { loss = unit * sum(square([1, 4] * (w - [2, -1]))); optimizer = lbfgs(); steps = 30 }");
  for (const std::string unit : {"1e-20", "1e-9", "1e20"}) {
    run(fmt::format("train m.nn --set unit={0} -o w{0}", unit));
    EXPECT_NEAR(tensor("w" + unit, "w").at(0), 2, 1e-4) << unit;
    EXPECT_NEAR(tensor("w" + unit, "w").at(1), -1, 1e-4) << unit;
  }
}

TEST_F(Training, LbfgsReportsTheLossOfTheWeightsThatItSaves) {
  write(
      "m.nn",
      "param w = ones(500)\ntrain { loss = sum(square(w * square(1 + iota(500)))); optimizer = lbfgs(); steps = 110 }");
  const double reported = records("train m.nn -o w").back()["loss"];
  EXPECT_NEAR(records("eval m.nn --weights w").at(0)["loss"], reported, 1e-5 * reported);
}

TEST_F(Training, OnlyItAcceptsWeightsThatHaveMoreOfALayer) {
  write(
      "m.nn",
      "const n = 1\nlayer rnn = GRU(1, 2, num_layers = n)\noutput y = rnn([[1]])\ntrain { loss = sum(y); steps = 1 }");
  run("train m.nn --set n=2 -o deep");
  expect_failure("predict m.nn --set n=1 --weights deep --examples 1", "rnn.bias_hh_l1");
  run("train m.nn --set n=1 --weights deep --steps 0 -o shallow");
  run("predict m.nn --weights shallow --examples 1");
}

TEST_F(Training, ATensorThatWasStoredOnceLoadsUnderEachOfItsNames) {
  write("w", data::encode_safetensors({{{"net.head", {{{}, {3}}}}}, {{"net.words", "net.head"}, {"format", "pt"}}}));
  const std::string net = "module Net { param words = 0; param head = 0 }\nlayer net = Net()\noutput y = ";
  write("one.nn", net + "net.words");
  write("both.nn", net + "net.words + net.head");
  EXPECT_EQ(run("predict one.nn --weights w --examples 1"), "y\n3\n");
  EXPECT_EQ(run("predict both.nn --weights w --examples 1"), "y\n6\n");
}

TEST_F(Checking, CountsTheHistoryOfLbfgs) {
  write("m.nn", "const n = 1\nparam w = ones(10000)\ntrain { loss = sum(square(w)); optimizer = lbfgs(); steps = n }");
  const auto bytes = [](int steps) {
    return records(fmt::format("check m.nn --set n={}", steps)).at(0)["stages/0/bytes"];
  };
  EXPECT_EQ(bytes(11) - bytes(1), 10 * 2 * 10000 * sizeof(double));
  EXPECT_EQ(bytes(1000), bytes(2000));
}

TEST_F(Checking, ShowsTheShapeOfALayersOwnResult) {
  write("m.nn", R"(
    input x: float[3, 2]
    layer wide = Linear(2, 7); layer cell = LSTM(7, 4); layer reader = GRU(7, 5)
    output d = grad(sum(cell.last(wide(x))[1]) + sum(reader(wide(x))[-1]), x))");
  const Record record = records("check m.nn").at(0);
  EXPECT_EQ(record.texts.at("layers/0/shape"), "[3, 7]");
  EXPECT_EQ(record.texts.at("layers/1/shape"), "([4], [4])");
  EXPECT_EQ(record.texts.at("layers/2/shape"), "[3, 5]");
}

TEST_F(Checking, GradcheckUsesCompiledDifferencesOnlyForALargeModel) {
  write("m.nn", "const n\ninput x: float[n]\nlayer a[8] = Linear(n, n)\ntrain { loss = mean(sin(a(x))) }");
  const Outcome small = finish(start("gradcheck m.nn --set n=4"));
  const Outcome large = finish(start("gradcheck m.nn --set n=800"));
  EXPECT_TRUE(small.status == 0 && !contains(small.err, "compiled")) << small.err;
  EXPECT_TRUE(large.status == 0 && contains(large.err, "agrees with the evaluator")) << large.err;
}

}  // namespace
}  // namespace nnc::testing
