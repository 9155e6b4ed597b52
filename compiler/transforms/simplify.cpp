// Each round copies the live nodes into a new graph through the rules of rewrites/, until a round changes nothing.
#include "compiler/transforms/simplify.h"

#include <map>
#include <set>

#include "compiler/transforms/numbering.h"
#include "compiler/transforms/rewriter.h"
#include "ir/graph/copy.h"
#include "ir/graph/dependence.h"

namespace nnc::transforms {
namespace {

/// Rules settle in a few rounds. The bound keeps the time linear in the graph's size whatever happens.
constexpr int most_rounds = 10;

/// What a round knows about a value of the old graph.
struct Old {
  int uses = 0;
  bool feeds_sum = false;  // or a stack, which may be summed
  bool feeds_addition = false;
  std::optional<Value> copy;
};

/// Sends the live nodes of one graph through rewriters.
class Round {
 public:
  Round(const Graph& from, const std::vector<ValueId>& roots)
      : from_(from), live_(upstream(from, roots)), old_(from.size()) {
    for (const ValueId id : roots) ++old_[index_of(id)].uses;
    for (size_t i = 0; i < from.size(); ++i) {
      if (live_[i]) note_uses(from[id_at(i)]);
    }
  }

  Value operator[](ValueId id) const { return *old_[index_of(id)].copy; }

  void run(Rewriter& into) {
    for (size_t i = 0; i < from_.size(); ++i) translate(id_at(i), into);
  }

 private:
  using Results = std::map<int, std::optional<Value>>;

  void note_uses(const Node& node) {
    if (const auto* result = std::get_if<op::Result>(&node.op)) results_[node.operands[0]][result->index];
    const Op& op = node.op;
    for (const ValueId operand : node.operands) {
      Old& old = old_[index_of(operand)];
      ++old.uses;
      old.feeds_addition = op == Op{op::Elementwise::Add};
      old.feeds_sum |= std::holds_alternative<op::BatchSum>(op) || std::holds_alternative<op::Reduce>(op);
    }
  }

  void bind(ValueId id, Value copy, Rewriter& into) {
    old_[index_of(id)].copy = copy;
    into.count_uses(copy, old_[index_of(id)].uses);
    inherit_name(copy.builder->graph, copy.id, from_[id].origin);
  }

  void translate(ValueId id, Rewriter& into) {
    const Old& old = old_[index_of(id)];
    if (!live_[index_of(id)] || old.copy) return;
    const Node& node = from_[id];
    into.builder.origin = node.origin;
    if (!node.operands.empty()) into.builder.origin.name.clear();  // `bind` names the last of a rule's nodes.
    if (const auto* scan = std::get_if<op::Scan>(&node.op)) return translate_scan(node, *scan, results_[id], into);
    if (const auto* result = std::get_if<op::Result>(&node.op))
      return bind(id, *results_[node.operands[0]][result->index], into);

    std::vector<Value> operands;
    for (const ValueId operand : node.operands) operands.push_back(into.local((*this)[operand]));
    Value copy = into.builder.add(node.op, operands);

    // These two rules depend on a value's users. Only a node that no other rule has changed is sure to keep them.
    if (into.uses.known && copy.node().op == node.op) {
      if (old.uses > 1 || !old.feeds_addition) copy = join_pads(copy, into.uses).value_or(copy);
      if (into.goal == Goal::Run && !old.feeds_sum) copy = multiply_out(copy).value_or(copy);
    }
    bind(id, copy, into);
  }

  /// Builds the scan again from what its live results need. Whatever is the same at every step goes outside.
  void translate_scan(const Node& node, const op::Scan& scan, Results& results, Rewriter& outer) {
    const Graph& body = *scan.body.graph;
    Marks wanted(body.outputs.size());
    for (const auto& [index, value] : results) wanted[index] = true;
    const Marks used = operands_used(scan.body, wanted, Path::Any);
    std::vector<ValueId> outputs;
    for (int i = 0; i < wanted.size(); ++i) {
      if (i < scan.body.carries ? used[i] : wanted[i]) outputs.push_back(body.outputs[i].value);
    }

    Round round(body, outputs);
    for (size_t i = scan.body.carries; i < wanted.size(); ++i)
      round.old_[index_of(body.outputs[i].value)].feeds_sum = true;
    Rewriter inner(outer.goal, outer.uses.known, &outer);
    const Origin origin = inner.builder.origin = outer.builder.origin;

    std::vector<int> carries;
    std::map<ValueId, Value> rows;
    for (int i = 0; i < used.size(); ++i) {
      if (!used[i]) continue;
      const Value operand = outer.local((*this)[node.operands[i]]);
      const ValueId input = body.inputs()[i];
      const auto argument = [&] {
        return inner.argument(std::get<op::Input>(body[input].op).name, body[input].type, operand);
      };
      Value copy = operand;
      if (i < scan.body.carries && body.outputs[i].value == input) {
        results[i] = operand;
      } else if (i < scan.body.carries) {
        carries.push_back(i);
        copy = argument();
      } else if (i < scan.body.carries + scan.sequences) {
        if (!rows.contains(operand.id)) rows[operand.id] = repeats_one_row(operand) ? first_row(operand) : argument();
        copy = rows[operand.id];
      }
      round.bind(input, copy, inner);
    }
    const auto sequences = static_cast<int>(inner.operands.size() - carries.size());

    round.run_body(inner, outer);
    outer.builder.origin = origin;
    finish_scan(round, {{scan.body.graph, static_cast<int>(carries.size()), scan.body.passes}, sequences, scan.reverse},
                carries, results, inner, outer);
  }

