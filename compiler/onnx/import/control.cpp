// Operators that hold graphs.
#include <cmath>

#include "compiler/onnx/import/magnitudes.h"
#include "compiler/onnx/import/translate.h"

namespace nnc::onnx {
namespace {

using Body = std::shared_ptr<const proto::Graph>;

/// Exporters mostly branch on shapes, which are known by now. On data, both branches run, and each example takes its
/// own.
Terms branch(Call& c) {
  const auto then_branch = c.required<Body>("then_branch");
  const auto else_branch = c.required<Body>("else_branch");
  const Term condition = c.input(0);
  if (condition.known()) return c.body(condition.uniform() != 0 ? *then_branch : *else_branch).run();
  const Term test = named(reshape(condition, {}));
  Terms results = c.body(*then_branch).run();
  const Terms others = c.body(*else_branch).run();
  if (results.size() != others.size()) fail("its branches have different numbers of outputs");
  for (size_t i = 0; i < results.size(); ++i) {
    const Term& a = results[i];
    const Term& b = others[i];
    if (a.narrow || b.narrow) fail("arithmetic in {} is not supported", to_string(a.narrow ? *a.narrow : *b.narrow));
    if (a.shape != b.shape || a.dtype != b.dtype)
      fail("its branches give different shapes, so shapes depend on the data");
    results[i] = bounded_by(where(test, a, b), {a, b});
  }
  return results;
}

/// Its conditions must follow from constants. It is unrolled, since its body may index by the iteration.
Terms unrolled(Call& c) {
  constexpr int64_t most_iterations = 1024;
  const auto graph = c.required<Body>("body");
  const size_t carries = std::max<size_t>(c.node.inputs.size(), 2) - 2;
  if (graph->inputs.size() != carries + 2 || graph->outputs.size() < carries + 1)
    fail("its body does not suit its inputs");
  const double limit = c.optional(0) ? c.known(0).uniform().value_or(0) : INFINITY;
  const bool tests = c.optional(1).has_value();
  Terms state{c.optional(1).value_or(scalar(c.script, 1, DType::Bool))};
  for (size_t i = 0; i < carries; ++i) state.push_back(c.input(i + 2));

  std::vector<Terms> rows(graph->outputs.size() - state.size());
  for (int64_t iteration = 0; static_cast<double>(iteration) < limit; ++iteration) {
    if (tests && !state[0].known()) fail("its condition must follow from shapes and constants");
    if (tests && state[0].uniform() == 0) break;
    if (iteration == most_iterations) fail("at most {} iterations are supported", most_iterations);
    Translation body = c.body(*graph);
    body.define(graph->inputs[0].name, scalar(c.script, static_cast<double>(iteration), DType::Int));
    for (size_t i = 0; i < state.size(); ++i) body.define(graph->inputs[i + 1].name, named(state[i]));
    state = body.run();
    for (size_t i = 0; i < rows.size(); ++i) rows[i].push_back(unsqueeze(named(state[carries + 1 + i]), 0));
    state.resize(carries + 1);
  }
  state.erase(state.begin());
  for (const Terms& parts : rows) {
    if (parts.empty()) fail("empty tensors are not supported");
    state.push_back(bounded_by(concat(parts, 0), parts));
  }
  return state;
}

/// The language has no empty tuple, so 0 stands for none.
std::string grouped(const std::vector<std::string>& parts) {
  return parts.empty() ? "0" : parts.size() == 1 ? parts[0] : "(" + joined(parts) + ")";
}

/// A setting for each scanned input or output.
Shape for_each(Call& c, const std::string& name, size_t count) {
  Shape list = c.attribute<Shape>(name).value_or(Shape(count));
  if (list.size() != count) fail("`{}` has {} entries, not {}", name, list.size(), count);
  return list;
}

/// The text for a scan's carries, or for its rows.
struct Group {
  std::vector<std::string> given;      // to the scan
  std::vector<std::string> arguments;  // of its function
  std::vector<std::string> returned;   // by its function
  std::vector<std::string> results;    // of the scan

  /// Gives `x` to the scan, as an argument with a new name.
  Term take(const Term& x, const std::string& fallback) {
    given.push_back(code(x));
    return computed(x, x.shape, arguments.emplace_back(x.script->claim("", fallback)));
  }

