// The verifier, on sound plans that are then damaged in one way each.
#include "compiler/schedule/verify/verify.h"

#include <gmock/gmock.h>

#include "compiler/schedule/schedule.h"
#include "compiler/transforms/programs.h"
#include "tests/support/compiled/run.h"

namespace nnc::testing {
namespace {

using namespace schedule;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

template <class Stage>
void expect_fault(const Stage& plan, const std::string& words) {
  EXPECT_THAT([&] { verify(plan); }, ThrowsMessage<UnsoundPlan>(HasSubstr(words)));
}

/// Kernels over a buffer of 4 by 6, made by hand.
class Dataflow : public ::testing::Test {
 protected:
  const Affine i = Affine::of(feature_var(0));
  const Affine j = Affine::of(feature_var(1));
  Fused plan{Buffers(Precision::F32)};
  BufferId table = plan.buffers.allocate("table", DType::Float, {{feature_var(0), 4}, {feature_var(1), 6}}).buffer;

  void store(const Affine& column, int64_t columns, double value = 1, bool accumulates = false) {
    plan.steps.emplace_back(Kernel{.axes = {{feature_var(0), 4}, {feature_var(1), columns}},
                                   .exprs = {number(value, DType::Float)},
                                   .stores = {{.access = {table, {i, column}}, .accumulates = accumulates}}});
  }

  void copy(const Affine& column, int64_t columns) {
    const std::vector<Axis> axes{{feature_var(0), 4}, {feature_var(1), columns}};
    plan.steps.emplace_back(Kernel{.axes = axes,
                                   .exprs = {{Access{table, {i, column}}}},
                                   .stores = {{plan.buffers.allocate("", DType::Float, axes)}}});
  }
};

TEST_F(Dataflow, AcceptsPartsThatAreReadAsTheyAreWritten) {
  store(j * 2, 3);
  copy(j * 2, 3);
  store(j * 2 + 1, 3, 0);
  store(j * 2 + 1, 2, 5, true);
  copy(j, 6);
  EXPECT_NO_THROW(verify(plan));
}

TEST_F(Dataflow, TellsInterleavedPartsApartAtAnySize) {
  constexpr int64_t rows = int64_t{1} << 40;
  plan.buffers[table].shape[1] = 3 * rows;
  for (const int column : {0, 1, 2}) store(j * 3 + column, rows);
  EXPECT_NO_THROW(verify(plan));
  store(j * 6 + 4, rows / 2);
  expect_fault(plan, "over what another store has left");
}

TEST_F(Dataflow, RefusesACopyThatOutlivesAStoreToItsSource) {
  store(j, 3);
  copy(j, 6);
  store(j + 3, 3);
  expect_fault(plan, "kernel 2 loads `table` before a store to it");
}

TEST_F(Dataflow, RefusesAnElementThatNothingSets) {
  store(j * 2, 3);
  store(j * 2 + 1, 2);
  store(j, 6, 1, true);
  copy(j, 6);
  expect_fault(plan, "`table` has elements that nothing sets");
}

TEST_F(Dataflow, RefusesZerosOverAValue) {
  store(j + 1, 2);
  store(j, 6, 0);
  expect_fault(plan, "over what another store has left");
}

TEST_F(Dataflow, RefusesAnAccessOutOfBounds) {
  store(j, 6);
  copy(j * -1 + 4, 6);
  expect_fault(plan, "out of bounds");
}

TEST_F(Dataflow, RefusesWindowsThatOverlapWithoutAdding) {
  store(i + j, 3);
  std::get<Kernel>(plan.steps[0]).stores[0].access.index[0] = 0;
  expect_fault(plan, "twice at one element");
}

TEST_F(Dataflow, RefusesAVariableThatIsReadAfterItsUpdate) {
  plan.buffers[table].kind = Buffer::Kind::Variable;
  store(j, 6);
  copy(j, 6);
  expect_fault(plan, "after it is updated");
}

/// A recurrent model's step on two threads, with other ranks.
class Damage : public ::testing::Test {
 protected:
  static Plan planned(bool trains) {
    const Model model = model_of(
        "input x: float[30, 40]\nlayer cell = GRU(40, 48)\nlayer head = Linear(48, 300)\n"
        "output y = head(tanh(cell(x)[-1]))\ntrain { loss = mean(square(y)) }");
    const Graph graph =
        trains ? transforms::training_step(model, model.stages[0]) : transforms::prediction(model, model.outputs);
    return make_plan(graph, {.batch = 64, .threads = 2, .has_other_ranks = trains}, Target{});
  }

  template <class Test>
  BufferId find_buffer(Test test) const {
    const std::vector<BufferId> ids = plan.buffers.ids();
    return ids.at(std::ranges::find_if(ids, [&](BufferId id) { return plan.places[id] && test(id); }) - ids.begin());
  }

  [[nodiscard]] bool is_private(BufferId id) const { return plan.places[id]->region == Place::Region::Private; }

  Plan plan = planned(true);
};

TEST_F(Damage, AMissingBarrierIsARace) {
  plan.messages.clear();
  for (const BufferId id : plan.buffers.ids())
    if (plan.buffers[id].kind == Buffer::Kind::Summed) plan.buffers[id].kind = Buffer::Kind::Temporary;
  ASSERT_GT(plan.phases.size(), 1);
  for (Phase& phase : std::span(plan.phases).subspan(1)) std::ranges::move(phase, std::back_inserter(plan.phases[0]));
  plan.phases.resize(1);
  expect_fault(plan, "while another piece may store to it");
}

TEST_F(Damage, AMessageLeavesTooEarly) {
  plan.messages.at(0).ready = PhaseCount{0};
  expect_fault(plan, "on the wrong side of its message");
}

TEST_F(Damage, AScanRunsBackwards) {
  Steps<ScheduledKernel>& steps = std::get<1>(plan.phases[0].back().step).body;
  Loop& loop = std::get<1>(*std::ranges::find(steps, 1, &Step<ScheduledKernel>::index)).loop;
  loop.reverse = !loop.reverse;
  expect_fault(plan, "before a store to it");
}

TEST_F(Damage, LiveBuffersShareMemory) {
  for (const BufferId id : plan.buffers.ids())
    if (plan.places[id] && is_private(id)) plan.places[id]->offset = cache_line;
  expect_fault(plan, "shares its memory with a buffer that is alive too");
}

TEST_F(Damage, AGroupsBufferIsShared) {
  plan.places[find_buffer([&](BufferId id) { return is_private(id); })]->region = Place::Region::Arena;
  expect_fault(plan, "is written by every piece at one address");
}

TEST_F(Damage, ScratchMemoryLiesOverAnEarlierPlansVariable) {
  const SharedArena arena{.lasting = {{plan.private_offset + cache_line, cache_line}}};
  EXPECT_THAT([&] { verify(plan, arena); }, ThrowsMessage<UnsoundPlan>(HasSubstr("something that outlasts a run")));
}

TEST_F(Damage, ACarryKeepsOneRow) {
  plan = planned(false);
  plan.layouts[find_buffer([&](BufferId id) { return plan.buffers[id].name == "carry"; })].kept[1] = 1;
  expect_fault(plan, "at an index that is no longer stored");
}

TEST_F(Damage, ABufferOutgrowsItsBytes) {
  plan.layouts[find_buffer([&](BufferId id) { return plan.buffers[id].name == "head.weight"; })].bytes -= 4;
  expect_fault(plan, "is larger than its bytes");
}

}  // namespace
}  // namespace nnc::testing