  static bool repeats_one_row(Value sequence) {
    const auto* view = sequence.as<op::Broadcast>();
    return sequence.splat() || (view != nullptr && (view->axes.empty() || view->axes[0] > 0));
  }

  static Value first_row(Value sequence) {
    return reshape(slice(sequence, 0, 0, 1), {sequence.shape().begin() + 1, sequence.shape().end()});
  }

  void run_body(Rewriter& inner, Rewriter& outer) {
    Marks stepwise(from_.size());
    for (size_t i = 0; i < from_.size(); ++i) {
      for (const ValueId id : from_[id_at(i)].operands) stepwise[i] = stepwise[i] || stepwise[index_of(id)];
      translate(id_at(i), stepwise[i] ? inner : outer);
      if (old_[i].copy) stepwise[i] = old_[i].copy->builder == &inner.builder;
    }
  }

  /// Adds `loop`, whose body is still the old one, with the carries that remain and each distinct stack once.
  static void finish_scan(const Round& round, op::Scan loop, const std::vector<int>& carries, Results& results,
                          Rewriter& inner, Rewriter& outer) {
    const auto output = [&, body = loop.body.graph](int index) { return round[body->outputs[index].value]; };
    std::vector<ValueId> outputs;
    std::map<int, size_t> picks;
    for (const int index : carries) {
      picks[index] = outputs.size();
      outputs.push_back(inner.local(output(index)).id);
    }

    const std::vector<ValueId>& inputs = inner.graph.inputs();
    for (auto& [index, result] : results) {
      if (result || picks.contains(index)) continue;
      const Value row = output(index);
      const size_t input = std::ranges::find(inputs, row.id) - inputs.begin();
      if (row.builder != &inner.builder) {
        Shape shape = row.shape();
        shape.insert(shape.begin(), loop.body.passes);
        result = broadcast(outer.local(row), shape, all_axes(shape.size(), {0}));
      } else if (input >= loop.body.carries && input < loop.body.carries + loop.sequences) {
        result = inner.operands[input];
      } else {
        picks[index] = std::find(outputs.begin() + loop.body.carries, outputs.end(), row.id) - outputs.begin();
        if (picks[index] == outputs.size()) outputs.push_back(row.id);
      }
    }
    if (outputs.empty()) return;

    loop.body.graph = cut(inner.graph, inputs, outputs);
    const Value node = outer.builder.add(loop, inner.operands);
    for (const auto& [index, pick] : picks) {
      if (results.contains(index)) results[index] = outer.builder.add(op::Result{static_cast<int>(pick)}, {node});
    }
  }

  const Graph& from_;
  Marks live_;
  std::vector<Old> old_;
  std::map<ValueId, Results> results_;  // of each scan, those that are live
};

}  // namespace

Graph simplify(const Graph& graph, Goal goal) {
  Graph current = merge(graph);
  for (int count = 0; count < most_rounds; ++count) {
    Rewriter rewriter(goal, count > 0);
    Round round(current, roots(current));
    round.run(rewriter);
    for (const auto& [name, value] : current.outputs) rewriter.graph.outputs.push_back({name, round[value].id});

    Graph next = prune(rewriter.graph);
    if (count > 0 && same_computation(next, current)) break;
    current = std::move(next);
  }
  return current;
}

Graph prune(const Graph& graph) {
  Graph result;
  Copier copy(graph, result);
  copy(roots(graph));
  for (const auto& [name, value] : graph.outputs) result.outputs.push_back({name, copy(value)});
  return result;
}

std::vector<ValueId> roots(const Graph& graph) {
  std::set<std::string> names;
  for (const Output& output : graph.outputs) names.insert(output.name);
  std::vector<ValueId> values = output_values(graph);
  for (const ValueId id : graph.inputs()) {
    const auto& input = std::get<op::Input>(graph[id].op);
    if (input.role == op::Role::Variable && names.contains(input.name)) values.push_back(id);
  }
  return values;
}

}  // namespace nnc::transforms
