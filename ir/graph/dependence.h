// Which values depend on which. A node with a body is followed through it, result by result.
#pragma once

#include <functional>
#include <vector>

#include "ir/graph/graph.h"

namespace nnc {

/// Which uses of a value count.
enum class Path : uint8_t {
  Computation,  // every operand, since a node with a body is computed whole
  Any,
  Unstopped,   // all but those that a `StopGradient` or a `WithDerivative` cuts on purpose
  Derivative,  // those along which a derivative flows
};

/// A flag for each node of a graph, or for each operand or result of one node.
using Marks = std::vector<bool>;

/// The values that `roots` use, themselves included, in the graph's order. It costs only what it finds.
/// It leaves out, and does not look behind, those that it `stops_at`.
std::vector<ValueId> used_by(const Graph& graph, const std::vector<ValueId>& roots, Path path = Path::Any,
                             const std::function<bool(ValueId)>& stops_at = {});

/// For `stops_at`: the values before this one.
inline auto before(ValueId first) {
  return [first](ValueId id) { return id < first; };
}

/// The same values, as marks.
Marks upstream(const Graph& graph, const std::vector<ValueId>& roots, Path path = Path::Any);

/// The values on the way from `sources` to `roots`, both included, in the graph's order.
std::vector<ValueId> between(const Graph& graph, const std::vector<ValueId>& sources, const std::vector<ValueId>& roots,
                             Path path);

/// The sources, and the values that use them.
Marks downstream(const Graph& graph, const std::vector<ValueId>& sources, Path path);

/// A mark for each node, set for these.
Marks only(const Graph& graph, const std::vector<ValueId>& ids);

/// Whether a use counts, unless it is followed through a body.
bool leads(const Graph& graph, const Node& node, size_t operand, Path path);

/// The operands of a node that these results use, and the inputs of its body that use these operands in some pass.
Marks operands_used(const op::Body& body, const Marks& results, Path path);
Marks inputs_using(const op::Body& body, const Marks& operands, Path path);

bool depends_on(const Graph& graph, ValueId u, ValueId x, Path path = Path::Any);

/// The `Input` nodes that a value uses.
std::vector<ValueId> inputs_reached(const Graph& graph, ValueId value, Path path = Path::Any);

/// If `parameter` reaches `loss` only through step functions, such as `sign` or a comparison, the first of them.
/// Else null. The node may lie in a body.
const Node* blocking_step(const Graph& graph, ValueId loss, ValueId parameter);

std::vector<ValueId> output_values(const Graph& graph);

}  // namespace nnc
