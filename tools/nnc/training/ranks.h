// What the commands that span an MPI job have in common.
#pragma once

#include "tools/nnc/commands.h"
#include "tools/train/run.h"

namespace nnc::cli {

/// Throws `Error` if several ranks would read one pipe, where each would get a part or wait for ever.
void refuse_pipes(const Arguments& arguments, const runtime::Ranks& ranks);

/// Only rank 0 prints and draws.
Arguments for_rank(const runtime::Ranks& ranks, Arguments arguments);

/// Says how the job is spread, if there is one.
void note_ranks(const Arguments& arguments, const runtime::Ranks& ranks, int threads);

/// Each rank reads its own files, so they could differ without anything failing. Throws `Error` if they do.
void require_same_run(runtime::Ranks& ranks, const train::Problem& problem, const train::Plan& plan,
                      const train::Weights& weights);

/// Each rank updates its own copy of the weights. Throws `Error` if they have drifted apart.
void require_same_weights(runtime::Ranks& ranks, const train::State& state);

/// Whether it holds on some rank.
bool on_any(runtime::Ranks& ranks, bool condition);

}  // namespace nnc::cli
