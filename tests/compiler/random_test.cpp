// Compiled code against the evaluator, on seeded random graphs.
#include <array>
#include <cstdlib>

#include <gtest/gtest.h>

#include "compiler/transforms/simplify.h"
#include "tests/support/compiled/run.h"
#include "tests/support/difference.h"
#include "tests/support/random_graph.h"

namespace nnc::testing {
namespace {

constexpr uint32_t shards = 4;

uint32_t from_environment(const char* name, uint32_t otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::stoul(value) : otherwise;
}

class RandomGraphs : public ::testing::TestWithParam<uint32_t> {};

// NNC_FIRST_SEED and NNC_SEEDS make a longer hunt of it.
TEST_P(RandomGraphs, AgreeWithTheEvaluatorAtAnyThreadCount) {
  const uint32_t first = from_environment("NNC_FIRST_SEED", 0);
  const std::vector<std::string> cpus = runnable_cpus();
  for (uint32_t seed = first + GetParam(); seed < first + from_environment("NNC_SEEDS", 120); seed += shards) {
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
    EXPECT_EQ(difference(evaluate(graph, inputs, examples), alone, is_double ? 1e-10 : 2e-4), "");
    options.threads = 2 + static_cast<int>(seed / 3 % 3);
    EXPECT_EQ(difference(alone, run_compiled(graph, inputs, examples, options), 0), "");
  }
}

INSTANTIATE_TEST_SUITE_P(Shards, RandomGraphs, ::testing::Range(0U, shards));

}  // namespace
}  // namespace nnc::testing
