// Scan and Result. Their derivative is long enough for a file of its own, scan_derivative.cpp.
#include <algorithm>

#include "ir/graph/evaluate.h"
#include "ir/graph/ops/rules.h"

namespace nnc::op {
namespace {

Type stacked(Type row, int64_t length) {
  row.shape.insert(row.shape.begin(), length);
  return row;
}

Type result_type(const Scan& scan, int index) {
  const Type& type = (*scan.body)[scan.body->outputs[index].value].type;
  return index < scan.carries ? type : stacked(type, scan.length);
}

int depth(const Scan& scan) {
  int inner = 0;
  for (const Node& node : scan.body->nodes()) {
    if (const auto* nested = std::get_if<Scan>(&node.op)) inner = std::max(inner, depth(*nested));
  }
  return inner + 1;
}

}  // namespace

bool Scan::operator==(const Scan& other) const {
  return carries == other.carries && sequences == other.sequences && length == other.length &&
         reverse == other.reverse && (body == other.body || same_computation(*body, *other.body));
}

std::string_view name(const Scan&) { return "scan"; }

void describe(Scan& scan, Attributes& attributes) {
  attributes.field("carries", &scan.carries);
  attributes.field("sequences", &scan.sequences);
  attributes.field("length", &scan.length);
  attributes.field("reverse", &scan.reverse, 0);
}

/// A scan has no value of its own, so its type is a placeholder.
Type infer(const Scan& scan, const Operands& operands) {
  const Graph& body = *scan.body;
  operands.expect(body.inputs().size());
  require(scan.length >= 1 && scan.length <= max_elements, "its length must be a positive int");
  require(scan.carries >= 0 && scan.sequences >= 0 && int64_t{scan.carries} + scan.sequences <= operands.size(),
          "it needs an operand for each carry and sequence");
  require(scan.carries <= body.outputs.size(), "its body must give each carry's next value");
  if (depth(scan) > max_scan_depth) fail("scans nest at most {} deep", max_scan_depth);
  for (const Node& node : body.nodes()) {
    require(!std::holds_alternative<BatchSum>(node.op), "its body cannot look across the batch");
  }
  for (const Output& output : body.outputs) {
    require(!std::holds_alternative<Scan>(body[output.value].op), "only `result` can use a scan");
  }

  for (int i = 0; i < operands.size(); ++i) {
    const auto& input = std::get<Input>(body[body.inputs()[i]].op);
    require(input.role == Role::Argument, "its body's inputs must be arguments");
    const bool is_sequence = i >= scan.carries && i < scan.carries + scan.sequences;
    const Type expected = is_sequence ? stacked(input.type, scan.length) : input.type;
    if (operands[i] != expected) fail("operand {} should be {}", i, to_string(expected));
    if (i < scan.carries && result_type(scan, i) != expected) {
      fail("a carry of {} becomes {}", to_string(expected), to_string(result_type(scan, i)));
    }
  }
  return {};
}

/// Gives the elements of all the results, one result after another.
Tensor evaluate(const Scan& scan, const Call& call) {
  std::vector<Tensor> inputs;
  for (const Tensor* operand : call.operands) inputs.push_back(*operand);

  std::vector<std::vector<Tensor>> steps(scan.length);
  for (int64_t count = 0; count < scan.length; ++count) {
    const int64_t time = scan.reverse ? scan.length - 1 - count : count;
    for (int i = scan.carries; i < scan.carries + scan.sequences; ++i) {
      const Shape row(call[i].shape.begin() + 1, call[i].shape.end());
      const auto begin = call[i].values.begin() + time * element_count(row);
      inputs[i] = {row, {begin, begin + element_count(row)}};
    }
    steps[time] = evaluate_in_order(*scan.body, inputs);
    std::copy_n(steps[time].begin(), scan.carries, inputs.begin());
  }

  Tensor all;
  const auto append = [&](const Tensor& part) {
    all.values.insert(all.values.end(), part.values.begin(), part.values.end());
  };
  std::for_each_n(inputs.begin(), scan.carries, append);
  for (size_t i = scan.carries; i < scan.body->outputs.size(); ++i) {
    for (const std::vector<Tensor>& step : steps) append(step[i]);
  }
  return all;
}

std::string_view name(const Result&) { return "result"; }

void describe(Result& result, Attributes& attributes) { attributes.field("", &result.index); }

Type infer(const Result& result, const Operands& operands) {
  operands.expect(1);
  const auto* scan = std::get_if<Scan>(&operands.graph[operands.ids[0]].op);
  require(scan != nullptr, "it takes a scan");
  require(result.index >= 0 && result.index < scan->body->outputs.size(), "the scan has no such result");
  return result_type(*scan, result.index);
}

Tensor evaluate(const Result& result, const Call& call) {
  const auto& scan = std::get<Scan>(call.graph[call.node.operands[0]].op);
  auto begin = call[0].values.begin();
  for (int i = 0; i < result.index; ++i) begin += element_count(result_type(scan, i).shape);
  return {call.shape(), {begin, begin + element_count(call.shape())}};
}

}  // namespace nnc::op
