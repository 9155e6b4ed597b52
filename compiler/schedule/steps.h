// The steps of the scheduler, in the order that `schedule.cpp` runs them.
#pragma once

#include "compiler/schedule/plan.h"

namespace nnc::schedule {

/// One kernel for each primitive that computes or moves something. Views become index maps, and scans loops.
Plan lower(const Graph& graph, const Options& options, const Target& target);

/// Where a kernel only copies or sums a buffer, that buffer's writers store to its destination instead.
void forward_stores(Plan& plan);

/// Inlines element-wise kernels that are cheap or have one reader, except into a product.
void inline_producers(Plan& plan);

/// Joins a kernel and its reader where they have the same parallel axes and one reduction at most.
void merge_kernels(Plan& plan);

/// Removes the stores that nothing reads, and the kernels that have no others.
void drop_dead_stores(Plan& plan);

/// Runs the next six steps, with the size of group that seems cheapest. `threads` only speeds the search.
void arrange(Plan& plan, int64_t batch, int threads);

/// Cuts the batch into groups of `members`, and gives each group its own part of the sums that are cheap to split.
void group_batch(Plan& plan, int64_t batch, int64_t members);

/// Rounds the operands of large products to bfloat16, packed in pairs if the target can multiply those.
void round_products(Plan& plan);

/// Cuts the sums of products that would outrun the cache into blocks.
void block_products(Plan& plan);

/// Chooses each kernel's vector axis and each buffer's layout, with a transposing copy where they disagree.
void choose_lanes(Plan& plan);

/// Chooses each kernel's accumulators, unrolling and loop order.
void tile(Plan& plan);

/// Gathers the sums that ranks exchange into messages, and puts off the steps that no message waits for.
void order_exchanges(Plan& plan);

/// Cuts the steps into phases of at most `threads` pieces. It changes no bit of any result.
void partition(Plan& plan, int threads);

/// An estimate for exactly this many pieces.
double cycles_on(const Plan& plan, int pieces);

/// Shrinks buffers to what is alive at once, and gives each its offset.
void place(Plan& plan);

}  // namespace nnc::schedule
