#include "tools/nnc/training/ranks.h"

#include <filesystem>

#include "compiler/pipeline.h"
#include "tools/mpi/job.h"
#include "tools/nnc/terminal.h"
#include "tools/train/files/saved.h"

namespace nnc::cli {
namespace {

std::string settings_of(const train::Problem& problem, const train::Plan& plan) {
  std::string text = fmt::format("{} {} {}", plan.seed, plan.shuffle, static_cast<int>(problem.options.precision));
  for (const train::Schedule& schedule : train::schedules(problem, plan))
    text += fmt::format(" {} {} {}", schedule.stage, schedule.batch, schedule.steps);
  return text;
}

}  // namespace

void refuse_pipes(const Arguments& arguments, const runtime::Ranks& ranks) {
  if (ranks.count == 1) return;
  const auto refuse = [](const std::string& path) {
    std::error_code ignored;
    if (std::filesystem::is_fifo(path, ignored))
      fail("{} is a pipe, but each rank must read all of it: save it to a file first", path);
  };
  refuse(arguments.model);
  refuse(arguments.weights);
  for (const auto& sources : {arguments.data, arguments.valid})
    for (const std::string& source : sources) refuse(source.substr(source.find('=') + 1));  // FILE or NAME=FILE
}

Arguments for_rank(const runtime::Ranks& ranks, Arguments arguments) {
  if (ranks.own == 0) return arguments;
  arguments.quiet = true;
  arguments.json = false;
  arguments.plot.clear();
  return arguments;
}

void note_ranks(const Arguments& arguments, const runtime::Ranks& ranks, int threads) {
  if (ranks.count == 1) return;
  note(arguments, fmt::format("{} on {}; this one has {}", counted(ranks.count, "rank"),
                              counted(ranks.machines, "machine"), counted(threads, "thread")));
}

void require_same_run(runtime::Ranks& ranks, const train::Problem& problem, const train::Plan& plan,
                      const train::Weights& weights) {
  if (ranks.count == 1) return;
  mpi::require_same(ranks, problem.data ? problem.data->fingerprint : "", "data");
  mpi::require_same(ranks, train::source_fingerprint(problem), "models, or consts");
  mpi::require_same(ranks, settings_of(problem, plan), "flags, or lengths of stages");
  mpi::require_same(ranks, train::digest(weights), "--weights");
  mpi::require_same(ranks, instruction_set(problem.options),
                    "vector instructions: name a CPU that all can stand in for, such as --cpu x86-64-v3");
}

void require_same_weights(runtime::Ranks& ranks, const train::State& state) {
  if (ranks.count == 1) return;
  mpi::require_same(ranks, train::digest(state.weights),
                    fmt::format("weights after step {}, so these are not saved. Do their machines have the same libm, "
                                "and sound memory?",
                                grouped(state.position.step)));
}

bool on_any(runtime::Ranks& ranks, bool condition) {
  float count = condition ? 1 : 0;
  ranks.sum({reinterpret_cast<std::byte*>(&count), sizeof count});
  return count > 0;
}

}  // namespace nnc::cli
