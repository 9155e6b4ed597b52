// `nnc train`: runs the stages, saves as it goes, and resumes.
#include <algorithm>
#include <filesystem>
#include <optional>
#include <utility>

#include <fmt/format.h>

#include "tools/nnc/open.h"
#include "tools/nnc/progress.h"
#include "tools/nnc/signals.h"
#include "tools/nnc/terminal.h"
#include "tools/train/charts.h"
#include "tools/train/lock.h"

namespace nnc::cli {
namespace {

namespace fs = std::filesystem;

constexpr double usual_checkpoint_seconds = 30;
constexpr double work_per_checkpoint = 100;  // so that a slow disk takes 1% of the time at most

struct Start {
  train::Problem problem;
  train::Setup setup;
  train::State state;
  bool resumed = false;
};

train::Setup setup_of(const Arguments& arguments, const train::Problem& problem, const train::Plan& plan) {
  return {plan, arguments.data, arguments.valid, train::fingerprint(problem.model),
          problem.data ? problem.data->fingerprint : ""};
}

Start start_afresh(const Arguments& arguments) {
  Opened opened = open_to_train(arguments);
  train::Setup setup = setup_of(arguments, opened.problem, plan_from(arguments));
  return {std::move(opened.problem), std::move(setup), {.weights = std::move(opened.weights)}};
}

Start resume(Arguments arguments) {
  train::Checkpoint saved = train::read_checkpoint(train::checkpoint_path(arguments.output));
  const train::Plan& before = saved.setup.plan;
  const train::Plan plan = plan_from(arguments, before);
  const auto require = [&](bool same, std::string_view what) {
    if (!same) fail("cannot resume {}: its run had {}", arguments.output, what);
  };
  require(plan.stage == before.stage, "another --stage");
  require(plan.batch == before.batch, "another --batch");
  require(plan.seed == before.seed, fmt::format("--seed {}", before.seed));
  require(plan.shuffle == before.shuffle, "no --no-shuffle");
  require(arguments.precision.value_or(saved.metadata.precision) == saved.metadata.precision, "another --precision");

  arguments.seed = plan.seed;
  arguments.precision = saved.metadata.precision;
  if (arguments.data.empty()) arguments.data = saved.setup.data;
  if (arguments.valid.empty()) arguments.valid = saved.setup.valid;
  train::Problem problem = open_problem(arguments, training(plan), saved.metadata);
  train::Setup setup = setup_of(arguments, problem, plan);
  require(setup.model_fingerprint == saved.setup.model_fingerprint, "another model, or other consts");
  require(setup.data_fingerprint == saved.setup.data_fingerprint, "other data, or another --valid");

  const train::Position& position = saved.state.position;
  const std::vector<train::Schedule> schedules = train::schedules(problem, plan);
  if (!schedules.empty()) {
    require(position.schedule < schedules.size(), "more stages");
    const train::Schedule& schedule = schedules[position.schedule];
    require(position.step <= schedule.steps, fmt::format("already taken {}", counted(position.step, "step")));
    note(arguments, fmt::format("resuming after step {} of stage {}", grouped(position.step),
                                problem.model.stages[schedule.stage].name));
  }
  return {std::move(problem), std::move(setup), std::move(saved.state), true};
}

Start start(const Arguments& arguments) {
  if (!arguments.resume) return start_afresh(arguments);
  const fs::path checkpoint = train::checkpoint_path(arguments.output);
  if (fs::exists(checkpoint)) return resume(arguments);
  if (fs::exists(arguments.output)) {
    fail("cannot resume: there is no {}. To train on from these weights, use --weights", checkpoint.string());
  }
  note(arguments, fmt::format("nothing is saved at {} yet, so this run starts from the beginning", arguments.output));
  return start_afresh(arguments);
}

/// Writes the checkpoint, then the weights. Each is whole by itself, so a run may die between the two.
class Saver {
 public:
  Saver(const Arguments& arguments, const Start& start, bool is_file)
      : arguments_(arguments), start_(start), is_file_(is_file), replaces_another_(is_file && !start.resumed) {}

  [[nodiscard]] bool is_due() const {
    const double wait = std::max(usual_checkpoint_seconds, work_per_checkpoint * last_cost_);
    return is_file_ && since_.seconds() >= arguments_.checkpoint_seconds.value_or(wait);
  }

