// Scan. Its derivative is long enough for a file of its own, scan_derivative.cpp.
#include <algorithm>

#include "ir/graph/evaluate.h"
#include "ir/graph/ops/rules.h"

namespace nnc::op {
namespace {

Type stacked(Type row, int64_t length) {
  row.shape.insert(row.shape.begin(), length);
  return row;
}

}  // namespace

std::string_view name(const Scan&) { return "scan"; }

void describe(Scan& scan, Attributes& attributes) {
  attributes.field("carries", &scan.body.carries);
  attributes.field("sequences", &scan.sequences);
  attributes.field("length", &scan.body.passes);
  attributes.field("reverse", &scan.reverse, 0);
}

std::vector<Type> infer(const Scan& scan, const Operands& operands) {
  const auto& [body, carries, length] = scan.body;
  require(length >= 1 && length <= max_elements, "its length must be a positive int");
  require(scan.sequences >= 0 && int64_t{carries} + scan.sequences <= operands.size(),
          "it needs an operand for each carry and sequence");
  for (int i = 0; i < operands.size(); ++i) {
    const Type& input = (*body)[body->inputs()[i]].type;
    const Type expected = i >= carries && i < carries + scan.sequences ? stacked(input, length) : input;
    if (operands[i] != expected) fail("operand {} should be {}", i, to_string(expected));
  }

  std::vector<Type> results;
  for (const Output& output : body->outputs) {
    const Type& type = (*body)[output.value].type;
    results.push_back(results.size() < carries ? type : stacked(type, length));
  }
  return results;
}

std::vector<Tensor> evaluate(const Scan& scan, const Call& call) {
  const auto& [body, carries, length] = scan.body;
  std::vector<Tensor> inputs;
  for (const Tensor* operand : call.operands) inputs.push_back(*operand);
  std::vector<Tensor> results;
  for (const Type& type : call.node.results) results.push_back(filled(type.shape, 0));

  for (int64_t pass = 0; pass < length; ++pass) {
    const int64_t time = scan.reverse ? length - 1 - pass : pass;
    for (int i = carries; i < carries + scan.sequences; ++i) {
      const Shape row(call[i].shape.begin() + 1, call[i].shape.end());
      const auto begin = call[i].values.begin() + time * element_count(row);
      inputs[i] = {row, {begin, begin + element_count(row)}};
    }
    const std::vector<Tensor> outputs = evaluate_in_order(*body, inputs);
    std::copy_n(outputs.begin(), carries, inputs.begin());
    for (size_t i = carries; i < outputs.size(); ++i)
      std::ranges::copy(outputs[i].values, results[i].values.begin() + time * std::ssize(outputs[i].values));
  }
  std::copy_n(inputs.begin(), carries, results.begin());
  return results;
}

}  // namespace nnc::op
