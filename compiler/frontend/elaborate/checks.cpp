// What outputs, losses and metrics must not need.
//
// `Ingredients` clears nearly all values at once. Only one that it suspects is searched, scans result by result.
#include "compiler/frontend/elaborate/interpreter.h"
#include "ir/graph/dependence.h"

namespace nnc::frontend {

void Interpreter::check_needs_no_target(ValueId value, const std::string& what) {
  if (!context_.ingredients.has(value, Ingredients::Target)) return;
  for (const ValueId id : search(value)) {
    const Node& node = context_.graph[id];
    const auto* input = std::get_if<op::Input>(&node.op);
    if (input == nullptr || !context_.ingredients.has(id, Ingredients::Target)) continue;
    throw Error(
        fmt::format("the output {} depends on the target `{}`, which prediction does not have", what, input->name), {},
        {{node.origin.span, "if prediction has it, make it an `input`"}});
  }
}

/// Outside training, a result must not depend on the batch, or `eval` and `predict` would depend on its size.
void Interpreter::check_needs_no_batch(ValueId value, const std::string& what) {
  if (context_.mode == Mode::Training || !context_.ingredients.has(value, Ingredients::BatchSum)) return;
  for (const ValueId id : search(value)) {
    const Node& node = context_.graph[id];
    if (!std::holds_alternative<op::BatchSum>(node.op)) continue;
    fail(node.origin.span, "`batch_mean` exists only in training, but {} needs it outside; choose with `if training`",
         what);
  }
}

std::vector<ValueId> Interpreter::search(ValueId value) {
  std::vector<ValueId> used = used_by(context_.graph, {value});
  context_.spend_on_items(used.size());
  return used;
}

}  // namespace nnc::frontend
