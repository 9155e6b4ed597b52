#include "tools/train/methods/method.h"

#include <cmath>
#include <utility>

#include "tools/train/methods/lbfgs.h"
#include "tools/train/problem/initialise.h"
#include "tools/train/problem/program.h"
#include "tools/train/random.h"

namespace nnc::train {
namespace {

/// What both methods work on.
struct Task {
  const Problem& problem;
  Plan plan;
  Schedule schedule;
  const Model& model = problem.model;
  Stage stage = transforms::with_batch(model.stages[schedule.stage], schedule.batch);

  [[nodiscard]] data::Set examples() const { return problem.examples_for(values_of(stage), schedule.batch); }

  [[nodiscard]] Program compile_step() const {
    data::Set set = examples();
    const Graph step = transforms::training_step(model, stage, drawn_without(model, set));
    return {step, std::move(set), schedule.batch, problem.options, *problem.ranks};
  }
};

class Descent final : public Method {
 public:
  explicit Descent(Task task)
      : task_(std::move(task)), pools_(task_.model, task_.stage), step_(task_.compile_step()), order_(step_.rows()) {
    for (const std::string& result : score_results(task_.stage)) scores_.push_back(step_.executable.find(result));
  }

  void load(State& state) override {
    if (state.position.step == 0) {
      state.optimizer = initial_values(task_.problem, task_.stage.optimizer_state, state.weights,
                                       task_.schedule.counters(task_.plan.seed, 1));
    }
    state.position.sums.resize(scores_.size());
    step_.load(state.weights);
    step_.load(std::exchange(state.optimizer, {}));
  }

  // The loop that all training runs in. A step may take a quarter of a microsecond, so it does nothing else.
  void advance(Position& position, int64_t last) override {
    const Schedule& schedule = task_.schedule;
    Counters counters = schedule.counters(task_.plan.seed, position.step + 1);
    const std::span<const int32_t> order = order_for(counters);
    const auto batch = static_cast<size_t>(schedule.batch);
    const size_t stride = schedule.reads_data ? batch : 0;
    size_t first = position.step % schedule.steps_per_epoch * stride;
    for (; position.step < last; first += stride) {
      const std::span<const int32_t> rows = order.subspan(first, std::min(batch, order.size() - first));
      counters.step = static_cast<int32_t>(++position.step);
      step_.executable.run(rows, counters);

      const auto examples = static_cast<double>(rows.size());
      position.examples += examples;
      for (size_t i = 0; i < scores_.size(); ++i) position.sums[i] += examples * step_.executable.scalar(scores_[i]);
      if (!std::isfinite(position.sums.front())) throw Diverged("the loss", task_.stage, position.step);
    }
  }

  // A metric is pooled over the epoch. The loss is the mean of those that the steps lowered.
  void report(const Position& position, Vector& scores) const override {
    scores = position.sums;
    for (double& score : scores) score /= position.examples;
    const double loss = scores.front();
    pools_.to_scores(scores);
    scores.front() = loss;
  }

  void store_weights(Weights& weights) const override { step_.store(weights); }

  [[nodiscard]] LazyWeights optimizer_state() const override {
    LazyWeights state;
    for (const Variable& variable : task_.stage.optimizer_state) {
      const Type& type = task_.model.graph[variable.value].type;
      const Precision precision = task_.problem.options.precision;
      state[variable.name] = {type.shape, storage_for(type.dtype, precision), [&, precision] {
                                Weights one;
                                Array& array = one[variable.name] = filled(type, precision);
                                step_.store(one);
                                return std::move(array);
                              }};
    }
    return state;
  }

 private:
  std::span<const int32_t> order_for(const Counters& counters) {
    const bool order_matters = std::ssize(order_) > task_.schedule.batch;
    if (task_.plan.shuffle && order_matters && std::exchange(ordered_epoch_, counters.epoch) != counters.epoch) {
      permute(step_.rows(), order_, uint64_t{op::hash(counters.seed, counters.stage)} << 32U | counters.epoch);
    }
    return order_;
  }

  Task task_;
  Pools pools_;
  Program step_;
  std::vector<TensorId> scores_;
  std::vector<int32_t> order_;
  int32_t ordered_epoch_ = 0;
};

class QuasiNewton final : public Method {
 public:
  explicit QuasiNewton(Task task)
      : task_(std::move(task)),
        names_(trained_names(task_.model, task_.stage)),
        counters_(task_.schedule.counters(task_.plan.seed, 1)),
        differentiate_(task_.model, task_.stage, task_.examples(), task_.problem.options, task_.schedule.batch,
                       *task_.problem.ranks) {
    if (!task_.stage.updates.empty()) module_step_ = task_.compile_step();
  }

