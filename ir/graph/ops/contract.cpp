// Contract: every matrix product, outer product and convolution.
#include <algorithm>

#include "ir/graph/ops/rules.h"

namespace nnc::op {
namespace {

Shape joined(Shape left, const Shape& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

/// Where the elements lie that `letters` run over, in a tensor whose axes are `axes`.
std::vector<int64_t> offsets(const std::string& letters, const Shape& sizes, const std::string& axes,
                             const Shape& shape) {
  const std::vector<int> from = places(axes, letters);
  std::vector<int64_t> result;
  Index own(axes.size());
  for_each_index(sizes, [&](const Index& index) {
    for (size_t axis = 0; axis < own.size(); ++axis) own[axis] = from[axis] < index.size() ? index[from[axis]] : 0;
    result.push_back(offset(shape, own));
  });
  return result;
}

}  // namespace

std::string_view name(const Contract&) { return "contract"; }

void describe(Contract& contract, Attributes& attributes) {
  std::string formula = contract.left + "," + contract.right + "->" + contract.result;
  attributes.field("", &formula);
  const size_t comma = formula.find(',');
  const size_t arrow = formula.find("->", comma);
  require(arrow != std::string::npos, "a formula looks like \"ab,bc->ac\"");
  contract = {formula.substr(0, comma), formula.substr(comma + 1, arrow - comma - 1), formula.substr(arrow + 2)};
}

Type infer(const Contract& contract, const Operands& operands) {
  operands.expect(2);
  const auto& [left, right, result] = contract;
  require(operands[0].dtype == DType::Float && operands[1].dtype == DType::Float, "it takes floats");
  require(left.size() == operands[0].shape.size() && right.size() == operands[1].shape.size(),
          "each axis needs one letter");

  const std::string both = left + right;
  const std::string all = both + result;
  for (const char letter : all) {
    require((letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z'), "axes are named by letters");
    for (const std::string* axes : {&left, &right, &result}) {
      if (std::ranges::count(*axes, letter) > 1) fail("`{}` stands twice in `{}`", letter, *axes);
    }
    if (std::ranges::count(all, letter) < 2) fail("`{}` stands only once", letter);
  }

  const Shape sizes = joined(operands[0].shape, operands[1].shape);
  require(pick(sizes, places(both, both)) == sizes, "axes with the same letter must have the same size");
  return {DType::Float, pick(sizes, places(result, both))};
}

Tensor evaluate(const Contract& contract, const Call& call) {
  const auto& [left, right, result] = contract;
  std::string summed = left;
  std::erase_if(summed, [&](char letter) { return contract.result.find(letter) != std::string::npos; });
  const Shape summed_sizes = pick(call[0].shape, places(summed, left));

  const auto left_starts = offsets(result, call.shape(), left, call[0].shape);
  const auto right_starts = offsets(result, call.shape(), right, call[1].shape);
  const auto left_terms = offsets(summed, summed_sizes, left, call[0].shape);
  const auto right_terms = offsets(summed, summed_sizes, right, call[1].shape);
  Tensor product = filled(call.shape(), 0);
  for (size_t i = 0; i < product.values.size(); ++i) {
    for (size_t k = 0; k < left_terms.size(); ++k) {
      product.values[i] +=
          call[0].values[left_starts[i] + left_terms[k]] * call[1].values[right_starts[i] + right_terms[k]];
    }
  }
  return product;
}

Value derivative(const Contract& forward, const Reverse& reverse) {
  const auto& [left, right, result] = forward;
  if (reverse.operand == 0) return contract(reverse.g.value, reverse.y.operand(1), {result, right, left});
  return contract(reverse.g.value, reverse.y.operand(0), {result, left, right});
}

}  // namespace nnc::op
