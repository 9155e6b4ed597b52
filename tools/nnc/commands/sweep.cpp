// `nnc sweep`: one run for each combination of consts, ranked.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <filesystem>
#include <limits>
#include <tuple>
#include <utility>

#include <fmt/ranges.h>

#include "tools/data/files/mapping.h"
#include "tools/mpi/job.h"
#include "tools/nnc/open.h"
#include "tools/nnc/terminal.h"
#include "tools/nnc/training/progress.h"
#include "tools/nnc/training/ranks.h"
#include "tools/train/plot/charts.h"
#include "tools/train/sweep.h"

namespace nnc::cli {
namespace {

constexpr size_t most_runs = 10'000;

using Choice = std::vector<std::pair<std::string, std::string>>;

/// What came of one choice of the consts that vary.
struct Run : train::Outcome {
  Choice choice;
  const Model* model = nullptr;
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

/// Takes the settings that vary out of `arguments`, and returns all their combinations.
std::vector<Choice> take_choices(Arguments& arguments) {
  const auto is_list = [](const std::string& setting) { return split_values(setting).size() > 1; };
  const bool any_varies = std::any_of(arguments.settings.begin(), arguments.settings.end(), is_list);
  std::vector<Choice> choices(1);
  for (const std::string& setting : std::exchange(arguments.settings, {})) {
    if (any_varies && !is_list(setting)) {
      arguments.settings.push_back(setting);
      continue;
    }
    const auto [name, list] = split_setting(setting);
    const std::vector<std::string> values = split_values(list);
    if (choices.size() * values.size() > most_runs) fail("a sweep has at most {} runs", grouped(most_runs));
    for (const Choice& before : std::exchange(choices, {})) {
      for (const std::string& value : values) choices.emplace_back(before).emplace_back(name, value);
    }
  }
  return choices;
}

std::vector<std::string> settings_of(const Choice& choice) {
  std::vector<std::string> settings;
  for (const auto& [name, value] : choice) settings.push_back(name + "=" + value);
  return settings;
}

std::string name_of(const Choice& choice) { return fmt::format("{}", fmt::join(settings_of(choice), " ")); }

/// Every run is opened before any starts, so that a faulty value wastes no time.
std::vector<train::Trial> open_trials(const Arguments& arguments, const std::vector<Choice>& choices,
                                      runtime::Ranks& ranks) {
  mpi::require_same(ranks, fmt::format("{}", choices), "flags");
  std::vector<train::Trial> trials;
  DataCache cache;
  auto weights = std::make_shared<const train::Weights>();  // one copy for all runs that start alike
  for (const Choice& choice : choices) {
    Arguments chosen = arguments;
    for (const std::string& setting : settings_of(choice)) chosen.settings.push_back(setting);
    Opened opened = train::in_run(name_of(choice), [&] { return open_to_train(chosen, &cache); });
    require_same_run(ranks, opened.problem, plan_from(arguments), opened.weights);
    if (opened.weights != *weights) weights = std::make_shared<const train::Weights>(std::move(opened.weights));
    trials.push_back({name_of(choice), std::move(opened.problem), weights});
  }
  return trials;
}

std::string label(const Run& run) { return name_of(run.choice) + (run.diverged_at > 0 ? " (diverged)" : ""); }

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
    train::add_curves(chart, *run.model, run.history, curves, run.by_epoch);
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
    for (const auto& [name, value] : named_scores(run.model->stages[run.result.stage], run.result)) {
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

Status run_sweep(const Arguments& given) {
  runtime::Ranks& ranks = mpi::ranks();
  refuse_pipes(given, ranks);
  Arguments arguments = for_rank(ranks, given);
  const std::vector<Choice> choices = take_choices(arguments);
  std::vector<train::Trial> trials = open_trials(arguments, choices, ranks);
  check_output(arguments.plot, arguments, trials.front().problem);
  note_ranks(arguments, ranks, trials.front().problem.options.threads);

  data::copy_unleased_files();
  std::atomic<size_t> done = 0;
  const auto ended = [&](size_t trial, const train::Outcome& outcome, size_t share) {
    data::require_unchanged_files();
    note(arguments, fmt::format("run {} of {}{}: {}", ++done, share, ranks.count > 1 ? " on this rank" : "",
                                label({outcome, choices[trial]})));
  };
  std::vector<Run> runs;
  for (train::Outcome& outcome : train::sweep(trials, plan_from(arguments), ranks, ended))
    runs.push_back({std::move(outcome), choices[runs.size()], &trials[runs.size()].problem.model});
  if (ranks.own > 0) return Status::Success;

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
