// Each kernel picks one of its options, and kernels that share a buffer pay where they want different things of it.
// Lanes and partitions are both chosen this way.
#pragma once

#include <functional>
#include <vector>

#include "compiler/schedule/kernels/buffer.h"

namespace nnc::schedule {

/// This dimension lies along the lanes, or is what the pieces share out.
struct Along {
  int dim = 0;
  bool operator==(const Along&) const = default;
};

/// No dimension is shared out.
enum class Whole : uint8_t { ForEveryPiece, ForFirstPiece, CopyForEachPiece };

/// How an option would have a buffer.
using Wish = std::variant<Along, Whole>;

struct Claim {
  BufferId buffer{};
  Wish wish;
  bool writes = false;
  double amount = 0;  // of it that is touched, for the one who prices disagreements
};

struct Option {
  double cycles = 0;
  std::vector<Claim> claims;
};

/// The cycles lost by a claim whose wish is not that of `home`, the buffer's writer if it has one.
/// Readers with the same wish pay once.
using Disagreement = std::function<double(const Claim& home, const Claim& other)>;

/// For each item, the option to start from, if any.
using Seed = std::vector<std::optional<int>>;

struct Choice {
  std::vector<int> picks;
  double cycles = 0;
};

/// Completes each seed, spreading from decided items to their dearest neighbours, and improves it one item at a time.
/// Then it improves the cheapest by changing chains of neighbours together.
Choice choose(const std::vector<std::vector<Option>>& items, const std::vector<Seed>& seeds,
              const Disagreement& disagreement);

}  // namespace nnc::schedule
