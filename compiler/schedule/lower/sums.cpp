#include "compiler/schedule/lower/sums.h"

#include <algorithm>
#include <map>

#include "ir/graph/dependence.h"
#include "ir/graph/differentiate.h"
#include "ir/graph/ops/rules.h"

namespace nnc::schedule {
namespace {

template <class Primitive>
bool is(const Node& node) {
  return std::holds_alternative<Primitive>(node.op);
}

bool is_addition(const Node& node) { return node.op == Op(op::Elementwise::Add); }

bool is_sum(const Node& node) {
  const auto* reduce = std::get_if<op::Reduce>(&node.op);
  return is<op::BatchSum>(node) || (reduce && reduce->kind == op::Reduction::Sum);
}

/// An addition of a bias is better left whole: a product's epilogue does it for nothing.
bool adds_equals(const Graph& graph, const Node& node) {
  return is_addition(node) && std::ranges::all_of(node.operands, [&](ValueId id) {
           return graph[id].per_example == node.per_example && !is<op::Broadcast>(graph[id]);
         });
}

std::vector<int> count_uses(const Graph& graph) {
  std::vector<int> uses(graph.size());
  for (const Output& output : graph.outputs) ++uses[index_of(output.value)];
  for (const Node& node : graph.nodes())
    for (ValueId operand : node.operands) ++uses[index_of(operand)];
  return uses;
}

/// A value as terms that are still to be added.
struct Terms {
  std::vector<Value> values;
  bool has_product = false;
};

/// Copies a graph, keeping apart the terms of any addition that holds a product and only leads to a sum.
class Distributor {
 public:
  /// `summed_outputs` are those of a body that its caller only sums.
  Distributor(const Graph& from, const Marks& summed_outputs) : from_(from), is_summed_(from.size()) {
    const std::vector<int> uses = count_uses(from);
    const auto mark = [&](ValueId id) { is_summed_[index_of(id)] = uses[index_of(id)] == 1; };
    for (size_t output = 0; output < summed_outputs.size(); ++output)
      if (summed_outputs[output]) mark(from.outputs[output].value);
    for (size_t index = from.size(); index-- > 0;) {
      const Node& node = from[id_at(index)];
      if (is_sum(node) || (is_summed_[index] && (adds_equals(from, node) || is<op::Transpose>(node))))
        std::ranges::for_each(node.operands, mark);
      if (const auto* result = std::get_if<op::Result>(&node.op)) {
        const auto [entry, is_first] = summed_results_[node.operands[0]].emplace(result->index, is_summed_[index]);
        entry->second = entry->second && is_first;
      }
    }
    for (size_t index = 0; index < from.size(); ++index) terms_.push_back(copy(id_at(index)));
    for (const auto& [name, value] : from.outputs)
      for (const Value term : terms_[index_of(value)].values) graph.outputs.push_back({name, term.id});
  }

  Graph graph;

 private:
  Terms copy(ValueId id) {
    const Node& node = from_[id];
    builder_.origin = node.origin;
    const auto operand = [&](size_t index) -> const Terms& { return terms_[index_of(node.operands[index])]; };
    if (const auto* result = std::get_if<op::Result>(&node.op)) return results_[node.operands[0]][result->index];

    Terms terms;
    if (is_sum(node) || is<op::Transpose>(node)) {
      for (const Value term : operand(0).values) terms.values.push_back(builder_.add(node.op, {term}));
      terms.has_product = operand(0).has_product && !is<op::BatchSum>(node);
    } else if (adds_equals(from_, node) && is_summed_[index_of(id)] &&
               (operand(0).has_product || operand(1).has_product)) {
      terms = {operand(0).values, true};
      std::ranges::copy(operand(1).values, std::back_inserter(terms.values));
    } else {
      std::vector<Value> operands;
      for (size_t index = 0; index < node.operands.size(); ++index) operands.push_back(operand(index).values[0]);
      if (node.has_results()) return copy_several(id, operands);
      terms = {{builder_.add(node.op, operands)}, is<op::Contract>(node)};
    }
    return is_summed_[index_of(id)] && terms.has_product ? terms : Terms{{*total(terms.values)}};
  }

