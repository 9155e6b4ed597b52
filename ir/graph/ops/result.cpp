// Result: how a node with several results is used.
#include "ir/graph/ops/rules.h"

namespace nnc::op {

std::string_view name(const Result&) { return "result"; }

void describe(Result& result, Attributes& attributes) { attributes.field("", &result.index); }

Type infer(const Result& result, const Operands& operands) {
  operands.expect(1);
  const Node& source = operands.graph[operands.ids[0]];
  require(source.has_results(), "it takes a node with several results");
  require(result.index >= 0 && result.index < source.results.size(), "there is no such result");
  return source.results[result.index];
}

/// The call has each result as an operand.
Tensor evaluate(const Result& result, const Call& call) { return call[result.index]; }

}  // namespace nnc::op
