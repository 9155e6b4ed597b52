// QuantizeLinear and DequantizeLinear. What lies between them is whole floats, so that gradients can pass.
#include "compiler/onnx/import/translate.h"
#include "compiler/onnx/import/weights.h"

namespace nnc::onnx {
namespace {

using proto::Element;

/// A scale or a zero point, shaped to meet `x`. There is one in all, or for each place or block along an axis.
Term setting(Call& c, size_t input, const Term& x) {
  const int64_t axis = c.integer("axis", 1);
  const int64_t block = c.integer("block_size", 0);
  if (!c.has(input)) return scalar(c.script, 0);
  Term values = fixed(cast(fixed(c.any(input)), DType::Float));
  if (product(values.shape) == 1) return reshape(values, {});
  const int at = x.axis(axis);
  if (block <= 0) {
    if (values.rank() != 1) fail("its input {} must be one number, or a list", input + 1);
    while (at + values.rank() < x.rank()) values = unsqueeze(values, 1);
    return values;
  }
  if (values.rank() != x.rank()) fail("its input {} must have as many axes as its data", input + 1);
  return gather(values, count_to(c.script, x.shape[at]) / scalar(c.script, static_cast<double>(block), DType::Int), at);
}

Terms quantize(Call& c) {
  static const std::map<Element, std::pair<int, int>> ranges{{Element::UInt8, {0, UINT8_MAX}},
                                                             {Element::Int8, {INT8_MIN, INT8_MAX}},
                                                             {Element::UInt16, {0, UINT16_MAX}},
                                                             {Element::Int16, {INT16_MIN, INT16_MAX}}};
  c.ignore("saturate");  // only for floats of 8 bits
  const Term x = c.floats(0);
  c.floats(1);
  const auto named = static_cast<Element>(c.integer("output_dtype", 0));
  const Element element = c.has(2)                 ? c.any(2).narrow.value_or(Element::Int32)
                          : named == Element::None ? Element::UInt8
                                                   : named;
  if (!ranges.contains(element)) fail("the type {} is not supported", to_string(element));
  const auto [least, most] = ranges.at(element);
  Term y = pointwise({fmt::format("quantize({{}}, {{}}, {{}}, {}, {})", least, most)},
                     {x, setting(c, 1, x), setting(c, 2, x)});
  y.narrow = element;
  return {y};
}

Terms dequantize(Call& c) {
  const Term given = c.any(0);
  c.floats(1);
  Term x = cast(given, DType::Float);
  if (const Term zero = setting(c, 2, x); zero.uniform() != 0) x = x - zero;
  const Term y = x * setting(c, 1, x);
  return {y.known() && !given.source.empty() ? stored(y, given.source) : y};
}

}  // namespace

Rules quantization_rules() { return {{"QuantizeLinear", quantize}, {"DequantizeLinear", dequantize}}; }

}  // namespace nnc::onnx