  void save(train::Trainer& trainer) {
    since_ = {};
    trainer.with_whole_state([&](const train::State& state) {
      // First of all, since a resumed run takes the file at -o for its own.
      if (std::exchange(replaces_another_, false)) data::keep_previous(arguments_.output);
      if (is_file_) {
        train::write_checkpoint(train::checkpoint_path(arguments_.output), start_.problem, start_.setup, state);
      }
      train::write_weights(arguments_.output, start_.problem, state.result(), trainer.counters());
    });
    last_cost_ = since_.lap();
  }

 private:
  const Arguments& arguments_;
  const Start& start_;
  bool is_file_;
  bool replaces_another_;
  train::Stopwatch since_;
  double last_cost_ = 0;
};

void check_outputs(Arguments arguments, const train::Problem& problem, bool is_file) {
  const auto place = [](const std::string& path) { return fs::weakly_canonical(fs::absolute(path)); };
  if (!arguments.plot.empty() && place(arguments.plot) == place(arguments.output)) {
    throw UsageError("--plot and -o name the same file");
  }
  check_output(arguments.plot, arguments, problem);
  if (!is_file) return;
  check_output(train::checkpoint_path(arguments.output), arguments, problem);
  // Training on in place is fine, since the old file is kept. A save that failed may have given it both names.
  std::error_code ignored;
  if (fs::equivalent(arguments.weights, arguments.output, ignored)) arguments.weights.clear();
  check_output(arguments.output, arguments, problem);
  if (fs::exists(arguments.output)) check_output(arguments.output + ".prev", arguments, problem);
}

void write_plot(const Arguments& arguments, const Model& model, const train::Trainer& trainer) {
  if (arguments.plot.empty()) return;
  plot::Chart chart{.title = fs::path(arguments.model).filename()};
  train::add_curves(chart, model, trainer.history(), {"training", "validation"},
                    train::has_epochs(trainer.schedules()));
  data::write_file(arguments.plot, plot::draw(chart));
}

void print_summary(const Arguments& arguments, const Model& model, const train::State& state, double seconds) {
  if (arguments.quiet || arguments.json) return;
  if (const train::Epoch* epoch = state.result_epoch()) {
    std::vector<std::string> scores;
    for (const auto& [name, value] : named_scores(model.stages.at(epoch->stage), *epoch)) {
      scores.push_back(fmt::format("{} {}", name, bold(figure(value))));
    }
    print(fmt::format("Finished in {} with {}.\n", duration(seconds), fmt::join(scores, ", ")));
  }
  print(fmt::format("Saved {} to {}.\n", counted(train::parameter_count(model), "parameter"), bold(arguments.output)));
}

}  // namespace

Status run_train(const Arguments& given) {
  const train::Stopwatch elapsed;
  Arguments arguments = given;
  if (arguments.output.empty()) arguments.output = fs::path(arguments.model).stem().string() + ".safetensors";
  data::check_writable(arguments.output);
  const bool is_file = !fs::exists(arguments.output) || fs::is_regular_file(arguments.output);  // not /dev/null
  std::optional<train::Lock> lock;
  if (is_file) lock.emplace(arguments.output);

  Start run = start(arguments);
  const train::Problem& problem = run.problem;
  check_outputs(arguments, problem, is_file);
  train::Trainer trainer(problem, run.setup.plan, std::move(run.state));
  Saver saver(arguments, run, is_file);

  defer_interruptions();
  bool finished = false;
  try {
    Progress progress(arguments, trainer);
    finished = run_stages(trainer, progress, [&] {
      if (saver.is_due() && !trainer.stage_is_over()) saver.save(trainer);
      return !interrupted();
    });
    saver.save(trainer);
  } catch (const train::Diverged&) {
    write_plot(arguments, problem.model, trainer);
    throw;
  }
  write_plot(arguments, problem.model, trainer);

  if (!finished) {
    note(arguments, fmt::format("interrupted after step {}, and saved to {}; add --resume to continue",
                                grouped(trainer.position().step), arguments.output));
    return Status::Interrupted;
  }
  print_summary(arguments, problem.model, trainer.state(), elapsed.seconds());
  return Status::Success;
}

}  // namespace nnc::cli
