// The passes of the scheduler, in the order that `schedule.cpp` runs them.
#pragma once

#include "compiler/schedule/stages.h"
#include "ir/options.h"

namespace nnc::schedule {

/// One kernel for each primitive that computes or moves something. Views become index maps, and scans loops.
Fused lower(const Graph& graph, const Options& options, const Machine& machine);

/// Where a kernel only copies or sums a buffer, that buffer's writers store to its destination instead.
Fused forward_stores(Fused plan, const Machine& machine);

/// Inlines element-wise kernels that are cheap or have one reader, except into a product.
Fused inline_producers(Fused plan, const Machine& machine);

/// Joins a kernel and its reader where they have the same parallel axes and one reduction at most.
Fused merge_kernels(Fused plan, const Machine& machine);

/// Cuts the batch into groups, and gives each group its own part of the sums that are cheap to split.
Grouped group_batch(Fused plan, const Machine& machine, Groups groups);

/// Settles the layouts that the caller or an earlier plan decides.
Grouped pin_layouts(Grouped plan, const SharedArena& arena);

/// Threads that share out a weight by rows want each row in one piece, which the choice of lanes cannot foresee.
Grouped pin_weights_by_rows(Grouped plan);

/// For bf16, rounds the operands of large products, packed in pairs if the machine can multiply those.
Grouped round_products(Grouped plan);

/// Cuts the sums of products that would outrun the cache into blocks.
Grouped block_products(Grouped plan);

/// Chooses each kernel's vector axis and each buffer's layout, with a transposing copy where they disagree.
Vectorized choose_lanes(Grouped plan);

/// Chooses each kernel's accumulators, unrolling and loop order.
Tiled tile(Vectorized plan);

/// Gathers the sums that ranks exchange into messages, and puts off the steps that no message waits for.
Ordered order_messages(Tiled plan);

/// Cuts the steps into phases of at most `threads` pieces. It changes no bit of any result.
Partitioned partition(Ordered plan, int threads);

/// An estimate for exactly this many pieces.
double cycles_on(const Ordered& plan, int pieces);

/// Shrinks buffers to what is alive at once, and gives each its offset, after those that the arena has already.
Plan place(Partitioned plan, SharedArena& arena);

}  // namespace nnc::schedule
