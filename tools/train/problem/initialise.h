// Gives variables their first values: statistics from the data, the rest from their initialisers.
#pragma once

#include <vector>

#include "compiler/executable.h"
#include "tools/train/problem/problem.h"
#include "tools/train/problem/weights.h"

namespace nnc::train {

/// The `seed` counter for a user's seed, which may be wider.
constexpr int32_t seed_counter(uint64_t seed) { return static_cast<int32_t>(seed ^ (seed >> 32U)); }

/// The memory that their values take.
int64_t bytes_of(const Problem& problem, const std::vector<Variable>& variables);

/// The initial values of `variables`, which may use those `known`.
Weights initial_values(const Problem& problem, const std::vector<Variable>& variables, const Weights& known,
                       const Counters& counters);

/// Adds the model's variables that `weights` lacks. A statistic of a field that nothing supplies is left out.
void complete(Weights& weights, const Problem& problem, uint64_t seed);

}  // namespace nnc::train
