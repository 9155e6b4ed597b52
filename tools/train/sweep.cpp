#include "tools/train/sweep.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <numeric>

#include "tools/train/files/epoch_json.h"
#include "tools/train/pace.h"
#include "tools/train/plot/charts.h"
#include "tools/train/trainer.h"

namespace nnc::train {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Outcome, history.epochs, result, diverged_at, seconds, by_epoch)

namespace {

/// Up to this size, whole runs side by side use the cores better than threads within each, and their memory is small.
constexpr int64_t most_parameters_side_by_side = 2'000'000;

double work_of(const Problem& problem, const Plan& plan) {
  double examples = 0;
  for (const Schedule& schedule : schedules(problem, plan))
    examples +=
        static_cast<double>(schedule.epoch_of(schedule.steps)) * static_cast<double>(schedule.examples_per_epoch);
  return examples * (1 + flops_per_example(problem.model.graph));
}

/// The longest first, each to the rank that has least so far. All work this out alike, so none has to ask.
std::vector<size_t> share_of(const std::vector<Trial>& trials, const Plan& plan, const runtime::Ranks& ranks) {
  std::vector<double> work;
  for (const Trial& trial : trials) work.push_back(work_of(trial.problem, plan));
  std::vector<size_t> order(trials.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t trial) { return std::pair(-work[trial], trial); });

  std::vector<double> loads(ranks.count);
  std::vector<size_t> share;
  for (const size_t trial : order) {
    const auto lightest = std::ranges::min_element(loads);
    *lightest += work[trial];
    if (lightest - loads.begin() == ranks.own) share.push_back(trial);
  }
  return share;
}

Outcome train(const Trial& trial, const Plan& plan) {
  const Stopwatch watch;
  Trainer trainer(trial.problem, plan, {.weights = *trial.weights});
  Outcome outcome;
  try {
    while (trainer.begin_stage()) trainer.advance(INT32_MAX);
    const Epoch* result = trainer.state().result_epoch();
    if (result == nullptr) fail("a sweep needs at least one step");
    outcome.result = *result;
  } catch (const Diverged& diverged) {
    outcome.diverged_at = diverged.step;
  }
  outcome.history = trainer.history();
  outcome.by_epoch = has_epochs(trainer.schedules());
  outcome.seconds = watch.seconds();
  return outcome;
}

/// As CBOR, which keeps infinities.
void gather(std::vector<Outcome>& outcomes, const std::vector<size_t>& share, runtime::Ranks& ranks) {
  std::map<size_t, Outcome> own;
  for (const size_t trial : share) own[trial] = std::move(outcomes[trial]);
  std::string bytes;
  nlohmann::json::to_cbor(own, bytes);
  for (const std::string& theirs : ranks.gather(bytes))
    for (auto& [trial, outcome] : nlohmann::json::from_cbor(theirs).get<decltype(own)>())
      outcomes[trial] = std::move(outcome);
}

}  // namespace

std::vector<Outcome> sweep(std::vector<Trial>& trials, const Plan& plan, runtime::Ranks& ranks,
                           const TrialEnded& ended) {
  const std::vector<size_t> share = share_of(trials, plan, ranks);
  const bool are_small = std::ranges::all_of(
      trials, [](const Trial& trial) { return parameter_count(trial.problem.model) <= most_parameters_side_by_side; });
  const int threads = trials.front().problem.options.threads;
  const int workers = are_small ? std::clamp(static_cast<int>(share.size()), 1, threads) : 1;

  std::vector<Outcome> outcomes(trials.size());
  std::atomic<size_t> taken = 0;
  const auto work = [&] {
    try {
      for (size_t next = taken++; next < share.size(); next = taken++) {
        const size_t trial = share[next];
        trials[trial].problem.options.threads = threads / workers;
        outcomes[trial] = in_run(trials[trial].name, [&] { return train(trials[trial], plan); });
        ended(trial, outcomes[trial], share.size());
      }
    } catch (...) {
      taken = share.size();  // or the fault would be reported only after all other runs
      throw;
    }
  };
  std::vector<std::future<void>> others;
  for (int i = 1; i < workers; ++i) others.push_back(std::async(std::launch::async, work));
  work();
  for (auto& other : others) other.get();
  gather(outcomes, share, ranks);
  return outcomes;
}

}  // namespace nnc::train
