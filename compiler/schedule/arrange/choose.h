// Each kernel picks one of its options, and kernels that share a buffer pay where they want different things of it.
// Lanes and partitions are both chosen this way.
#pragma once

#include <functional>
#include <vector>

#include "compiler/schedule/plan.h"

namespace nnc::schedule {

/// What an option wants of a buffer.
struct Claim {
  BufferId buffer{};
  int dim = 0;
  bool writes = false;
  double amount = 0;  // of it that is touched, for the one who prices disagreements
};

struct Option {
  double cycles = 0;
  std::vector<Claim> claims;
};

/// The cycles lost by a claim whose dimension is not that of `home`, the buffer's writer if it has one.
/// Readers that want the same dimension pay once.
using Disagreement = std::function<double(const Claim& home, const Claim& other)>;

constexpr int undecided = -1;

struct Choice {
  std::vector<int> picks;
  double cycles = 0;
};

/// Completes each seed, spreading from decided items to their dearest neighbours, and improves it one item at a time.
/// Then it improves the cheapest by changing chains of neighbours together.
Choice choose(const Plan& plan, const std::vector<std::vector<Option>>& items,
              const std::vector<std::vector<int>>& seeds, const Disagreement& disagreement);

}  // namespace nnc::schedule
