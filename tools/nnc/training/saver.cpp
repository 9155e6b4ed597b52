#include "tools/nnc/training/saver.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "tools/nnc/open.h"

namespace nnc::cli {
namespace {

namespace fs = std::filesystem;

constexpr double usual_checkpoint_seconds = 30;
constexpr double work_per_checkpoint = 100;  // so that a slow disk takes 1% of the time at most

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

}  // namespace

Saver::Saver(const Arguments& arguments) : arguments_(arguments) {
  data::check_writable(arguments.output);
  if (!fs::exists(arguments.output) || fs::is_regular_file(arguments.output)) lock_.emplace(arguments.output);
}

void Saver::begin(const Start& start) {
  check_outputs(arguments_, start.problem, lock_.has_value());
  start_ = &start;
  replaces_another_ = lock_ && !start.resumed;
  since_ = {};
}

bool Saver::is_due() const {
  const double wait = std::max(usual_checkpoint_seconds, work_per_checkpoint * last_cost_);
  return lock_ && since_.seconds() >= arguments_.checkpoint_seconds.value_or(wait);
}

void Saver::save(train::Trainer& trainer) {
  since_ = {};
  const train::State& state = trainer.state();
  // First of all, since a resumed run takes the file at -o for its own.
  if (std::exchange(replaces_another_, false)) data::keep_previous(arguments_.output);
  if (lock_) {
    train::write_checkpoint(train::checkpoint_path(arguments_.output), start_->problem, start_->setup, state,
                            trainer.optimizer_state());
  }
  train::write_weights(arguments_.output, start_->problem, state.result(), trainer.counters());
  last_cost_ = since_.lap();
}

}  // namespace nnc::cli
