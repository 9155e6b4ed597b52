#include "compiler/schedule/arrange/trials.h"

#include <algorithm>
#include <deque>
#include <future>
#include <set>

#include "compiler/schedule/passes.h"

namespace nnc::schedule {
namespace {

/// The batch in 1, 2, 4, ... even groups, and whole vectors of examples.
std::set<int64_t, std::greater<>> group_sizes(const Machine::Grouping& limits, int64_t batch, int width) {
  std::set<int64_t, std::greater<>> sizes{1};
  for (int64_t groups = 1; groups < batch; groups *= 2)
    if (ceil_div(batch, groups) <= limits.most_examples) sizes.insert(ceil_div(batch, groups));
  for (int64_t vectors = 1; vectors <= limits.most_vectors && vectors * width < batch; ++vectors)
    sizes.insert(vectors * width);
  return sizes;
}

struct Candidate {
  Ordered plan;
  double cycles = 0;
  bool splits_products = false;
};

Candidate estimate(Ordered plan) {
  const Machine::Threads& threads = plan.machine.threads;
  const Partitioned few = partition(plan, threads.few);
  const double cycles = few.cycles + threads.weight_of_many * std::min(cycles_on(plan, threads.many), few.cycles);
  const bool splits_products = std::ranges::any_of(
      calls_of(few), [](const Call& call) { return call.kernel.is_product() && split_axis(call.split); });
  const double judged = plan.machine.judge.cost(cycles);
  return {std::move(plan), judged, splits_products};
}

}  // namespace

Ordered cheapest_trial(const Machine& machine, const Options& options,
                       const std::function<Ordered(const Trial&)>& arrange) {
  const auto candidates = [&](int64_t size) {
    const Groups groups{ceil_div(options.batch, size), size};
    std::vector<Candidate> found;
    found.push_back(estimate(arrange({groups})));
    if (found.front().splits_products) found.push_back(estimate(arrange({groups, true})));
    return found;
  };
  const int width = floats_in_a_vector(machine, options.precision);
  const auto sizes = group_sizes(machine.grouping, options.batch, width);
  const std::launch policy = options.threads > 1 ? std::launch::async : std::launch::deferred;

  std::optional<Candidate> best;
  std::deque<std::future<std::vector<Candidate>>> running;
  auto untried = sizes.begin();
  for (const int64_t size : sizes) {
    while (untried != sizes.end() && std::ssize(running) < options.threads)
      running.push_back(std::async(policy, candidates, *untried++));
    std::vector<Candidate> found = running.front().get();
    running.pop_front();
    for (Candidate& candidate : found)
      if (!best || candidate.cycles < best->cycles) best = std::move(candidate);
    if (size < width && found.front().cycles > machine.grouping.hopeless * best->cycles) break;
  }
  return std::move(best->plan);
}

}  // namespace nnc::schedule
