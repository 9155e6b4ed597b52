// `nnc sweep`: one run for each combination of consts, ranked.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <filesystem>
#include <future>
#include <limits>
#include <tuple>
#include <utility>

#include <fmt/format.h>

#include "tools/nnc/open.h"
#include "tools/nnc/progress.h"
#include "tools/nnc/terminal.h"
#include "tools/train/charts.h"

namespace nnc::cli {
namespace {

constexpr size_t most_runs = 10'000;

/// Up to this size, whole runs side by side use the cores better than threads within each, and their memory is small.
constexpr int64_t most_parameters_side_by_side = 2'000'000;

using Choice = std::vector<std::pair<std::string, std::string>>;

struct Run {
  Choice choice;  // of the consts that vary
  Opened opened;

  train::History history;
  train::Epoch result;
  int64_t diverged_at = 0;
  double seconds = 0;
  bool by_epoch = true;
};

/// Splits at the commas outside brackets and quotes, so that a value may be a list.
std::vector<std::string> split_values(const std::string& list) {
  std::vector<std::string> values(1);
  int depth = 0;
  bool quoted = false;
  for (const char c : list) {
    quoted = quoted != (c == '"');
    if (!quoted) depth += (c == '[' || c == '(') - (c == ']' || c == ')');
    if (c == ',' && depth == 0 && !quoted) {
      values.emplace_back();
    } else if (c != ' ' || !values.back().empty()) {
      values.back() += c;
    }
  }
  return values;
}

/// Every run is opened before any starts, so that a faulty value wastes no time.
std::vector<Run> open_runs(const Arguments& arguments) {
  const auto is_list = [](const std::string& setting) { return split_values(setting).size() > 1; };
  const bool any_varies = std::any_of(arguments.settings.begin(), arguments.settings.end(), is_list);
  std::vector<Choice> choices(1);
  Arguments common = arguments;
  common.settings.clear();
  for (const std::string& setting : arguments.settings) {
    if (any_varies && !is_list(setting)) {
      common.settings.push_back(setting);
      continue;
    }
    const auto [name, list] = split_setting(setting);
    const std::vector<std::string> values = split_values(list);
    if (choices.size() * values.size() > most_runs) fail("a sweep has at most {} runs", grouped(most_runs));
    for (const Choice& before : std::exchange(choices, {})) {
      for (const std::string& value : values) choices.emplace_back(before).emplace_back(name, value);
    }
  }

  std::vector<Run> runs;
  DataCache cache;
  for (const Choice& choice : choices) {
    Arguments chosen = common;
    for (const auto& [name, value] : choice) chosen.settings.push_back(name + "=" + value);
    runs.push_back({choice, open_to_train(chosen, &cache)});
    train::schedules(runs.back().opened.problem, plan_from(arguments));
  }
  return runs;
}

std::string label(const Run& run) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : run.choice) parts.push_back(name + "=" + value);
  return fmt::format("{}{}", fmt::join(parts, " "), run.diverged_at > 0 ? " (diverged)" : "");
}

void train_run(Run& run, const train::Plan& plan) {
  const train::Stopwatch watch;
  train::Trainer trainer(run.opened.problem, plan, {.weights = std::move(run.opened.weights)});
  try {
    while (trainer.begin_stage()) trainer.advance(INT32_MAX);
    const train::Epoch* result = trainer.state().result_epoch();
    if (result == nullptr) fail("a sweep needs at least one step");
    run.result = *result;
  } catch (const train::Diverged& diverged) {
    run.diverged_at = diverged.step;
  }
  run.history = trainer.history();
  run.by_epoch = train::has_epochs(trainer.schedules());
  run.seconds = watch.seconds();
}

void train_all(std::vector<Run>& runs, const Arguments& arguments) {
  const bool are_small = std::all_of(runs.begin(), runs.end(), [](const Run& run) {
    return train::parameter_count(run.opened.problem.model) <= most_parameters_side_by_side;
  });
  const int threads = runs.front().opened.problem.options.threads;
  const int workers = are_small ? std::min(threads, static_cast<int>(runs.size())) : 1;
  std::atomic<size_t> next = 0;
  std::atomic<size_t> done = 0;
  const auto work = [&] {
    for (size_t i = next++; i < runs.size(); i = next++) {
      runs[i].opened.problem.options.threads = threads / workers;
      train_run(runs[i], plan_from(arguments));
      note(arguments, fmt::format("run {} of {}: {}", ++done, runs.size(), label(runs[i])));
    }
  };
  std::vector<std::future<void>> others;
  for (int i = 1; i < workers; ++i) others.push_back(std::async(std::launch::async, work));
  work();
  for (auto& other : others) other.get();
}

