// Batches that ranks share, against the evaluator. Threads stand in for the ranks.
#include <algorithm>
#include <array>
#include <barrier>
#include <cmath>
#include <future>
#include <map>

#include <gtest/gtest.h>

#include "compiler/transforms/programs.h"
#include "compiler/transforms/simplify.h"
#include "ir/graph/value.h"
#include "tests/support/compiled/run.h"
#include "tests/support/difference.h"
#include "tests/support/random_graph.h"

namespace nnc::testing {
namespace {

struct Meeting {
  explicit Meeting(int count) : shares(count), barrier(count) {}

  std::vector<std::vector<double>> shares;
  std::barrier<> barrier;
};

/// Leaves NaN where a sum is under way, so that a kernel that comes too early or too late shows.
class ThreadRank : public runtime::Ranks {
 public:
  ThreadRank(Meeting& meeting, int rank) : meeting_(meeting) {
    own = rank;
    count = static_cast<int>(meeting.shares.size());
  }

  void sum(const runtime::Floats& floats) override {
    start_sum(floats);
    finish_sum(floats);
  }

  void start_sum(const runtime::Floats& floats) override {
    const int64_t length = floats.bytes / floats.width;
    const std::span share(reinterpret_cast<double*>(floats.data), length);
    meeting_.shares[own].assign(share.begin(), share.end());
    std::ranges::fill(share, NAN);
    meeting_.barrier.arrive_and_wait();
    std::vector<double>& sum = sums_[floats.data] = std::vector<double>(length);
    for (const std::vector<double>& each : meeting_.shares) std::ranges::transform(sum, each, sum.begin(), std::plus{});
    meeting_.barrier.arrive_and_wait();
    lengths.push_back(length);
    most_at_once = std::max(most_at_once, sums_.size());
  }

  void finish_sum(const runtime::Floats& floats) override {
    std::ranges::copy(sums_.extract(floats.data).mapped(), reinterpret_cast<double*>(floats.data));
  }

  std::vector<int64_t> lengths;
  size_t most_at_once = 0;

 private:
  Meeting& meeting_;
  std::map<void*, std::vector<double>> sums_;
};

/// Each rank has another number of threads. Returns the first, after the run.
ThreadRank expect_whole_batch(const Graph& graph, const Batch& inputs, size_t examples, int64_t batch, int count) {
  Meeting meeting(count);
  std::vector<ThreadRank> ranks;
  for (int rank = 0; rank < count; ++rank) ranks.emplace_back(meeting, rank);
  std::vector<std::future<Batch>> runs;
  for (ThreadRank& rank : ranks) {
    const Options options{.batch = batch, .threads = 1 + rank.own, .precision = Precision::F64};
    runs.push_back(std::async(std::launch::async, run_compiled, graph, inputs, examples, options, std::ref(rank)));
  }
  const Batch first = runs.front().get();
  EXPECT_EQ(difference(evaluate(graph, inputs, examples), first, 1e-10), "");
  for (auto& run : std::span(runs).subspan(1)) EXPECT_EQ(difference(first, run.get(), 0), "");
  return ranks.front();
}

TEST(Ranks, RandomGraphsAgreeWithTheEvaluator) {
  size_t messages = 0;
  for (uint32_t seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Graph graph = random_graph(seed);
    Builder builder(graph);
    const Value weight = builder.input("share", op::Role::Weight, {});
    std::erase_if(graph.outputs, [&](const Output& output) { return graph[output.value].type.dtype != DType::Float; });
    for (Output& output : graph.outputs)
      if (graph[output.value].per_example) output.value = batch_sum(weight * builder[output.value]).id;
    graph = transforms::simplify(graph);

    const int64_t batch = std::array{2, 5, 17, 100}[seed % 4];
    const size_t examples = seed % 3 == 0 ? (batch + 3) / 4 : batch;
    messages += expect_whole_batch(graph, random_inputs(graph, examples, seed), examples, batch, 2 + seed % 5 % 2)
                    .lengths.size();
  }
  EXPECT_GE(messages, 40);
}

TEST(Ranks, ASumThatNothingReadsIsNotSent) {
  Graph graph;
  Builder builder(graph);
  const Value x = builder.input("x", op::Role::Data, {}) * builder.input("share", op::Role::Weight, {});
  batch_sum(x * x);
  graph.outputs.push_back({"mean", batch_sum(x).id});
  EXPECT_EQ(expect_whole_batch(graph, random_inputs(graph, 3, 1), 3, 3, 2).lengths, std::vector<int64_t>{1});
}

ThreadRank run_step(const std::string& layers) {
  const Model model = model_of("input x: float[400]\n" + layers +
                               "\ntrain { loss = mean(square(y))\n optimizer = sgd(0.1)\n steps = 1 }");
  const Graph graph = transforms::training_step(model, model.stages.front());
  return expect_whole_batch(graph, random_inputs(graph, 5, 1), 5, 5, 2);
}

TEST(Ranks, LargeGradientsTravelWhileTheNextAreComputed) {
  const ThreadRank rank =
      run_step("layer a = Linear(400, 400)\nlayer b = Linear(400, 400)\noutput y = b(a(x) / 400) / 400");
  EXPECT_GE(rank.most_at_once, 2);
}

TEST(Ranks, SmallGradientsShareOneMessageAndASharedWeightHasOneGradient) {
  const ThreadRank rank = run_step("layer a = Linear(400, 100)\noutput y = a(x) * a(x / 400) / 400");
  ASSERT_EQ(rank.lengths.size(), 1);
  EXPECT_LT(rank.lengths.front(), 2 * 400 * 100);
}

}  // namespace
}  // namespace nnc::testing
