#include "tools/nnc/training/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include <fmt/format.h>

#include "tools/nnc/terminal.h"

namespace nnc::cli {
namespace {

constexpr double redraw_seconds = 0.1;
constexpr size_t figure_width = 9;

int terminal_columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

std::vector<std::pair<std::string, double>> named_scores(const Stage& stage, const train::Epoch& epoch) {
  const std::vector<NamedValue> scores = train::scores_of(stage);
  std::vector<std::pair<std::string, double>> named;
  for (size_t i = 0; i < epoch.scores.size(); ++i) named.emplace_back(scores.at(i).name, epoch.scores[i]);
  for (size_t i = 0; i < epoch.valid.size(); ++i) named.emplace_back("valid_" + scores.at(i).name, epoch.valid[i]);
  return named;
}

Progress::Progress(const Arguments& arguments, train::Trainer& trainer)
    : arguments_(arguments), trainer_(trainer), has_bar_(!arguments.quiet && is_terminal(stderr)) {
  if (arguments.json || !arguments.quiet) trainer.on_epoch = [this](const train::Epoch& epoch) { add_line(epoch); };
}

Progress::~Progress() {
  trainer_.on_epoch = nullptr;
  erase_bar();
  try_to_print(lines_);  // the epochs before a failure
}

void Progress::begin_stage() {
  const train::Schedule& schedule = trainer_.schedule();
  std::string length = counted(schedule.steps, "step");
  if (schedule.reads_data) length = counted(schedule.epoch_of(schedule.steps), "epoch") + ", " + length;
  const bool whole = trainer_.stage().lbfgs && schedule.reads_data;
  note(arguments_, fmt::format("stage {}: {} of {}", trainer_.stage().name, length,
                               counted(whole ? schedule.examples_per_epoch : schedule.batch, "example")));
  if (trainer_.stage().patience && !trainer_.is_patient())
    note(arguments_, "its patience has no effect without --valid");
  widths_.clear();
  first_step_ = trainer_.position().step;
  stage_time_ = epoch_time_ = {};
}

void Progress::add_line(const train::Epoch& epoch) {
  const double seconds = epoch_time_.lap();
  const auto scores = named_scores(trainer_.stage(), epoch);
  if (arguments_.json) {
    Json json;
    json.text("stage", trainer_.stage().name).count("epoch", epoch.number).count("step", epoch.step);
    for (const auto& [name, value] : scores) json.number(name, value);
    lines_ += json.number("seconds", seconds).line();
    return;
  }

  const bool by_epoch = trainer_.schedule().reads_data;
  if (widths_.empty()) {
    std::string heading = fmt::format("{:>7}", by_epoch ? "epoch" : "step");
    for (const auto& [name, value] : scores) {
      heading += fmt::format("  {:>{}}", name, widths_.emplace_back(std::max(name.size(), figure_width)));
    }
    lines_ += bold(fmt::format("{}  {:>{}}", heading, "time", figure_width)) + "\n";
  }
  lines_ += fmt::format("{:>7}", by_epoch ? epoch.number : epoch.step);
  for (size_t i = 0; i < scores.size(); ++i) lines_ += fmt::format("  {:>{}}", figure(scores[i].second), widths_[i]);
  lines_ += fmt::format("  {:>{}}\n", duration(seconds), figure_width);
}

void Progress::update() {
  const bool is_due = has_bar_ && bar_time_.seconds() > redraw_seconds;
  const bool redraw = is_due || (bar_is_drawn_ && !lines_.empty());
  if (!lines_.empty()) {
    erase_bar();
    try_to_print(std::exchange(lines_, {}));
  }
  if (!redraw) return;
  std::fputs(("\r" + bar() + "\033[K").c_str(), stderr);
  bar_is_drawn_ = true;
  bar_time_ = {};
}

void Progress::end_stage() {
  erase_bar();
  const train::Position& position = trainer_.position();
  if (position.best.number > 0) {
    note(arguments_, fmt::format("{}keeping epoch {}, whose validation loss of {} was the best",
                                 position.ended_early ? "out of patience: " : "", position.best.number,
                                 figure(position.best.valid.front())));
  } else if (position.ended_early) {
    note(arguments_, fmt::format("stopped at step {}: the loss goes no lower", position.step));
  }
}

std::string Progress::bar() const {
  const train::Schedule& schedule = trainer_.schedule();
  const train::Position& position = trainer_.position();
  const double done = static_cast<double>(position.step) / static_cast<double>(schedule.steps);
  const double steps_per_second = static_cast<double>(position.step - first_step_) / stage_time_.seconds();
  const double examples_per_step =
      static_cast<double>(schedule.examples_per_epoch) / static_cast<double>(schedule.steps_per_epoch);
  const std::string facts = fmt::format(
      " {:3.0f}%  loss {}  {}examples/s  {} left", 100 * done, figure(position.sums.front() / position.examples),
      scaled(steps_per_second * examples_per_step) + (steps_per_second * examples_per_step < 999.5 ? "" : " "),
      duration(std::max(0.1, static_cast<double>(schedule.steps - position.step) / steps_per_second)));

  // A line that wraps could not be erased.
  const int columns = terminal_columns() - 1;
  const int width = std::clamp(columns - 62, 0, 30);
  const int filled = static_cast<int>(done * width);
  const bool colour = has_colour(stderr);
  return fmt::format("{}{:█<{}}{}{:░<{}}{}", colour ? "\033[36m" : "", "", filled, colour ? "\033[0m" : "", "",
                     width - filled, facts.substr(0, columns - width));
}

void Progress::erase_bar() {
  if (std::exchange(bar_is_drawn_, false)) std::fputs("\r\033[K", stderr);
}

}  // namespace nnc::cli
