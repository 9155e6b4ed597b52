#include "tools/nnc/training/saver.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <utility>

#include "tools/data/files/access.h"
#include "tools/data/files/bytes.h"
#include "tools/nnc/open.h"

namespace nnc::cli {
namespace {

namespace fs = std::filesystem;

constexpr double usual_checkpoint_seconds = 30;
constexpr double work_per_checkpoint = 100;  // so that a slow disk takes 1% of the time at most

void check_outputs(Arguments arguments, const train::Problem& problem, const train::RunFiles& files, bool is_file) {
  const auto place = [](const std::string& path) { return fs::weakly_canonical(fs::absolute(data::followed(path))); };
  if (!arguments.plot.empty() && place(arguments.plot) == place(arguments.output)) {
    throw UsageError("--plot and -o name the same file");
  }
  check_output(arguments.plot, arguments, problem);
  if (!is_file) return;
  check_output(files.checkpoint, arguments, problem);
  // Training on in place is fine, since the old file is kept. A save that failed may have given it both names.
  std::error_code ignored;
  if (fs::equivalent(arguments.weights, arguments.output, ignored)) arguments.weights.clear();
  check_output(arguments.output, arguments, problem);
  if (fs::exists(arguments.output)) check_output(files.previous, arguments, problem);
  for (const fs::path& file : {files.stage, files.abandoned})
    if (fs::exists(file)) check_output(file, arguments, problem);
}

/// Empty unless the file has this model's weights and nothing else.
std::string digest_of_file(const fs::path& path, const train::Problem& problem) try {
  train::WeightsFile file = train::read_weights(path);
  const train::Weights weights = train::take_variables(file, problem);
  return file.tensors.empty() ? train::digest(weights) : "";
} catch (const Error&) {
  return "";
}

bool is_in_last_stage(const train::Trainer& trainer) {
  return trainer.position().schedule + 1 >= trainer.schedules().size();
}

}  // namespace

Saver::Saver(const Arguments& arguments)
    : arguments_(arguments), files_(train::files_of_run(arguments.output)), refuge_(files_.previous) {
  data::check_writable(arguments.output);
  if (fs::exists(arguments.output) && !fs::is_regular_file(arguments.output)) return;
  lock_.emplace(arguments.output);
  if (arguments.resume || !fs::exists(files_.checkpoint) || train::has_finished(files_)) return;
  if (!arguments.restart) {
    fail(
        "{} holds a run that has not finished: continue it with --resume, replace it with --restart, or choose another "
        "-o",
        files_.checkpoint.string());
  }
  // Attempts that fail must not push out the file that the first of them replaced.
  if (fs::exists(files_.previous)) refuge_ = files_.abandoned;
}

void Saver::begin(const Start& start) {
  check_outputs(arguments_, start.problem, files_, lock_.has_value());
  start_ = &start;
  if (start.resumed) refuge_.clear();
  if (lock_ && start.resumed) find_own_weights();
  since_ = {};
}

void Saver::find_own_weights() {
  const train::Saved& before = *start_->resumed;
  saved_.stage_result = before.stage_result;
  if (!fs::exists(files_.weights)) return;
  saved_.at_output = digest_of_file(files_.weights, start_->problem);
  const std::array own{train::digest(start_->state.result()), before.at_output, before.stage_result};
  if (!saved_.at_output.empty() && std::ranges::count(own, saved_.at_output) > 0) return;
  // A run that died in its first save left the file that it found, which it had already kept.
  for (const fs::path& kept : {files_.previous, files_.abandoned})
    if (fs::is_regular_file(kept) && data::read_file(kept).view == data::read_file(files_.weights).view) return;
  fail(
      "cannot resume: {0} does not have the weights of the run in {1}, and would be lost. Move it away, or train on "
      "from it with --weights {0} --restart",
      arguments_.output, files_.checkpoint.string());
}

bool Saver::is_due(const train::Trainer& trainer) const {
  if (!lock_) return false;
  if (trainer.stage_is_over()) return !is_in_last_stage(trainer);
  const double wait = std::max(usual_checkpoint_seconds, work_per_checkpoint * last_cost_);
  return since_.seconds() >= arguments_.checkpoint_seconds.value_or(wait);
}

void Saver::save(train::Trainer& trainer, const train::State& state) {
  if (!lock_) return train::write_weights(arguments_.output, start_->problem, state.result(), trainer.counters());
  since_ = {};
  const bool ends_stage = trainer.schedules().empty() || trainer.stage_is_over();
  saved_.is_finished = ends_stage && is_in_last_stage(trainer);
  const std::string digest = train::digest(state.result());
  if (!refuge_.empty()) data::keep_as(files_.weights, std::exchange(refuge_, {}));
  if (ends_stage) {
    saved_.stage_result = digest;
  } else if (!saved_.stage_result.empty() && saved_.at_output == saved_.stage_result) {
    data::keep_as(files_.weights, files_.stage);
  }
  train::write_checkpoint(files_, start_->problem, start_->setup, saved_, state, trainer.optimizer_state());
  train::write_weights(arguments_.output, start_->problem, state.result(), trainer.counters());
  saved_.at_output = digest;

  if (ends_stage || saved_.stage_result.empty()) fs::remove(files_.stage);
  for (const fs::path& copy : {files_.checkpoint, files_.previous, files_.stage, files_.abandoned})
    data::limit_access(copy, files_.weights);
  last_cost_ = since_.lap();
}

std::optional<std::string> Saver::fall_back() {
  if (saved_.stage_result.empty()) return std::nullopt;
  const std::string result = fmt::format("{} has the result of the last stage that finished", arguments_.output);
  if (saved_.at_output == saved_.stage_result) return result;
  if (!fs::exists(files_.stage)) return std::nullopt;
  data::keep_as(files_.weights, files_.abandoned);
  data::keep_as(files_.stage, files_.weights);
  fs::remove(files_.stage);
  return fmt::format("{}, and {} what this one last saved", result, files_.abandoned.string());
}

}  // namespace nnc::cli
