// Compiled code against the evaluator, on seeded random graphs.
#include <array>

#include <gtest/gtest.h>

#include "compiler/transforms/simplify.h"
#include "tests/support/compiled/run.h"
#include "tests/support/difference.h"
#include "tests/support/random_graph.h"
#include "tests/support/seeds.h"

namespace nnc::testing {
namespace {

class RandomGraphs : public ::testing::TestWithParam<uint32_t> {};

TEST_P(RandomGraphs, AgreeWithTheEvaluatorAtAnyThreadCount) {
  const std::vector<std::string> cpus = runnable_cpus();
  for (const uint32_t seed : seeds_of(GetParam(), 120)) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    const Graph original = random_graph(seed);
    const Graph graph = seed % 2 == 0 ? transforms::simplify(original) : transforms::prune(original);
    const int64_t batch = std::array{1, 5, 17, 100, 32}[seed % 5];
    const size_t examples = seed % 7 == 0 ? (batch + 1) / 2 : batch;
    const Batch inputs = random_inputs(graph, examples, seed);

    // Float64 leaves no room for a fault to hide in, and no ties to break differently.
    const bool is_double = seed % 11 < 4;
    Options options{
        .batch = batch, .precision = is_double ? Precision::F64 : Precision::F32, .cpu = cpus[seed % cpus.size()]};
    const Batch alone = run_compiled(graph, inputs, examples, options);
    EXPECT_EQ(difference(evaluate(graph, inputs, examples), alone, is_double ? 1e-10 : 2e-4, is_double ? 1e-13 : 1e-5),
              "");
    options.threads = 2 + static_cast<int>(seed / 3 % 3);
    EXPECT_EQ(difference(alone, run_compiled(graph, inputs, examples, options), 0), "");
  }
}

INSTANTIATE_TEST_SUITE_P(Shards, RandomGraphs, ::testing::Range(0U, shards));

}  // namespace
}  // namespace nnc::testing
