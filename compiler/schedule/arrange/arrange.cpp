// Tries the steps from `group_batch` to `order_exchanges` with each plausible size of group, and keeps the cheapest.
#include <deque>
#include <future>
#include <set>

#include "compiler/schedule/steps.h"

namespace nnc::schedule {
namespace {

// Groups and lanes change how sums round, so they are chosen for a small machine and a large one, whatever this is.
constexpr int few_threads = 2;
constexpr int many_threads = 16;
constexpr double weight_of_many = 0.2;

// More examples than this in a group gain no reuse of weights, and only crowd the cache.
constexpr int64_t most_members = 64;

// Once groups are so small that they cost this much more than the best, smaller ones are not tried.
constexpr double hopeless = 1.08;

/// The batch in 1, 2, 4, ... even groups, and whole vectors of examples.
std::set<int64_t, std::greater<>> group_sizes(int64_t batch, int width) {
  std::set<int64_t, std::greater<>> sizes{1};
  for (int64_t groups = 1; groups < batch; groups *= 2)
    if (ceil_div(batch, groups) <= most_members) sizes.insert(ceil_div(batch, groups));
  for (int64_t vectors = 1; vectors <= 4 && vectors * width < batch; ++vectors) sizes.insert(vectors * width);
  return sizes;
}

Plan arranged(Plan plan, int64_t batch, int64_t members) {
  group_batch(plan, batch, members);
  if (plan.precision == Precision::BF16) round_products(plan);
  block_products(plan);
  choose_lanes(plan);
  tile(plan);
  order_exchanges(plan);
  return plan;
}

/// Threads that share out a weight by rows want each row in one piece, which the choice of lanes cannot foresee.
Plan with_weights_by_rows(Plan plan) {
  for (Buffer& buffer : plan.buffers)
    buffer.is_pinned |=
        buffer.kind == Buffer::Kind::Variable && buffer.shape.size() == 2 && buffer.shape[1] >= plan.width();
  return plan;
}

struct Candidate {
  Plan plan;
  double cycles = 0;
  bool splits_products = false;
};

Candidate estimate(Plan plan) {
  Plan shared = plan;
  partition(shared, few_threads);
  Candidate candidate{.cycles =
                          shared.cycles + weight_of_many * std::min(cycles_on(plan, many_threads), shared.cycles)};
  for_each_kernel(shared.phases, [&](const Kernel& kernel, const Nest&) {
    candidate.splits_products |= kernel.is_product() && kernel.split;
  });
  candidate.plan = std::move(plan);
  return candidate;
}

std::vector<Candidate> candidates(const Plan& fused, int64_t batch, int64_t members) {
  std::vector<Candidate> found;
  found.push_back(estimate(arranged(fused, batch, members)));
  if (found.front().splits_products) found.push_back(estimate(arranged(with_weights_by_rows(fused), batch, members)));
  return found;
}

}  // namespace

void arrange(Plan& plan, int64_t batch, int threads) {
  std::optional<Candidate> best;
  const auto sizes = group_sizes(batch, plan.width());
  const std::launch policy = threads > 1 ? std::launch::async : std::launch::deferred;
  std::deque<std::future<std::vector<Candidate>>> trials;
  auto untried = sizes.begin();
  for (const int64_t members : sizes) {
    while (untried != sizes.end() && std::ssize(trials) < threads)
      trials.push_back(std::async(policy, candidates, std::cref(plan), batch, *untried++));
    std::vector<Candidate> found = trials.front().get();
    trials.pop_front();
    for (Candidate& candidate : found)
      if (!best || candidate.cycles < best->cycles) best = std::move(candidate);
    if (members < plan.width() && found.front().cycles > hopeless * best->cycles) break;
  }
  trials.clear();  // they read the plan
  plan = std::move(best->plan);
}

}  // namespace nnc::schedule
