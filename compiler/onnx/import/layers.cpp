// Dense and normalising operators. Each is a layer of the prelude when its weights are constants.
#include <algorithm>

#include "compiler/onnx/import/translate.h"
#include "compiler/onnx/import/weights.h"

namespace nnc::onnx {
namespace {

Terms product_of(Call& c) {
  const Term a = c.floats(0);
  const Term b = c.floats(1);
  if (!b.is_weight() || b.rank() != 2 || a.rank() == 0) return {matmul(a, b)};
  return {dense(c, a, transpose(b, {1, 0}), c.absorb_bias({b.shape[1]}, a.rank()))};
}

Terms gemm(Call& c) {
  c.ignore("broadcast");
  const auto matrix = [&](size_t index, bool turned) {
    const Term x = c.floats(index);
    if (x.rank() != 2) fail("its input {} is not a matrix", index + 1);
    return turned ? transpose(x, {1, 0}) : x;
  };
  const Term a = matrix(0, c.flag("transA"));
  const Term weight = matrix(1, !c.flag("transB"));
  const Term alpha = scalar(c.script, c.real("alpha", 1));
  const Term beta = scalar(c.script, c.real("beta", 1));
  std::optional<Term> bias = c.optional(2);
  if (bias) bias = beta.uniform() == 0 ? std::nullopt : std::optional(*bias * beta);

  const Shape outputs{weight.shape[0]};
  if (weight.is_weight() && bias && bias->suits_layer() &&
      (bias->shape == outputs || bias->shape == Shape{1, outputs[0]})) {
    return {dense(c, a, weight * alpha, reshape(*bias, outputs))};
  }
  const Term y =
      weight.is_weight() ? dense(c, a, weight * alpha, std::nullopt) : matmul(a, matrix(1, c.flag("transB"))) * alpha;
  return {bias ? y + *bias : y};
}

/// Values for each channel, shaped to meet `x`.
Term by_channel(Term values, const Term& x) {
  while (values.rank() + 1 < x.rank()) values = unsqueeze(values, values.rank());
  return values;
}

Term normalized(Call& c, Term x, int first_axis) {
  Shape places;
  for (const int axis : x.axes_from(first_axis)) x = along(x, axis);
  for (const int axis : x.axes_from(first_axis)) places.push_back(x.local(axis));
  return computed(
      x, x.shape,
      fmt::format("normalized({}, {}, {})", code(x), to_string(places), c.script.number(c.real("epsilon", 1e-5))));
}

std::string epsilon_option(Call& c) { return option("eps", c.script.number(c.real("epsilon", 1e-5)), "1e-05"); }

Terms batch_norm(Call& c) {
  c.only("spatial", 1);
  c.only("training_mode", 0);
  if (c.opset < 7 ? !c.flag("is_test") : c.node.outputs.size() > 1) {
    fail("training mode is not supported; export the model for inference");
  }
  const Term x = c.floats(0);
  Terms parts{c.floats(1), c.floats(2), c.floats(3), c.floats(4)};
  const std::string momentum = fmt::format("{:.4g}", 1 - c.real("momentum", 0.9));
  const Shape channels{x.shape[x.axis(1)]};
  if (!std::ranges::all_of(parts, [&](const Term& part) { return part.suits_layer() && part.shape == channels; })) {
    const Term scale =
        parts[0] / pointwise({"sqrt({})"}, {fixed(parts[3]) + scalar(c.script, c.real("epsilon", 1e-5))});
    return {(x - by_channel(fixed(parts[2]), x)) * by_channel(scale, x) + by_channel(parts[1], x)};
  }
  // Each layer measures its own statistics, even if it starts from the same as another.
  parts[2].origins.clear();
  parts[3].origins.clear();
  const std::string layer = c.layer(
      "norm", fmt::format("BatchNorm({}{}{})", channels[0], epsilon_option(c), option("momentum", momentum, "0.1")),
      {{"weight", parts[0]},
       {"bias", parts[1]},
       {"running_mean", parts[2]},
       {"running_var", parts[3]},
       {"num_batches_tracked", scalar(c.script, 0)}});
  const Term moved = move_axis(along(x, 1), 1, 0);
  return {move_axis(computed(moved, moved.shape, fmt::format("{}({})", layer, code(moved))), 0, 1)};
}

Terms layer_norm(Call& c) {
  c.only("stash_type", 1);
  Term x = c.floats(0);
  const int first = x.axis(c.integer("axis", -1));
  const Term weight = c.floats(1);
  const std::optional<Term> bias = c.optional(2);
  const Shape shape(x.shape.begin() + first, x.shape.end());
  const auto suits = [&](const Term& part) { return part.suits_layer() && part.shape == shape; };
  if (!suits(weight) || (bias && !suits(*bias))) {
    const Term y = normalized(c, x, first) * weight;
    return {bias ? y + *bias : y};
  }
  for (const int axis : x.axes_from(first)) x = along(x, axis);
  std::map<std::string, Term> parts{{"weight", weight}};
  if (bias) parts.emplace("bias", *bias);
  const std::string size = shape.size() == 1 ? std::to_string(shape[0]) : to_string(shape);
  const std::string layer =
      c.layer("norm", fmt::format("LayerNorm({}{}{})", size, epsilon_option(c), bias ? "" : ", bias = false"), parts);
  return {computed(x, x.shape, fmt::format("{}({})", layer, code(x)))};
}

Terms instance_norm(Call& c) {
  const Term x = c.floats(0);
  x.axis(2);
  return {normalized(c, x, 2) * by_channel(c.floats(1), x) + by_channel(c.floats(2), x)};
}

/// Before opset 21, the weights are for each group, not each channel.
Terms group_norm(Call& c) {
  c.only("stash_type", 1);
  const Term x = c.floats(0);
  const int64_t groups = std::max<int64_t>(c.required<int64_t>("num_groups"), 1);
  Term y = normalized(c, reshape(x, {x.shape[x.axis(0)], groups, product(x.shape, 1) / groups}), 2);
  if (c.opset >= 21) y = reshape(y, x.shape);
  return {reshape(y * by_channel(c.floats(1), y) + by_channel(c.floats(2), y), x.shape)};
}

Terms rms_norm(Call& c) {
  c.only("stash_type", 1);
  const Term x = named(c.floats(0));
  const Term power = reduce("mean", pointwise({"square({})"}, {x}), x.axes_from(x.axis(c.integer("axis", -1))), true);
  return {x * pointwise({"rsqrt({})"}, {power + scalar(c.script, c.real("epsilon", 1e-5))}) * c.floats(1)};
}

}  // namespace

Term dense(Call& c, const Term& given, const Term& weight, const std::optional<Term>& bias) {
  const Term x = along(given, given.axis(-1));
  if (x.shape.back() != weight.shape[1]) fail("it takes {} features, but is given {}", weight.shape[1], x.shape.back());
  std::map<std::string, Term> parts{{"weight", weight}};
  if (bias) parts.emplace("bias", *bias);
  const std::string layer = c.layer(
      "fc", fmt::format("Linear({}, {}{})", weight.shape[1], weight.shape[0], bias ? "" : ", bias = false"), parts);

  // A layer takes any axes in front, so a reshape that only merged them can be left out.
  const bool as_held = !x.known() && !x.fill && !x.held.empty() && x.held.back() == x.shape.back();
  Shape held = as_held ? x.held : x.local();
  Shape shape = x.shape;
  shape.back() = weight.shape[0];
  Term y = computed(x, shape, fmt::format("{}({})", layer, code(x, held)));
  held.back() = weight.shape[0];
  y.held = held;
  return y;
}

Rules layer_rules() {
  return {{"MatMul", product_of},
          {"Gemm", gemm},
          {"BatchNormalization", batch_norm},
          {"LayerNormalization", layer_norm},
          {"InstanceNormalization", instance_norm},
          {"GroupNormalization", group_norm},
          {"RMSNormalization", rms_norm}};
}

}  // namespace nnc::onnx
