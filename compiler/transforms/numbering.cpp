#include "compiler/transforms/numbering.h"

#include <algorithm>
#include <array>
#include <bit>

#include "ir/overloaded.h"

namespace nnc::transforms {
namespace {

bool commutes(const Op& op) {
  using enum op::Elementwise;
  constexpr std::array kinds{Add, Mul, Max, Min, Equal, NotEqual, And, Or};
  const auto* kind = std::get_if<op::Elementwise>(&op);
  return kind != nullptr && std::ranges::count(kinds, *kind) > 0;
}

/// Of the attributes, it takes those in which many nodes with the same operands may differ.
size_t hash_of(const Op& op, const std::vector<ValueId>& operands) {
  size_t hash = op.index();
  const auto mix = [&](uint64_t bits) { hash = (std::rotl(hash, 23) ^ bits) * 0x9e3779b97f4a7c15U; };
  const auto mix_all = [&](const Shape& shape) { std::ranges::for_each(shape, mix); };
  std::visit(Overloaded{[&](const op::Input& input) { mix(std::hash<std::string>{}(input.name)); },
                        [&](const op::Constant& constant) {
                          mix_all(constant.type.shape);
                          for (const double value : constant.values) mix(std::bit_cast<uint64_t>(value));
                        },
                        [&](const op::Iota& iota) { mix(iota.size); },
                        [&](op::Elementwise kind) { mix(static_cast<uint64_t>(kind)); },
                        [&](const op::Broadcast& broadcast) { mix_all(broadcast.shape); },
                        [&](const op::Slice& slice) { mix_all({slice.start, slice.size}); },
                        [&](const op::Pad& pad) { mix_all({pad.start, pad.size}); },
                        [&](const op::Result& result) { mix(result.index); }, [](const auto&) {}},
             op);
  if (const op::Body* body = body_of(op)) {
    for (const Node& node : body->graph->nodes()) mix(hash_of(node.op, node.operands));
  }
  if (commutes(op)) {
    mix(index_of(std::ranges::min(operands)));
    mix(index_of(std::ranges::max(operands)));
  } else {
    for (const ValueId id : operands) mix(index_of(id));
  }
  return hash;
}

}  // namespace

ValueId Numbering::add(Op op, std::vector<ValueId> operands, const Origin& origin) {
  // Arguments are told apart by their place, not by their names.
  const auto* input = std::get_if<op::Input>(&op);
  if (input != nullptr && input->role == op::Role::Argument) return graph_.add(std::move(op), {}, origin);

  const size_t hash = hash_of(op, operands);
  for (auto [entry, end] = by_hash_.equal_range(hash); entry != end; ++entry) {
    const Node& node = graph_[entry->second];
    const bool matches =
        node.operands == operands || (commutes(op) && std::ranges::is_permutation(node.operands, operands));
    if (matches && node.op == op) return entry->second;
  }
  return by_hash_.emplace(hash, graph_.add(std::move(op), std::move(operands), origin))->second;
}

void inherit_name(Graph& graph, ValueId value, const Origin& origin) {
  const Node& node = graph[value];
  if (node.origin.name.empty() && !node.operands.empty()) graph.origin(value).name = origin.name;
}

}  // namespace nnc::transforms
