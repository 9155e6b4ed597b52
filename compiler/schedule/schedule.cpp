#include "compiler/schedule/schedule.h"

#include "compiler/schedule/arrange/trials.h"
#include "compiler/schedule/passes.h"
#include "compiler/schedule/verify/verify.h"

namespace nnc::schedule {
namespace {

Ordered arrange(const Fused& fused, const Machine& machine, const Trial& trial, const SharedArena& arena) {
  Grouped plan = pin_layouts(verified("group_batch", group_batch(fused, machine, trial.groups)), arena);
  if (trial.weights_by_rows) plan = pin_weights_by_rows(std::move(plan));
  if (plan.buffers.precision() == Precision::BF16) plan = verified("round_products", round_products(std::move(plan)));
  plan = verified("block_products", block_products(std::move(plan)));
  Vectorized vectorized = verified("choose_lanes", choose_lanes(std::move(plan)));
  Tiled tiled = verified("tile", tile(std::move(vectorized)));
  return verified("order_messages", order_messages(std::move(tiled)));
}

}  // namespace

Fused fuse(const Graph& graph, const Options& options, const Machine& machine) {
  Fused plan = verified("lower", lower(graph, options, machine));
  plan = verified("forward_stores", forward_stores(std::move(plan), machine));
  plan = verified("inline_producers", inline_producers(std::move(plan), machine));
  return verified("merge_kernels", merge_kernels(std::move(plan), machine));
}

Plan make_plan(const Graph& graph, const Options& options, const Machine& given, SharedArena* shared) {
  const Machine machine = given;  // so that its judge starts from the same place each time
  SharedArena own;
  SharedArena& arena = shared ? *shared : own;

  const Fused fused = fuse(graph, options, machine);
  Ordered best =
      cheapest_trial(machine, options, [&](const Trial& trial) { return arrange(fused, machine, trial, arena); });
  Partitioned partitioned = verified("partition", partition(std::move(best), options.threads));
  return verified("place", place(std::move(partitioned), arena), arena);
}

}  // namespace nnc::schedule
