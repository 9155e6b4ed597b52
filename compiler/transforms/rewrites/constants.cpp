// Constant folding.
#include "compiler/transforms/rewrites/rewrites.h"

namespace nnc::transforms {
namespace {

/// A larger table would cost more in the compiled object than computing it does.
constexpr int64_t largest_folded = 256;

Rewritten fold_splats(Value y) {
  const double first = *y.operand(0).splat();
  const bool keeps_zeros =
      y.as<op::Pad>() || y.as<op::Reduce>() || y.as<op::BatchSum>() || y.as<op::OverlapAdd>() || y.as<op::ScatterAdd>();
  const bool only_moves = op::is_view(y.node().op) || y.as<op::StopGradient>() || y.as<op::Gather>();
  if (only_moves || (keeps_zeros && first == 0)) return y.filled(first);

  const auto* kind = y.as<op::Elementwise>();
  const std::vector<Value> operands = y.operands();
  if (kind == nullptr || !std::ranges::all_of(operands, [](Value x) { return x.splat().has_value(); })) return {};
  const auto number = [&](size_t k) { return k < operands.size() ? *operands[k].splat() : 0; };
  return y.filled(op::apply(*kind, operands.back().dtype(), first, number(1), number(2)));
}

Rewritten fold_tables(Value y) {
  const auto is_small = [](Value x) { return element_count(x.shape()) <= largest_folded; };
  if (y.as<op::BatchSum>() || y.as<op::Broadcast>() || !is_small(y)) return {};
  const std::vector<Value> operands = y.operands();
  if (!std::ranges::all_of(operands, [&](Value x) { return x.as<op::Constant>() && is_small(x); })) return {};

  const Graph& graph = y.builder->graph;
  std::vector<Tensor> tensors;
  for (const Value x : operands) tensors.push_back(op::evaluate(*x.as<op::Constant>(), {graph, x.node()}));
  op::Call call{graph, y.node()};
  for (const Tensor& tensor : tensors) call.operands.push_back(&tensor);
  return y.builder->add(op::Constant{y.type(), std::move(op::evaluate(call)[0].values)});
}

}  // namespace

Rewritten fold_constants(Value y) {
  if (const auto* constant = y.as<op::Constant>(); constant != nullptr && constant->values.size() > 1) {
    const op::Constant uniform{y.type(), std::vector(constant->values.size(), constant->values[0])};
    if (*constant == uniform) return y.filled(constant->values[0]);
  }
  if (y.node().operands.empty() || y.node().has_results() || y.as<op::WithDerivative>() ||
      !y.operand(0).as<op::Constant>())
    return {};
  if (const Rewritten result = y.operand(0).splat() ? fold_splats(y) : Rewritten{}) return result;
  return fold_tables(y);
}

}  // namespace nnc::transforms
