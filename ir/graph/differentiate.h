// Reverse-mode differentiation. It appends ordinary nodes to the graph, so it applies again to its own results.
#pragma once

#include <optional>
#include <vector>

#include "ir/graph/value.h"

namespace nnc {

/// For each example, the derivative of the float scalar `u` with respect to the float `x`: zeros if none flows.
/// Throws `Error`, at the builder's origin, if it would pass through a `BatchSum`.
Value grad(Value u, Value x);

/// The gradients of a shared scalar, such as a batch's loss. That of a shared value is summed over the batch.
std::vector<Value> batch_gradients(Value objective, const std::vector<Value>& values);

/// The origin of the derivative of a value with this one.
Origin backward(const Origin& origin);

/// A value, and the cotangent that starts there.
struct Seed {
  Value value;
  Value cotangent;
};

/// A value's cotangent as terms to add up. A zero has none.
struct Received {
  std::vector<Value> terms;
  bool guarded = true;  // whether all came through a `Select`: one other use lets a NaN into the result anyway
};

/// For each example, what the seeds send back to each of `values`.
std::vector<Received> pull_back(Builder& builder, const std::vector<Seed>& seeds, const std::vector<Value>& values);

/// The sum of the terms, or nothing if there are none.
std::optional<Value> total(const std::vector<Value>& terms);

}  // namespace nnc
