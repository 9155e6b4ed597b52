// The graph IR: immutable SSA values with static shapes, in topological order.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "ir/diagnostic.h"
#include "ir/graph/op.h"

namespace nnc {

enum class ValueId : uint32_t {};

constexpr size_t index_of(ValueId id) { return static_cast<size_t>(id); }

constexpr ValueId id_at(size_t index) { return static_cast<ValueId>(index); }

inline constexpr size_t max_nodes = 1'000'000;
inline constexpr size_t max_rank = 8;
inline constexpr int max_body_depth = 8;
inline constexpr int64_t max_elements = INT32_MAX;

/// Which part of a training step computes a value.
enum class Part : uint8_t { Forward, Backward, Update };

/// What people are told about a value. It never changes what is computed.
struct Origin {
  Span span;          // in the user's file, even for a value that the prelude computes
  std::string layer;  // the innermost layer being called, such as `blocks.0.q`
  std::string name;   // from `let` or `output`
  Part part = Part::Forward;
};

struct Node {
  Op op;
  std::vector<ValueId> operands;
  Type type;
  bool per_example = false;  // else it is shared: the same for every example of a batch
  Origin origin;

  /// A node with several results is no value itself, and only a `Result` may use it.
  std::vector<Type> results;
  [[nodiscard]] bool has_results() const { return !results.empty(); }
};

struct Output {
  std::string name;
  ValueId value{};
};

class Graph {
 public:
  /// Appends a node and infers its type. Throws `Error` if the operands do not suit the primitive.
  ValueId add(Op op, std::vector<ValueId> operands, Origin origin = {});

  [[nodiscard]] const Node& operator[](ValueId id) const { return nodes_[index_of(id)]; }
  [[nodiscard]] const std::deque<Node>& nodes() const { return nodes_; }
  [[nodiscard]] size_t size() const { return nodes_.size(); }

  /// An origin may change, since it says nothing about what is computed.
  Origin& origin(ValueId id) { return nodes_[index_of(id)].origin; }

  /// The `Input` nodes, in the order that they were added.
  [[nodiscard]] const std::vector<ValueId>& inputs() const { return inputs_; }

  std::vector<Output> outputs;

 private:
  std::deque<Node> nodes_;  // so that a reference to a node outlives `add`
  std::vector<ValueId> inputs_;
};

/// Whether two graphs have the same nodes and outputs, whatever their origins.
bool same_computation(const Graph& a, const Graph& b);

/// The primitive as its text form names it, such as `tanh` or `contract`.
std::string_view name_of(const Op& op);

}  // namespace nnc
