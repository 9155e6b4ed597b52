// The local rules of `simplify`. Each takes a new value, and may give a cheaper one that equals it.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "ir/graph/ops/rules.h"

namespace nnc::transforms {

using op::pick;
using op::places;

using Rewritten = std::optional<Value>;

/// How often each value of the graph being built is used.
struct Uses {
  bool known = false;  // not before equal values have been merged
  std::vector<int> counts;

  /// Whether a rule may take the value apart without making it twice.
  [[nodiscard]] bool once(Value value) const {
    return known && (index_of(value.id) >= counts.size() || counts[index_of(value.id)] <= 1);
  }
};

/// The `op::part_starts` of each concatenation that has been sliced, since it may be sliced once for every part.
using PartStarts = std::unordered_map<ValueId, std::vector<int64_t>>;

Rewritten fold_constants(Value y);
Rewritten rewrite_elementwise(Value y);
Rewritten rewrite_view(Value y, const Uses& uses, PartStarts& part_starts);
Rewritten rewrite_sum(Value y, const Uses& uses);

/// A sum of pads that tile an axis, as a concatenation. `y` is the last addition.
Rewritten join_pads(Value y, const Uses& uses);

/// A contraction that sums nothing, as an element-wise product.
Rewritten multiply_out(Value y);

/// `x`, spread over `shape` so that its axis i lies at `axes[i]`. These may come in any order.
Value spread(Value x, const Shape& shape, const std::vector<int>& axes);

}  // namespace nnc::transforms
