// Takes a run through its stages and epochs, as many steps at a time as its caller likes:
//
//   while (trainer.begin_stage()) {
//     while (!trainer.stage_is_over()) trainer.advance(steps);
//   }
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "tools/train/methods/method.h"
#include "tools/train/problem/program.h"

namespace nnc::train {

class Trainer {
 public:
  /// Continues from `state`. A new run's state has just the weights that it starts from, if any.
  Trainer(const Problem& problem, Plan plan, State state);

  /// Compiles the next stage that has steps left. Returns false if there is none.
  bool begin_stage();

  /// Takes at most this many steps. Throws `Diverged`.
  void advance(int64_t steps);

  [[nodiscard]] bool stage_is_over() const { return position().ended_early || position().step >= schedule().steps; }
  [[nodiscard]] const Position& position() const { return state_.position; }
  [[nodiscard]] const std::vector<Schedule>& schedules() const { return schedules_; }
  [[nodiscard]] const Schedule& schedule() const { return schedules_[position().schedule]; }
  [[nodiscard]] const Stage& stage() const { return problem_.model.stages[schedule().stage]; }
  [[nodiscard]] runtime::Ranks& ranks() const { return *problem_.ranks; }
  [[nodiscard]] const History& history() const { return state_.history; }

  /// Whether the stage has a patience, and validation data that it may choose by.
  [[nodiscard]] bool is_patient() const { return stage().patience && validate_ && problem_.data->valid_is_explicit; }

  /// The counters of the last step taken.
  [[nodiscard]] Counters counters() const;

  /// The state, less the optimizer's. Throws `Diverged` if a weight is not finite.
  const State& state();

  /// The rest of what is needed to continue. It is good until the next step.
  [[nodiscard]] LazyWeights optimizer_state() const;

  std::function<void(const Epoch&)> on_epoch;

 private:
  void prepare_stage();
  void end_epoch();

  const Problem& problem_;
  Plan plan_;
  State state_;
  std::vector<Schedule> schedules_;
  std::unique_ptr<Method> method_;
  std::optional<Scorer> validate_;
  Epoch epoch_;  // kept for its memory
};

}  // namespace nnc::train
