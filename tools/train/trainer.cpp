#include "tools/train/trainer.h"

#include <algorithm>
#include <cmath>
#include <future>
#include <utility>

#include "compiler/pipeline.h"
#include "ir/graph/dependence.h"
#include "tools/train/problem/initialise.h"

namespace nnc::train {

Trainer::Trainer(const Problem& problem, Plan plan, State state)
    : problem_(problem),
      plan_(std::move(plan)),
      state_(std::move(state)),
      schedules_(train::schedules(problem, plan_)) {}

bool Trainer::begin_stage() {
  while (position().schedule + 1 < schedules_.size() && stage_is_over()) {
    if (&state().result() == &state_.best) state_.weights = std::move(state_.best);
    state_.best.clear();
    state_.optimizer.clear();
    state_.position = {.schedule = position().schedule + 1};
    method_.reset();
    validate_.reset();
  }
  if (schedules_.empty() || stage_is_over()) {
    complete(state_.weights, problem_, plan_.seed);
    return false;
  }

  // Saving copies the weights out of the executable, and that must not be where memory runs out.
  require_memory(bytes_of(problem_, problem_.model.variables) + bytes_of(problem_, stage().optimizer_state) +
                 bytes_outside_the_step(problem_, stage(), schedule().steps));

  const std::launch policy = problem_.options.threads > 1 ? std::launch::async : std::launch::deferred;
  auto compiled = std::async(policy, make_method, std::cref(problem_), plan_, schedule());
  prepare_stage();
  method_ = compiled.get();
  method_->load(state_);
  return true;
}

void Trainer::prepare_stage() {
  complete(state_.weights, problem_, plan_.seed);
  const Marks used = upstream(problem_.model.graph, values_of(stage()));
  for (const Variable& variable : problem_.model.variables) {
    if (used[index_of(variable.value)] && !state_.weights.contains(variable.name)) {
      fail(problem_.model.graph[variable.value].origin.span, "this statistic needs data that --data does not supply");
    }
  }
  if (schedule().reads_data && problem_.data->valid) {
    const Model model = problem_.for_inference();
    validate_.emplace(model, model.stages[schedule().stage], *problem_.data->valid, problem_.options, std::nullopt,
                      *problem_.ranks);
  }
}

void Trainer::advance(int64_t steps) {
  Position& at = state_.position;
  const int64_t per_epoch = schedule().steps_per_epoch;
  const int64_t last = at.step + std::min(steps, schedule().steps - at.step);
  while (at.step < last && !at.ended_early) {
    const int64_t taken = at.step % per_epoch;
    if (taken == 0) {
      std::fill(at.sums.begin(), at.sums.end(), 0);
      at.examples = 0;
    }
    const int64_t epoch_end = at.step - taken + per_epoch;
    method_->advance(at, std::min(last, epoch_end));
    if (at.step == epoch_end || stage_is_over()) end_epoch();
  }
}

void Trainer::end_epoch() {
  Position& at = state_.position;
  epoch_.stage = schedule().stage;
  epoch_.number = schedule().epoch_of(at.step);
  epoch_.step = at.step;
  method_->report(at, epoch_.scores);
  epoch_.valid.clear();

  if (validate_) epoch_.valid = (*validate_)(state().weights, counters());
  if (is_patient()) {
    const double loss = epoch_.valid.front();
    if (at.best.number == 0 ? std::isfinite(loss) : loss < at.best.valid.front()) {
      at.best = epoch_;
      state_.best = state_.weights;
    } else if (epoch_.number - at.best.number >= *stage().patience) {
      at.ended_early = true;
    }
  }
  state_.history.add(epoch_);
  if (on_epoch) on_epoch(epoch_);
}

Counters Trainer::counters() const {
  return schedules_.empty() || position().step == 0 ? Counters{} : schedule().counters(plan_.seed, position().step);
}

const State& Trainer::state() {
  if (!method_) return state_;
  method_->store_weights(state_.weights);
  const auto check = [&](ValueId variable) {
    const auto found = state_.weights.find(name_of(problem_.model, variable));
    if (found == state_.weights.end() || found->second.is_finite()) return;
    throw Diverged(fmt::format("`{}`", found->first), stage(), position().step);
  };
  for (const Update& update : stage().updates) check(update.variable);
  return state_;
}

LazyWeights Trainer::optimizer_state() const { return method_ ? method_->optimizer_state() : lazy(state_.optimizer); }

}  // namespace nnc::train
