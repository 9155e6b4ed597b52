// Properties of the passes, on random graphs. NNC_RANDOM_GRAPHS=n tries n of them.
#include <cstdlib>

#include <gtest/gtest.h>

#include "compiler/transforms/passes.h"
#include "compiler/transforms/simplify.h"
#include "ir/graph/text.h"
#include "tests/support/difference.h"
#include "tests/support/random_graph.h"

namespace nnc::transforms {
namespace {

using testing::difference;
using testing::random_graph;
using testing::random_inputs;

constexpr size_t examples = 2;
constexpr testing::RandomOptions small{.largest = 20, .markers = true};

uint32_t seeds() {
  const char* count = std::getenv("NNC_RANDOM_GRAPHS");
  return count != nullptr ? std::stoul(count) : 60;
}

TEST(Simplify, KeepsValuesAndSettles) {
  for (uint32_t seed = 0; seed < seeds(); ++seed) {
    const Graph graph = random_graph(seed, small);
    const Batch inputs = random_inputs(graph, examples, seed);
    const Graph simple = run_passes(graph, {"finish"});
    EXPECT_EQ(difference(evaluate(graph, inputs, examples), evaluate(simple, inputs, examples), 1e-12), "") << seed;
    EXPECT_TRUE(same_computation(simplify(simple), simple)) << seed;

    const std::string text = to_text(simple);
    EXPECT_EQ(text.find("stop_gradient"), std::string::npos) << seed;
    EXPECT_EQ(text.find("with_derivative"), std::string::npos) << seed;
  }
}

TEST(Simplify, KeepsDerivatives) {
  for (uint32_t seed = 0; seed < seeds(); ++seed) {
    Graph graph = random_graph(seed, small);
    std::erase_if(graph.outputs, [](const Output& output) { return output.name != ":loss"; });
    if (graph.outputs.empty()) continue;
    const Batch inputs = random_inputs(graph, examples, seed);
    const Batch plain = evaluate(run_passes(graph, {"differentiate"}), inputs, examples);
    Batch fast = evaluate(run_passes(graph, {"simplify", "differentiate", "finish"}), inputs, examples);
    // A variable that simplification dropped has a gradient of 0.
    for (const auto& [name, tensors] : plain) {
      fast.try_emplace(name, std::vector{Tensor{tensors[0].shape, std::vector<double>(tensors[0].values.size())}});
    }
    EXPECT_EQ(difference(plain, fast, 1e-12), "") << seed;
  }
}

}  // namespace
}  // namespace nnc::transforms
