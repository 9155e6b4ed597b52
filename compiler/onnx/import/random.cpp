// Operators that draw random numbers. The model file draws its own, by `--seed`.
#include "compiler/onnx/import/translate.h"

namespace nnc::onnx {
namespace {

Terms draw(Call& c) {
  c.ignore("seed");
  const bool is_like = c.node.op.ends_with("Like");
  const Term like = is_like ? c.any(0) : Term{.script = &c.script, .shape = c.required<Shape>("shape")};
  const auto element = static_cast<proto::Element>(c.integer("dtype", static_cast<int64_t>(proto::Element::Float)));
  if (dtype_of(element) != DType::Float || narrow(element)) fail("the type {} is not supported", to_string(element));
  const auto number = [&](const char* name, double usual) { return c.script.number(c.real(name, usual)); };
  const std::string sizes = c.script.sizes(like.local());
  const std::string numbers = c.node.op.starts_with("RandomUniform")
                                  ? fmt::format("uniform({}, {}, {})", number("low", 0), number("high", 1), sizes)
                                  : fmt::format("normal({}, {}, {})", number("mean", 0), number("scale", 1), sizes);
  // The language would refuse to stretch the draw itself.
  return {named(computed(like, like.shape, fmt::format("zeros({}) + {}", sizes, numbers), DType::Float), "noise")};
}

}  // namespace

Rules random_rules() {
  return {{"RandomUniform", draw}, {"RandomUniformLike", draw}, {"RandomNormal", draw}, {"RandomNormalLike", draw}};
}

}  // namespace nnc::onnx
