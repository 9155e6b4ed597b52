// Which values depend on which. Scans are followed result by result.
#pragma once

#include <vector>

#include "ir/graph/graph.h"

namespace nnc {

/// Which uses of a value count.
enum class Path : uint8_t {
  Any,
  Unstopped,   // all but those that a `StopGradient` or a `WithDerivative` cuts on purpose
  Derivative,  // those along which a derivative flows
};

/// A flag for each node of a graph, or for each operand or result of a scan.
using Marks = std::vector<bool>;

/// The values from `first` on that `roots` use, themselves included, in the graph's order. It costs only what it finds.
std::vector<ValueId> used_by(const Graph& graph, const std::vector<ValueId>& roots, Path path = Path::Any,
                             ValueId first = {});

/// The same values, as marks.
Marks upstream(const Graph& graph, const std::vector<ValueId>& roots, Path path = Path::Any);

/// The values on the way from `sources` to `roots`, both included, in the graph's order.
std::vector<ValueId> between(const Graph& graph, const std::vector<ValueId>& sources, const std::vector<ValueId>& roots,
                             Path path);

/// What cannot be computed before `sources` are. Here a scan counts as a whole.
Marks computed_from(const Graph& graph, const std::vector<ValueId>& sources);

/// A mark for each node, set for these.
Marks only(const Graph& graph, const std::vector<ValueId>& ids);

/// Whether a use counts, for any primitive but a scan or its results.
bool leads(const Graph& graph, const Node& node, size_t operand, Path path);

/// The operands of a scan that these results use, and the inputs of its body that use these operands at some step.
Marks operands_used(const op::Scan& scan, const Marks& results, Path path);
Marks inputs_using(const op::Scan& scan, const Marks& operands, Path path);

bool depends_on(const Graph& graph, ValueId u, ValueId x, Path path = Path::Any);

/// The `Input` nodes that a value uses.
std::vector<ValueId> inputs_reached(const Graph& graph, ValueId value, Path path = Path::Any);

/// If `parameter` reaches `loss` only through step functions, such as `sign` or a comparison, the first of them.
/// Else null. The node may lie in a scan's body.
const Node* blocking_step(const Graph& graph, ValueId loss, ValueId parameter);

std::vector<ValueId> output_values(const Graph& graph);

}  // namespace nnc
