// `nnc train`: runs the stages, and saves as it goes.
#include <filesystem>
#include <optional>
#include <utility>

#include <fmt/format.h>

#include "tools/mpi/job.h"
#include "tools/nnc/signals.h"
#include "tools/nnc/terminal.h"
#include "tools/nnc/training/progress.h"
#include "tools/nnc/training/ranks.h"
#include "tools/nnc/training/saver.h"
#include "tools/train/plot/charts.h"

namespace nnc::cli {
namespace {

namespace fs = std::filesystem;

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
  runtime::Ranks& ranks = mpi::ranks();
  refuse_pipes(given, ranks);
  Arguments arguments = for_rank(ranks, given);
  if (arguments.output.empty()) arguments.output = fs::path(arguments.model).stem().string() + ".safetensors";
  std::optional<Saver> saver;
  if (ranks.own == 0) saver.emplace(arguments);

  Start run = start(arguments, ranks);
  const train::Problem& problem = run.problem;
  if (saver) saver->begin(run);
  note_ranks(arguments, ranks, problem.options.threads);
  train::Trainer trainer(problem, run.setup.plan, std::move(run.state));

  defer_interruptions();
  bool finished = false;
  try {
    Progress progress(arguments, trainer);
    finished = run_stages(trainer, progress, [&] {
      if (saver && saver->is_due() && !trainer.stage_is_over()) saver->save(trainer);
      return !interrupted();
    });
    if (saver) saver->save(trainer);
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
