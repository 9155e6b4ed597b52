// Random graphs under scrambled costs, so that every legal choice of the scheduler is run against the evaluator.
#include <set>

#include <gmock/gmock.h>

#include "compiler/schedule/schedule.h"
#include "compiler/transforms/simplify.h"
#include "tests/support/compiled/run.h"
#include "tests/support/difference.h"
#include "tests/support/random_graph.h"
#include "tests/support/scrambled/scrambled.h"
#include "tests/support/seeds.h"

namespace nnc::testing {
namespace {

using namespace schedule;

constexpr uint32_t usual_seeds = 400;

struct Trial {
  explicit Trial(uint32_t seed) : dice(seed), machine(scrambled_machine(dice)) {
    // Float64 leaves a fault no room to hide in. Elsewhere a kink could turn rounding into a difference.
    options.precision = dice.among({Precision::F64, Precision::F64, Precision::F64, Precision::F32});
    options.batch = dice.among({1, 1, 2, 3, 5, 8, 17, 32, 70});
    options.threads = dice.one_in(3) ? 1 + dice.below(64) : 1 + dice.below(5);
    options.has_other_ranks = dice.one_in(6);
    examples = dice.one_in(4) ? 1 + dice.below(options.batch) : options.batch;

    const RandomOptions sizes{.moves = 2 + dice.below(5),
                              .largest = std::max<int64_t>(40, dice.among({300, 1500, 4000}) / options.batch),
                              .smooth = options.precision != Precision::F64};
    const Graph drawn = random_graph(dice.below(1 << 30), sizes);
    graph = dice.one_in(2) ? transforms::simplify(drawn) : transforms::prune(drawn);
    options = with_double_fields(graph, options);
  }

  [[nodiscard]] Plan plan() const { return make_plan(graph, options, machine); }

  Dice dice;
  Machine machine;
  Options options;
  size_t examples = 1;
  Graph graph;
};

class RandomSchedules : public ::testing::TestWithParam<uint32_t> {};

TEST_P(RandomSchedules, AgreeWithTheEvaluatorInAnyNumberOfPieces) {
  for (const uint32_t seed : seeds_of(GetParam(), usual_seeds)) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Trial trial(seed);
    const Batch inputs = random_inputs(trial.graph, trial.examples, seed);
    const auto run = [&] { return run_poisoned(trial.plan(), trial.graph, inputs, trial.examples, trial.dice); };
    const bool is_double = trial.options.precision == Precision::F64;
    EXPECT_NO_THROW({
      const Batch found = run();
      const Batch expected = evaluate(trial.graph, inputs, trial.examples);
      EXPECT_EQ(difference(expected, found, is_double ? 1e-10 : 2e-4, is_double ? 1e-13 : 1e-5), "");
      if (std::exchange(trial.options.threads, 1) > 1 && trial.dice.one_in(4))
        EXPECT_EQ(difference(found, run(), 0), "");
    });
  }
}

INSTANTIATE_TEST_SUITE_P(Shards, RandomSchedules, ::testing::Range(0U, shards));

// Rounding depends on which products are large, so only plans of one machine can be compared.
TEST(ScrambledCosts, InBfloat16GiveTheSameBitsInAnyNumberOfPieces) {
  for (const uint32_t seed : seeds_of(0, usual_seeds / 4)) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Trial trial(seed);
    trial.options.precision = Precision::BF16;
    const Batch inputs = random_inputs(trial.graph, trial.examples, seed);
    const Batch shared = run_poisoned(trial.plan(), trial.graph, inputs, trial.examples, trial.dice);
    trial.options.threads = 1;
    EXPECT_EQ(difference(shared, run_poisoned(trial.plan(), trial.graph, inputs, trial.examples, trial.dice), 0), "");
    trial.machine.has_bf16_dot = true;
    EXPECT_NO_THROW(to_loops(trial.plan()));
  }
}

std::set<std::string> choices_in(const Plan& plan) {
  std::set<std::string> found;
  const auto note = [&](const char* choice, bool is_made) {
    if (is_made) found.insert(choice);
  };
  note("one piece", plan.pieces == 1);
  note("over 32 pieces", plan.pieces > 32);
  note("several messages", plan.messages.size() > 1);
  for (const auto& [kernel, nest, split, phase] : calls_of(plan)) {
    const bool is_shared = plan.pieces > 1;
    const auto is_tiled = [&](const Axis& axis) { return !axis.reduced && kernel.unroll(axis.var) > 1; };
    note("serial", is_shared && std::holds_alternative<Serial>(split));
    note("replicated", std::holds_alternative<Replicated>(split));
    note("by groups", is_shared && plan.groups.count > 1 && std::holds_alternative<ByGroups>(split));
    note("by an axis", split_axis(split).has_value());
    note("scalar product", kernel.is_product() && !kernel.lanes.term);
    note("examples in lanes", kernel.lanes.out == example_var);
    note("sum across lanes", kernel.reduction && kernel.lanes.term != kernel.lanes.out);
    note("transpose in a scan", kernel.transposes() && !nest.empty() && nest.back()->var != group_var);
    note("tile of two axes", kernel.is_product() && std::ranges::count_if(kernel.axes, is_tiled) == 2);
    note("several ways", kernel.ways > 1);
    note("blocks", kernel.find_axis(block_var) != nullptr);
    note("panels", kernel.panels && kernel.panels->count > 1);
    note("packing", kernel.panels && kernel.panels->packed);
    note("chain of sums", kernel.reduction && !kernel.exprs[kernel.total()].args.empty());
  }
  return found;
}

TEST(ScrambledCosts, MakeEveryKindOfChoice) {
  constexpr size_t kinds = 17;
  std::set<std::string> found;
  for (uint32_t seed = 0; seed < usual_seeds && found.size() < kinds; ++seed)
    found.merge(choices_in(Trial(seed).plan()));
  EXPECT_THAT(found, ::testing::SizeIs(kinds));
}

}  // namespace
}  // namespace nnc::testing