bool has_exploded(const Run& run) {
  if (run.diverged_at > 0) return true;
  const auto first = std::find_if(run.history.epochs.begin(), run.history.epochs.end(),
                                  [&](const train::Epoch& epoch) { return epoch.stage == run.result.stage; });
  return run.result.scores.front() > 10 * std::abs(first->scores.front());
}

void write_plot(const std::vector<Run>& runs, const Arguments& arguments, bool by_validation) {
  plot::Chart chart{.title = fmt::format("{}: {}", std::filesystem::path(arguments.model).filename().string(),
                                         by_validation ? "validation" : "training")};
  for (const Run& run : runs) {
    const train::Curves curves{by_validation ? "" : label(run), by_validation ? label(run) : "", has_exploded(run)};
    train::add_curves(chart, run.opened.problem.model, run.history, curves, run.by_epoch);
    if (run.history.epochs.empty()) chart.add("loss", {label(run), {}, true});
  }
  data::write_file(arguments.plot, plot::draw(chart));
}

void print_ranking(const std::vector<Run>& runs, const Arguments& arguments, const std::string& ranked_by) {
  std::vector<Json> objects;
  std::vector<std::vector<std::string>> cells{{"rank"}};
  std::string alignment = ">";
  for (const auto& [name, value] : runs.front().choice) {
    cells.front().push_back(name);
    alignment += '<';
  }
  for (const Run& run : runs) {
    const bool is_first = objects.empty();
    Json choice;
    std::vector<std::string> row{std::to_string(cells.size())};
    for (const auto& [name, value] : run.choice) {
      choice.text(name, value);
      row.push_back(value);
    }
    Json& object = objects.emplace_back().object("set", choice).flag("diverged", run.diverged_at > 0);
    for (const auto& [name, value] : named_scores(run.opened.problem.model.stages[run.result.stage], run.result)) {
      object.number(name, value);
      row.push_back(figure(value));
      if (is_first) cells.front().push_back(name);
    }
    object.count("step", run.diverged_at > 0 ? run.diverged_at : run.result.step).number("seconds", run.seconds);
    if (is_first) cells.front().emplace_back("time");
    row.resize(cells.front().size() - 1, "-");
    row.push_back(duration(run.seconds));
    if (run.diverged_at > 0) row.push_back(fmt::format("diverged at step {}", grouped(run.diverged_at)));
    cells.push_back(std::move(row));
  }
  print(arguments.json ? Json().text("ranked_by", ranked_by).list("runs", objects).line()
                       : table(cells, alignment + ">") + fmt::format("\nRanked by {}.\n", ranked_by));
}

}  // namespace

Status run_sweep(const Arguments& arguments) {
  std::vector<Run> runs = open_runs(arguments);
  check_output(arguments.plot, arguments, runs.front().opened.problem);
  train_all(runs, arguments);

  const bool by_validation = !arguments.valid.empty();
  if (!arguments.plot.empty()) write_plot(runs, arguments, by_validation);
  const auto rank = [&](const Run& run) {
    const train::Vector& scores = by_validation && !run.result.valid.empty() ? run.result.valid : run.result.scores;
    const bool has_loss = !scores.empty() && std::isfinite(scores.front());
    return std::tuple(run.diverged_at > 0, has_loss ? scores.front() : std::numeric_limits<double>::infinity(),
                      run.choice);
  };
  std::sort(runs.begin(), runs.end(), [&](const Run& a, const Run& b) { return rank(a) < rank(b); });
  print_ranking(runs, arguments, by_validation ? "valid_loss" : "loss");
  if (runs.front().diverged_at > 0) fail("every run diverged: try lower learning rates");
  return Status::Success;
}

}  // namespace nnc::cli
