// `nnc train`: runs the stages, and saves as it goes.
#include <filesystem>
#include <optional>
#include <utility>

#include <fmt/format.h>

#include "tools/data/files/mapping.h"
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

  const auto save = [&] {
    const train::State& state = trainer.state();
    require_same_weights(ranks, state);
    if (saver) saver->save(trainer, state);
  };

  data::copy_unleased_files();
  defer_interruptions();
  bool finished = false;
  try {
    Progress progress(arguments, trainer);
    finished = run_stages(trainer, progress, [&] {
      data::require_unchanged_files();
      if (on_any(ranks, saver && saver->is_due(trainer))) save();
      return !interrupted() && !data::file_about_to_change();
    });
    save();
  } catch (train::Diverged& diverged) {
    data::require_unchanged_files();
    if (const auto kept = saver ? saver->fall_back() : std::nullopt) diverged.notes.push_back({{}, *kept});
    write_plot(arguments, problem.model, trainer);
    throw;
  }
  write_plot(arguments, problem.model, trainer);

  if (const auto file = data::file_about_to_change(); file && !finished) {
    fail("{} is being rewritten, and is too large to copy; stopped after step {}, and saved to {}", *file,
         grouped(trainer.position().step), arguments.output);
  }
  if (!finished) {
    note(arguments, fmt::format("interrupted after step {}, and saved to {}; add --resume to continue",
                                grouped(trainer.position().step), arguments.output));
    return Status::Interrupted;
  }
  print_summary(arguments, problem.model, trainer.state(), elapsed.seconds());
  require_printed();
  return Status::Success;
}

}  // namespace nnc::cli