  /// A stack of additions is an addition of stacks.
  Terms copy_several(ValueId id, const std::vector<Value>& operands) {
    const Node& node = from_[id];
    Op op = node.op;
    std::vector<Terms>& results = results_[id];
    results.resize(node.results.size(), {std::vector<Value>(1)});
    if (op::Body* body = body_of(op)) {
      Marks summed(results.size());
      for (const auto& [index, is_summed] : summed_results_[id]) summed[index] = is_summed && index >= body->carries;
      Distributor inner(*body->graph, summed);
      for (size_t index = 0; index < results.size(); ++index)
        results[index] = inner.terms_[index_of(body->graph->outputs[index].value)];
      body->graph = std::make_shared<Graph>(std::move(inner.graph));
    }
    const std::vector<Value> values = builder_.add_several(std::move(op), operands);
    auto value = values.begin();
    for (Terms& result : results)
      for (Value& term : result.values) term = *value++;
    return {};
  }

  const Graph& from_;
  Builder builder_{graph};
  Marks is_summed_;                                        // it has one use, which is a sum or only leads to one
  std::map<ValueId, std::map<int, bool>> summed_results_;  // of each node with several
  std::vector<Terms> terms_;
  std::map<ValueId, std::vector<Terms>> results_;
};

/// Where a sum over the batch ends up: in which total, and with its axes in which order.
struct Share {
  ValueId total{};
  std::vector<int> order;
};

/// For each node of a tree of additions and transposes whose leaves are all sums over the batch, each used once.
std::vector<std::optional<Share>> find_shares(const Graph& graph) {
  const std::vector<int> uses = count_uses(graph);
  Marks is_tree(graph.size());
  const auto is_subtree = [&](ValueId id) { return is_tree[index_of(id)] && uses[index_of(id)] == 1; };
  for (size_t index = 0; index < graph.size(); ++index) {
    const Node& node = graph[id_at(index)];
    is_tree[index] = is<op::BatchSum>(node) ||
                     ((is_addition(node) || is<op::Transpose>(node)) && std::ranges::all_of(node.operands, is_subtree));
  }

  std::vector<std::optional<Share>> shares(graph.size());
  for (size_t index = graph.size(); index-- > 0;) {
    const Node& node = graph[id_at(index)];
    if (!is_tree[index] || (!shares[index] && is<op::Transpose>(node))) continue;
    if (!shares[index]) shares[index] = {id_at(index), all_axes(node.type.shape.size())};
    if (is<op::BatchSum>(node)) continue;
    Share share = *shares[index];
    if (const auto* transpose = std::get_if<op::Transpose>(&node.op))
      share.order = op::pick(transpose->order, share.order);
    for (ValueId operand : node.operands) shares[index_of(operand)] = share;
  }
  return shares;
}

RegroupedSums chained(const Graph& from) {
  const std::vector<std::optional<Share>> shares = find_shares(from);
  RegroupedSums result;
  Builder builder{result.graph};
  std::vector<Value> copies(from.size());  // for a total, the chain so far
  for (size_t index = 0; index < from.size(); ++index) {
    const Node& node = from[id_at(index)];
    builder.origin = node.origin;
    std::vector<Value> operands;
    for (ValueId operand : node.operands) operands.push_back(copies[index_of(operand)]);
    if (!shares[index]) {
      copies[index] = builder.add(node.op, operands);
      continue;
    }
    Value& chain = copies[index_of(shares[index]->total)];
    if (is<op::BatchSum>(node)) {
      const Value part = batch_sum(transpose(operands[0], shares[index]->order));
      chain = chain.builder ? chain + part : part;
      if (chain.id != part.id) {
        result.continued.insert(chain.id);
        result.next_parts.insert(part.id);
      }
    }
    if (shares[index]->total == id_at(index)) result.totals.insert(chain.id);
  }
  for (const auto& [name, value] : from.outputs) result.graph.outputs.push_back({name, copies[index_of(value)].id});
  return result;
}

}  // namespace

RegroupedSums regroup_sums(const Graph& graph) { return chained(Distributor(graph, {}).graph); }

}  // namespace nnc::schedule