  void load(State& state) override {
    weights_ = state.weights;
    const auto saved = [&](const std::string& name) { return state.optimizer.at(name).doubles(); };
    search_.emplace(objective_, state.optimizer.contains("point") ? saved("point") : flatten(weights_, names_));
    for (size_t i = 0; state.optimizer.contains(fmt::format("move.{}", i)); ++i) {
      search_->corrections.push_back({saved(fmt::format("move.{}", i)), saved(fmt::format("change.{}", i))});
    }
    state.optimizer.clear();
    stand_at(state.position);
  }

  void advance(Position& position, int64_t last) override {
    while (position.step < last && !position.ended_early) {
      ++position.step;
      if (!std::isfinite(search_->value)) throw Diverged("the loss", task_.stage, position.step);
      if (!std::isfinite(norm(search_->gradient))) throw Diverged("the gradient", task_.stage, position.step);
      position.ended_early = !search_->iterate(objective_);
      if (measured_at_ != search_->x) objective_(search_->x, search_->gradient);
      if (module_step_) update_modules();
      stand_at(position);
    }
  }

  void report(const Position& position, Vector& scores) const override { scores = position.sums; }

  void store_weights(Weights& weights) const override { weights = weights_; }

  [[nodiscard]] LazyWeights optimizer_state() const override {
    LazyWeights state;
    const auto save = [&](const std::string& name, const Vector& values) {
      state[name] = {{std::ssize(values)}, Storage::F64, [&values] { return Array{{std::ssize(values)}, values}; }};
    };
    save("point", search_->x);
    for (size_t i = 0; i < search_->corrections.size(); ++i) {
      save(fmt::format("move.{}", i), search_->corrections[i].move);
      save(fmt::format("change.{}", i), search_->corrections[i].change);
    }
    return state;
  }

 private:
  /// Every step sees all the data, so the scores are those of the latest point alone.
  void stand_at(Position& position) const {
    position.sums = scores_;
    position.examples = 1;
  }

  /// State such as a running mean follows one pass over the data at each new point.
  void update_modules() {
    module_step_->load(weights_);
    module_step_->run_all(counters_, [](size_t) {});
    module_step_->store(weights_);
    objective_(search_->x, search_->gradient);
    search_->value = scores_.front();
  }

  Task task_;
  std::vector<std::string> names_;
  Counters counters_;  // fixed, so that the draws and the objective are
  Differentiator differentiate_;
  std::optional<Program> module_step_;
  std::optional<Lbfgs> search_;

  // Of the objective's last call.
  Vector measured_at_;
  Weights weights_;
  Vector scores_;

  Objective objective_ = [this](const Vector& x, Vector& gradient) {
    measured_at_ = x;
    unflatten(x, names_, weights_);
    Differentiator::Measure measure = differentiate_(weights_, counters_);
    gradient.clear();
    for (const Vector& part : measure.gradients) gradient.insert(gradient.end(), part.begin(), part.end());
    scores_ = std::move(measure.scores);
    return scores_.front();
  };
};

}  // namespace

Diverged::Diverged(const std::string& what, const Stage& stage, int64_t step)
    : Error(fmt::format("training diverged: {} is not finite at step {} of stage `{}`", what, step, stage.name)),
      step(step) {
  notes.push_back({stage.span, step > 1 ? "try a lower learning rate, standardised inputs or `clip_norm`"
                                        : "so early, look for a log, a root or a division outside its domain, "
                                          "before trying a lower learning rate"});
}

int64_t bytes_outside_the_step(const Problem& problem, const Stage& stage, int64_t steps) {
  // The trainer holds the weights too, and the best so far.
  const int64_t weights = bytes_of(problem, problem.model.variables);
  const int64_t held = (stage.patience ? 2 : 1) * weights;
  if (!stage.lbfgs) return held;

  // The objective keeps weights and its last point, and reads each batch's gradient into a sum.
  const int64_t parameters = trained_count(problem.model, stage);
  return held + weights + 3 * parameters * int64_t{sizeof(double)} + Lbfgs::bytes(parameters, steps);
}

std::unique_ptr<Method> make_method(const Problem& problem, const Plan& plan, const Schedule& schedule) {
  Task task{problem, plan, schedule};
  if (task.stage.lbfgs) return std::make_unique<QuasiNewton>(std::move(task));
  return std::make_unique<Descent>(std::move(task));
}

}  // namespace nnc::train