  /// Returns `y` from the function, and gives the name of what the scan makes of it.
  std::string give(const Term& y) {
    returned.push_back(code(y));
    return results.emplace_back(y.script->claim("", "h"));
  }
};

/// One name for all of `names`, which `unpack` takes apart.
std::string packed(Script& script, const std::vector<std::string>& names, const std::string& fallback) {
  return names.size() == 1 ? names[0] : script.claim("", fallback);
}

void unpack(Script& script, const std::vector<std::string>& names, const std::string& whole) {
  if (names.size() > 1) script.write(fmt::format("let {} = {}", grouped(names), whole));
}

/// What the body sees of a sequence whose steps lie along its first axis.
Term one_step(Term sequence) {
  sequence.shape[0] = 1;
  Term row = squeeze(sequence, 0);
  row.held = row.local();
  return row;
}

/// Writes the call of `function`, and binds its results.
void write_scan(Script& script, const std::string& function, const Group& carries, const Group& rows) {
  const auto whole = [&](const Group& group) {
    return group.results.empty() ? "_" : packed(script, group.results, "parts");
  };
  const std::string last = whole(carries);
  const std::string stacked = whole(rows);
  script.write(fmt::format("let ({}, {}) = scan({}, {}, {})", last, stacked, function, grouped(carries.given),
                           grouped(rows.given)));
  unpack(script, carries.results, last);
  unpack(script, rows.results, stacked);
}

Terms scan(Call& c) {
  if (c.opset < 9) fail("it is supported from opset 9");
  Script& script = c.script;
  const auto graph = c.required<Body>("body");
  const Terms operands = c.inputs();
  const auto sequences = static_cast<size_t>(c.required<int64_t>("num_scan_inputs"));
  const size_t states = operands.size() - sequences;
  if (sequences < 1 || sequences > operands.size() || graph->inputs.size() != operands.size() ||
      graph->outputs.size() < states) {
    fail("its body does not suit its inputs");
  }
  const Shape input_axes = for_each(c, "scan_input_axes", sequences);
  const Shape input_directions = for_each(c, "scan_input_directions", sequences);
  const Shape output_axes = for_each(c, "scan_output_axes", graph->outputs.size() - states);
  const Shape output_directions = for_each(c, "scan_output_directions", output_axes.size());

  Group carries;
  Group rows;
  Translation body = c.body(*graph);
  int64_t length = 0;
  for (size_t i = 0; i < states; ++i)
    body.define(graph->inputs[i].name, bounded_state(carries.take(operands[i], "state"), operands[i]));
  for (size_t i = 0; i < sequences; ++i) {
    const int axis = operands[states + i].axis(input_axes[i]);
    const Term x = move_axis(along(operands[states + i], axis), axis, 0);
    length = x.shape[0];
    body.define(
        graph->inputs[states + i].name,
        bounded_by(one_step(rows.take(input_directions[i] != 0 ? flip(x, 0) : x, "row")), {operands[states + i]}));
  }

  const std::string function = script.claim("", "step");
  const std::string carry = packed(script, carries.arguments, "states");
  const std::string row = packed(script, rows.arguments, "rows");
  script.write(fmt::format("fn {}({}, {}) {{", function, carry, row));
  ++script.depth;
  unpack(script, carries.arguments, carry);
  unpack(script, rows.arguments, row);
  Terms outputs = body.run();
  for (size_t i = 0; i < states; ++i) {
    Term& y = outputs[i];
    const Term& first = operands[i];
    if (y.shape != first.shape) fail("a state changes its shape");
    if (script.batch > 1 && (y.batch != first.batch || y.inner != first.inner)) refuse_mixing();
    y.batch = first.batch;
    bound_growth(first, y, length);
    y = bounded_state(computed(y, y.shape, carries.give(y)), first);
  }
  for (size_t i = 0; i < output_axes.size(); ++i) {
    Term& y = outputs[states + i];
    Term all = unsqueeze(y, 0);
    all.shape[0] = length;
    all = computed(all, all.shape, rows.give(y));
    y = bounded_by(move_axis(output_directions[i] != 0 ? flip(all, 0) : all, 0, all.axis(output_axes[i])), {y});
  }
  script.write(fmt::format("return ({}, {})", grouped(carries.returned), grouped(rows.returned)));
  --script.depth;
  script.write("}");
  write_scan(script, function, carries, rows);
  return outputs;
}

}  // namespace

Rules control_rules() { return {{"If", branch}, {"Loop", unrolled}, {"Scan", scan}}; }

}  // namespace nnc::onnx
