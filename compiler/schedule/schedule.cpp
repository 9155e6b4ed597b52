#include "compiler/schedule/schedule.h"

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

Plan arrange(Plan plan, int64_t batch, int64_t members) {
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

struct Estimate {
  double cycles = 0;
  bool splits_products = false;
};

Estimate estimate(Plan plan) {
  const double on_many = cycles_on(plan, many_threads);
  partition(plan, few_threads);
  Estimate estimate{plan.cycles + weight_of_many * std::min(on_many, plan.cycles)};
  for_each_kernel(plan.phases, [&](const Kernel& kernel, const Nest&) {
    estimate.splits_products |= kernel.is_product() && kernel.split;
  });
  return estimate;
}

bool is_shareable(const Buffer& buffer) {
  return buffer.kind == Buffer::Kind::Variable || (buffer.kind == Buffer::Kind::Control && !buffer.grouped);
}

void inherit(Plan& plan, const SharedArena& arena) {
  plan.arena_bytes = arena.bytes;
  for (Buffer& buffer : plan.buffers) {
    if (!is_shareable(buffer) || !arena.buffers.contains(buffer.name)) continue;
    buffer = arena.buffers.at(buffer.name);
    buffer.is_inherited = buffer.is_pinned = true;
  }
}

void bequeath(const Plan& plan, SharedArena& arena) {
  arena.bytes = plan.arena_bytes;
  for (const Buffer& buffer : plan.buffers)
    if (is_shareable(buffer)) arena.buffers[buffer.name] = buffer;
}

}  // namespace

Plan make_plan(const Graph& graph, const Options& options, const Target& target, SharedArena* arena) {
  Plan fused = lower(graph, options, target);
  if (arena) inherit(fused, *arena);
  forward_stores(fused);
  inline_producers(fused);
  merge_kernels(fused);

  std::optional<Plan> best;
  for (int64_t members : group_sizes(options.batch, fused.width())) {
    const auto consider = [&](Plan plan) {
      const Estimate guess = estimate(plan);
      plan.cycles = guess.cycles;
      if (!best || plan.cycles < best->cycles) best = std::move(plan);
      return guess;
    };
    const auto [cycles, splits_products] = consider(arrange(fused, options.batch, members));
    if (splits_products) consider(arrange(with_weights_by_rows(fused), options.batch, members));
    if (members < fused.width() && cycles > hopeless * best->cycles) break;
  }

  partition(*best, options.threads);
  place(*best);
  if (arena) bequeath(*best, *arena);
  return *std::move(best);
}

}  // namespace nnc::schedule
