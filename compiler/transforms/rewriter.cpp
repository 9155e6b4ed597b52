#include "compiler/transforms/rewriter.h"

namespace nnc::transforms {

Rewriter::Rewriter(Goal goal, bool uses_known, Rewriter* outer) : goal(goal), uses{uses_known}, outer_(outer) {
  builder.rewrite = [this](Op op, std::vector<ValueId> ids) { return add(std::move(op), std::move(ids)); };
}

Value Rewriter::local(Value value) {
  if (value.builder == &builder) return value;
  value = outer_->local(value);
  if (const auto found = imported_.find(value.id); found != imported_.end()) return found->second;
  if (value.splat()) return builder.add(value.node().op);
  if (value.as<op::Broadcast>() || value.as<op::Transpose>()) {
    return builder.add(value.node().op, {local(value.operand(0))});
  }
  const auto* input = value.as<op::Input>();
  const std::string& name = input != nullptr ? input->name : value.node().origin.name;
  return imported_[value.id] = argument(name, value.type(), value);
}

Value Rewriter::argument(const std::string& name, const Type& type, Value operand) {
  operands.push_back(operand);
  const Origin& origin = builder.origin;
  return builder[graph.add(op::Input{name, op::Role::Argument, type}, {}, {origin.span, "", "", origin.part})];
}

void Rewriter::count_uses(Value value, int count) {
  if (value.builder != &builder) return outer_->count_uses(value, count);
  uses.counts.resize(graph.size());
  uses.counts[index_of(value.id)] += count;
}

ValueId Rewriter::add(Op op, std::vector<ValueId> ids) {
  const size_t size = graph.size();
  const ValueId id = numbering_.add(std::move(op), std::move(ids), builder.origin);
  if (graph.size() == size) return replaced_.contains(id) ? replaced_[id] : id;
  const Rewritten better = rewrite(builder[id]);
  return better ? replaced_[id] = better->id : id;
}

Rewritten Rewriter::rewrite(Value y) {
  if (goal == Goal::Run && (y.as<op::StopGradient>() || y.as<op::WithDerivative>())) return y.operand(0);
  if (const Rewritten result = fold_constants(y)) return result;
  if (const Rewritten result = rewrite_elementwise(y)) return result;
  if (const Rewritten result = rewrite_view(y, uses, part_starts_)) return result;
  return rewrite_sum(y, uses);
}

}  // namespace nnc::transforms
