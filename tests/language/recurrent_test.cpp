// Deep and bidirectional recurrent layers, against single layers that are given their weights.
#include "trial.h"

namespace nnc::testing {
namespace {

class Recurrent : public ::testing::TestWithParam<std::string> {
 protected:
  /// `deep` has two layers of two directions, and `f0`, `b0`, `f1` and `b1` are those one by one.
  static Trial deep_and_its_parts(const std::string& outputs) {
    Trial trial(fmt::format(R"(
      input x: float[5, 2]
      layer deep = {0}(2, 3, num_layers = 2, bidirectional = true)
      layer f0 = {0}(2, 3); layer b0 = {0}(2, 3); layer f1 = {0}(6, 3); layer b1 = {0}(6, 3)
      fn both(f, b, x) = concat([f(x), flip(b(flip(x, 0)), 0)], 1)
      fn hidden(state) = if kind(state) == "tuple" then state[0] else state
      {1})",
                            GetParam(), outputs));
    for (const auto& [part, suffix] :
         {std::pair{"f0", "l0"}, {"b0", "l0_reverse"}, {"f1", "l1"}, {"b1", "l1_reverse"}}) {
      for (const char* name : {"weight_ih", "weight_hh", "bias_ih", "bias_hh"}) {
        trial.set(fmt::format("{}.{}_l0", part, name), trial.variable(fmt::format("deep.{}_{}", name, suffix)));
      }
    }
    return trial;
  }
};

TEST_P(Recurrent, BothDirectionsOfEveryLayerSkipThePadding) {
  Trial trial = deep_and_its_parts(R"(
    output padded = deep(x, length = 3)[:3]
    output states = hidden(deep.last(x, length = 3))
    let below = both(f0, b0, x[:3])
    output parts = both(f1, b1, below)
    output ends = [below[-1, :3], below[0, 3:], parts[-1, :3], parts[0, 3:]])");
  trial.set("x", {0.5, -1, 2, 0.25, -0.75, 1, 9, 9, -9, 9});
  EXPECT_TRUE(near(trial.output("padded"), trial.output("parts")));
  EXPECT_TRUE(near(trial.output("states"), trial.output("ends")));
}

TEST_P(Recurrent, ADeepLayerResumesAndStepsFromItsStates) {
  const std::string before = "layer m = " + GetParam() + "(2, 3, num_layers = 3)\nparam x: float[5, 2] = normal()";
  const Numbers expected = value_of("m(x)[-1]", before);
  EXPECT_TRUE(near(value_of("m(x[2:], initial = m.last(x, length = 2))[-1]", before), expected));
  EXPECT_TRUE(near(value_of("m.step(m.last(x[:-1]), x[-1])[1]", before), expected));
}

TEST_P(Recurrent, ItsParametersAreMembers) {
  const Trial trial("layer m = " + GetParam() + "(2, 3, bidirectional = true)\noutput w = m.bias_hh_l0_reverse");
  EXPECT_EQ(trial.output("w"), trial.variable("m.bias_hh_l0_reverse"));
}

INSTANTIATE_TEST_SUITE_P(Cells, Recurrent, ::testing::Values("RNN", "GRU", "LSTM"));

}  // namespace
}  // namespace nnc::testing
