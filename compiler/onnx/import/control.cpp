// Operators that hold graphs.
#include <cmath>

#include "compiler/onnx/import/translate.h"

namespace nnc::onnx {
namespace {

using Body = std::shared_ptr<const proto::Graph>;

/// Exporters branch on shapes, which are known by now.
Terms branch(Call& c) {
  const auto then_branch = c.required<Body>("then_branch");
  const auto else_branch = c.required<Body>("else_branch");
  return c.body(c.known(0).uniform() != 0 ? *then_branch : *else_branch).run();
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
    state.push_back(concat(parts, 0));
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

Terms loop(Call& c) {
  if (c.opset < 9) fail("it is supported from opset 9");
  Script& script = c.script;
  const auto graph = c.required<Body>("body");
  const Terms operands = c.inputs();
  const auto sequences = static_cast<size_t>(c.required<int64_t>("num_scan_inputs"));
  const size_t carries = operands.size() - sequences;
  if (sequences < 1 || sequences > operands.size() || graph->inputs.size() != operands.size() ||
      graph->outputs.size() < carries) {
    fail("its body does not suit its inputs");
  }
  const Shape input_axes = for_each(c, "scan_input_axes", sequences);
  const Shape input_directions = for_each(c, "scan_input_directions", sequences);
  const Shape output_axes = for_each(c, "scan_output_axes", graph->outputs.size() - carries);
  const Shape output_directions = for_each(c, "scan_output_directions", output_axes.size());

  // Each of these has the carries first, then the rows.
  std::vector<std::string> given[2];
  std::vector<std::string> arguments[2];
  std::vector<std::string> returned[2];
  std::vector<std::string> results[2];

  Translation body = c.body(*graph);
  int64_t length = 0;
  for (size_t i = 0; i < operands.size(); ++i) {
    Term x = operands[i];
    const size_t group = i < carries ? 0 : 1;
    if (group == 1) {
      const int axis = x.axis(input_axes[i - carries]);
      x = move_axis(along(x, axis), axis, 0);
      if (input_directions[i - carries] != 0) x = flip(x, 0);
      length = x.shape[0];
    }
    given[group].push_back(code(x));
    arguments[group].push_back(script.claim("", group == 0 ? "state" : "row"));
    Term argument = computed(x, x.shape, arguments[group].back());
    if (group == 1) {
      argument.shape[0] = 1;
      argument = squeeze(argument, 0);
      argument.held = argument.local();
    }
    body.define(graph->inputs[i].name, argument);
  }

  const std::string function = script.claim("", "step");
  const std::string carry = carries == 1 ? arguments[0][0] : script.claim("", "states");
  const std::string row = sequences == 1 ? arguments[1][0] : script.claim("", "rows");
  script.write(fmt::format("fn {}({}, {}) {{", function, carry, row));
  ++script.depth;
  if (carries > 1) script.write(fmt::format("let {} = {}", grouped(arguments[0]), carry));
  if (sequences > 1) script.write(fmt::format("let {} = {}", grouped(arguments[1]), row));
  Terms outputs = body.run();
  for (size_t i = 0; i < outputs.size(); ++i) {
    Term& y = outputs[i];
    const size_t group = i < carries ? 0 : 1;
    if (group == 0) {
      const Term& first = operands[i];
      if (y.shape != first.shape) fail("a state changes its shape");
      if (script.batch > 1 && (y.batch != first.batch || y.inner != first.inner)) refuse_mixing();
      y.batch = first.batch;
    }
    returned[group].push_back(code(y));
    results[group].push_back(script.claim("", "h"));
    if (group == 1) {
      y = unsqueeze(y, 0);
      y.shape[0] = length;
    }
    y = computed(y, y.shape, results[group].back());
  }
  script.write(fmt::format("return ({}, {})", grouped(returned[0]), grouped(returned[1])));
  --script.depth;
  script.write("}");

  std::vector<std::string> wholes;
  for (const auto& names : results)
    wholes.push_back(names.empty() ? "_" : names.size() == 1 ? names[0] : script.claim("", "parts"));
  script.write(
      fmt::format("let ({}) = scan({}, {}, {})", joined(wholes), function, grouped(given[0]), grouped(given[1])));
  for (size_t group = 0; group < 2; ++group) {
    if (results[group].size() > 1) script.write(fmt::format("let {} = {}", grouped(results[group]), wholes[group]));
  }
  for (size_t i = 0; i < output_axes.size(); ++i) {
    Term& y = outputs[carries + i];
    y = move_axis(output_directions[i] != 0 ? flip(y, 0) : y, 0, y.axis(output_axes[i]));
  }
  return outputs;
}

}  // namespace

Rules control_rules() { return {{"If", branch}, {"Loop", unrolled}, {"Scan", loop}}; }

}  // namespace nnc::onnx
