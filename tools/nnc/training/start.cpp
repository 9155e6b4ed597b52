#include "tools/nnc/training/start.h"

#include <filesystem>
#include <optional>

#include "tools/mpi/job.h"
#include "tools/nnc/open.h"
#include "tools/nnc/terminal.h"
#include "tools/nnc/training/ranks.h"

namespace nnc::cli {
namespace {

train::Setup setup_of(const Arguments& arguments, const train::Problem& problem, const train::Plan& plan) {
  return {plan,
          arguments.data,
          arguments.valid,
          train::fingerprint(problem.model),
          train::source_fingerprint(problem),
          problem.data ? problem.data->fingerprint : ""};
}

Start start_afresh(const Arguments& arguments) {
  Opened opened = open_to_train(arguments);
  train::Setup setup = setup_of(arguments, opened.problem, plan_from(arguments));
  return {std::move(opened.problem), std::move(setup), {.weights = std::move(opened.weights)}};
}

Start resume(Arguments arguments, train::Checkpoint saved) {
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
  require(setup.model_fingerprint == saved.setup.model_fingerprint ||
              setup.source_fingerprint == saved.setup.source_fingerprint,
          "another model, or other consts");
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
  return {std::move(problem), std::move(setup), std::move(saved.state), saved.saved};
}

Start start_or_resume(const Arguments& arguments, runtime::Ranks& ranks) {
  if (!arguments.resume) return start_afresh(arguments);
  const std::filesystem::path checkpoint = train::files_of_run(arguments.output).checkpoint;
  std::optional<train::Checkpoint> saved;
  mpi::read_file_of_first(ranks, checkpoint, [&](const auto& file) { saved = train::read_checkpoint(file); });
  if (saved) return resume(arguments, *std::move(saved));
  if (ranks.own == 0 && std::filesystem::exists(arguments.output)) {
    fail("cannot resume: there is no {}. To train on from these weights, use --weights", checkpoint.string());
  }
  note(arguments, fmt::format("nothing is saved at {} yet, so this run starts from the beginning", arguments.output));
  return start_afresh(arguments);
}

}  // namespace

Start start(const Arguments& arguments, runtime::Ranks& ranks) {
  mpi::require_same(ranks, arguments.resume ? "resume" : "", "flags");
  Start start = start_or_resume(arguments, ranks);
  require_same_run(ranks, start.problem, start.setup.plan, start.state.weights);
  start.problem.ranks = &ranks;
  return start;
}

}  // namespace nnc::cli
