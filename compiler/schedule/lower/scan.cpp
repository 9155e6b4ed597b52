// A scan becomes a loop that holds little but its recurrence. Before and after it, time is an ordinary axis.
#include <algorithm>

#include "compiler/schedule/lower/lowering.h"
#include "ir/graph/dependence.h"

namespace nnc::schedule {
namespace {

enum class When : uint8_t { Before, During, After };

/// Sums over a weight's gradient, for one, are far cheaper over all of time at once.
bool gains_from_time_axis(const Node& node) {
  return std::holds_alternative<op::Contract>(node.op) || std::holds_alternative<op::ScatterAdd>(node.op) ||
         body_of(node.op) != nullptr;
}

std::vector<When> time_nodes(const op::Scan& scan, bool hoists_products) {
  const Graph& body = *scan.body.graph;
  const auto& nodes = body.nodes();
  const auto first = [](std::vector<ValueId> values, int count) {
    values.resize(count);
    return values;
  };
  const int carries = scan.body.carries;
  const Marks changes = downstream(body, first(body.inputs(), carries + scan.sequences), Path::Computation);
  const Marks recurs = downstream(body, first(body.inputs(), carries), Path::Computation);
  const Marks feeds_carry = upstream(body, first(output_values(body), carries), Path::Computation);
  std::vector<ValueId> products;
  for (size_t id = 0; id < nodes.size(); ++id)
    if (hoists_products && !recurs[id] && gains_from_time_axis(nodes[id])) products.push_back(id_at(id));
  const Marks hoisted = upstream(body, products, Path::Computation);

  std::vector<When> when(nodes.size(), When::During);
  for (size_t id = 0; id < nodes.size(); ++id) {
    const bool is_late = std::ranges::any_of(nodes[id].operands,
                                             [&](ValueId operand) { return when[index_of(operand)] == When::After; });
    if (!changes[id] || hoisted[id] || carries == 0) {
      when[id] = When::Before;
    } else if (is_late || (!feeds_carry[id] && gains_from_time_axis(nodes[id]))) {
      when[id] = When::After;
    }
  }
  return when;
}

/// The row of a sequence at `time`.
View row_of(View sequence, size_t row_rank, Var time) {
  Substitution vars{{feature_var(0), Affine::of(time)}};
  for (size_t axis = 0; axis < row_rank; ++axis) vars[feature_var(axis + 1)] = Affine::of(feature_var(axis));
  sequence.context.insert(time);
  return {substitute(sequence.access, vars), sequence.context};
}

View stack_of(View row, size_t row_rank, Var time) {
  Substitution vars{{time, Affine::of(feature_var(0))}};
  for (size_t axis = 0; axis < row_rank; ++axis) vars[feature_var(axis)] = Affine::of(feature_var(axis + 1));
  row.context.erase(time);
  return {substitute(row.access, vars), row.context};
}

/// A carry's history has a row more than the scan has passes.
struct Carry {
  View first, incoming, outgoing, last;
};

Carry allocate_carry(Lowering& to, const op::Scan& scan, const Node& input, const Context& context, Var time) {
  const View history = to.allocate(input.type, context, "carry");
  ++to.plan.buffers[history.access.buffer].shape[*history.access.dimension_of(time)];
  const auto at = [&](const Affine& row) {
    View view{substitute(history.access, {{time, row}}), context};
    if (row.terms.empty()) view.context.erase(time);
    return view;
  };
  const Affine now = Affine::of(time);
  if (scan.reverse) return {at(scan.body.passes), at(now + 1), at(now), at(0)};
  return {at(0), at(now), at(now + 1), at(scan.body.passes)};
}

}  // namespace

std::vector<View> Lowering::lower_scan(const op::Scan& scan, const std::vector<View>& operands, const Origin& origin) {
  const Graph& body = *scan.body.graph;
  const Var time = var_of(AxisKind::Time, extents.size() - per_example.size());
  extents[time] = scan.body.passes;
  Context context = context_of(operands);
  context.insert(time);

  Views views(body.nodes().size());
  std::vector<Carry> carries;
  for (int index = 0; index < std::ssize(operands); ++index) {
    const Node& input = body[body.inputs()[index]];
    View view = operands[index];
    if (index < scan.body.carries) {
      carries.push_back(allocate_carry(*this, scan, input, context, time));
      copy(view, input.type.shape, carries.back().first, origin);
      view = carries.back().incoming;
    } else if (index < scan.body.carries + scan.sequences) {
      view = row_of(view, input.type.shape.size(), time);
    }
    views[index_of(body.inputs()[index])] = {view};
  }

  const std::vector<std::string> names = buffer_names(body);
  const std::vector<When> when = time_nodes(scan, hoists_products);
  const auto lower_nodes = [&](When now) {
    for (size_t id = 0; id < when.size(); ++id)
      if (when[id] == now && views[id].empty()) lower_node(body, static_cast<ValueId>(id), names[id], views);
  };
  const auto output = [&](size_t index) -> View& { return views[index_of(body.outputs[index].value)][0]; };
  const auto shape_of = [&](size_t index) { return body[body.outputs[index].value].type.shape; };

  lower_nodes(When::Before);

  Repeated<Kernel> loop{{time, scan.body.passes, scan.reverse}};
  open_loops[time] = &loop.body;
  lower_nodes(When::During);
  for (size_t index = 0; index < carries.size(); ++index)
    copy(output(index), shape_of(index), carries[index].outgoing, origin);
  open_loops.erase(time);
  steps_for([&](Var outer) { return context.contains(outer); }).emplace_back(std::move(loop));

  // Whoever wants a carry's values later reads its history, so they are stored once.
  for (size_t index = 0; index < carries.size(); ++index)
    if (output(index).context == context) output(index) = carries[index].outgoing;
  lower_nodes(When::After);

  std::vector<View> results;
  for (size_t index = 0; index < body.outputs.size(); ++index)
    results.push_back(index < carries.size() ? carries[index].last
                                             : stack_of(output(index), shape_of(index).size(), time));
  return results;
}

}  // namespace nnc::schedule
