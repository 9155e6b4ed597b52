#include "tools/train/run.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include <fmt/format.h>

#include "tools/train/problem/initialise.h"

namespace nnc::train {
namespace {

/// Without data there are no passes over it, so steps are reported in at most this many groups.
constexpr int64_t most_drawn_epochs = 100;

/// More points than a plot can show.
constexpr int64_t most_remembered = 512;

Schedule schedule(const Problem& problem, const Plan& plan, size_t index) {
  const Stage& stage = problem.model.stages[index];
  const bool overridden = plan.epochs || plan.steps;
  const std::optional<int64_t> epochs = overridden ? plan.epochs : stage.epochs;
  Schedule schedule{.stage = index, .batch = plan.batch.value_or(stage.batch)};
  schedule.steps = (overridden ? plan.steps : stage.steps).value_or(0);

  const data::Set set = problem.examples_for(values_of(stage), 1);
  schedule.reads_data = !set.fields.empty();
  if (schedule.reads_data) {
    schedule.examples_per_epoch = std::ssize(set.rows);
    schedule.batch = std::min(schedule.batch, schedule.examples_per_epoch);
    if (!stage.lbfgs) schedule.steps_per_epoch = (schedule.examples_per_epoch + schedule.batch - 1) / schedule.batch;
    if (epochs) schedule.steps = std::min(*epochs, int64_t{INT32_MAX} + 1) * schedule.steps_per_epoch;
  } else {
    for (const Field& field : fields_read(problem.model, values_of(stage))) {
      if (!field.draw && (epochs > 0 || schedule.steps > 0))
        fail("no data supplies `{}`: give it with --data", field.name);
    }
    if (epochs > 0) fail(stage.span, "this stage reads no data, so it has no epochs: give it `steps`, or use --steps");
    while (schedule.epoch_of(schedule.steps) > most_drawn_epochs) schedule.steps_per_epoch *= 10;
    schedule.examples_per_epoch = schedule.batch * schedule.steps_per_epoch;
  }
  if (schedule.steps > INT32_MAX) fail(stage.span, "a stage takes at most {} steps", INT32_MAX);
  if (schedule.steps > 0) transforms::with_batch(stage, schedule.batch);  // refused now, not after earlier stages
  return schedule;
}

}  // namespace

Counters Schedule::counters(uint64_t seed, int64_t step) const {
  return {.seed = seed_counter(seed),
          .step = static_cast<int32_t>(step),
          .steps = static_cast<int32_t>(steps),
          .epoch = static_cast<int32_t>(epoch_of(step)),
          .stage = static_cast<int32_t>(stage)};
}

size_t find_stage(const Model& model, const std::string& name) {
  if (model.stages.empty()) fail("the model has no `train` block, and so no loss");
  std::vector<std::string> names;
  for (const Stage& stage : model.stages) names.push_back(stage.name);
  const auto found = std::find(names.begin(), names.end(), name);
  if (found == names.end()) fail("the model has no stage `{}`; it has `{}`", name, fmt::join(names, "`, `"));
  return found - names.begin();
}

std::vector<size_t> planned_stages(const Model& model, const Plan& plan) {
  if (!plan.stage.empty() || (model.stages.empty() && plan.steps != 0)) return {find_stage(model, plan.stage)};
  std::vector<size_t> all(model.stages.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

std::vector<Schedule> schedules(const Problem& problem, const Plan& plan) {
  std::vector<Schedule> all;
  for (const size_t index : planned_stages(problem.model, plan)) all.push_back(schedule(problem, plan, index));
  return all;
}

// The first epochs all stay, since most happens there. Then every doubling keeps the same number.
void History::add(const Epoch& epoch) {
  const auto is_kept = [](int64_t number) {
    return number % std::bit_ceil(static_cast<uint64_t>(number / most_remembered + 1)) == 0;
  };
  const bool replaces = !epochs.empty() && epochs.back().stage == epoch.stage &&
                        (epochs.back().number == epoch.number || !is_kept(epochs.back().number));
  (replaces ? epochs.back() : epochs.emplace_back()) = epoch;
}

const Epoch* State::result_epoch() const {
  if (position.best.number > 0) return &position.best;
  return history.epochs.empty() ? nullptr : &history.epochs.back();
}

}  // namespace nnc::train
