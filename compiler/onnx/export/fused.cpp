#include "compiler/onnx/export/fused.h"

#include <algorithm>

#include "ir/graph/value.h"

namespace nnc::onnx {
namespace {

/// Windows over each axis but the first of `image`, which counts channels.
struct Patches {
  ValueId image{};
  Shape size;
  proto::Attributes attributes;
};

std::optional<Patches> patches_of(const Graph& graph, ValueId id) {
  Shape size;
  Shape strides;
  Shape dilations;
  std::vector<int> axes;
  for (; const auto* cut = std::get_if<op::Windows>(&graph[id].op); id = graph[id].operands[0]) {
    axes.insert(axes.begin(), cut->axis);
    size.insert(size.begin(), cut->size);
    strides.insert(strides.begin(), cut->stride);
    dilations.insert(dilations.begin(), cut->dilation);
  }
  const Type& type = graph[id].type;
  if (axes.empty() || axes.size() > 3 || axes != all_axes(type.shape.size(), {0}) || type.dtype != DType::Float)
    return std::nullopt;
  return Patches{id, size, {{"kernel_shape", size}, {"strides", strides}, {"dilations", dilations}}};
}

/// These operators need an axis for the batch, even if there is none.
Wire on_images(Writer& w, const std::string& op, const Wire& x, std::vector<std::string> others,
               const proto::Attributes& attributes, const Type& type) {
  others.insert(others.begin(), x.batched ? w.full(x).name : w.node("Unsqueeze", {w.full(x).name, w.list({0})}));
  const std::string y = w.node(op, others, attributes);
  return {x.batched ? y : w.node("Squeeze", {y, w.list({0})}), type, x.batched};
}

std::vector<int> places_in(const std::string& letters, const std::string& wanted) {
  std::vector<int> order;
  for (const char letter : wanted) order.push_back(static_cast<int>(letters.find(letter)));
  return order;
}

/// A product of patches and a variable, over the channels and the places within a patch.
std::optional<Fused> convolution(const Graph& graph, const Node& node, const op::Contract& letters, size_t side) {
  const std::optional<Patches> patches = patches_of(graph, node.operands[side]);
  const ValueId kernel = node.operands[1 - side];
  const auto* variable = std::get_if<op::Input>(&graph[kernel].op);
  if (!patches || variable == nullptr || variable->role != op::Role::Variable) return std::nullopt;
  const size_t axes = patches->size.size();
  const std::string& own = side == 0 ? letters.left : letters.right;
  const std::string& other = side == 0 ? letters.right : letters.left;
  const size_t filter = other.find_first_not_of(own);
  if (filter == std::string::npos) return std::nullopt;
  const std::string weights = other.substr(filter, 1) + own[0] + own.substr(1 + axes);
  const std::string produced = other[filter] + own.substr(1, axes);
  if (!std::ranges::is_permutation(weights, other) || !std::ranges::is_permutation(produced, letters.result))
    return std::nullopt;

  Type type = node.type;
  for (size_t i = 0; i < produced.size(); ++i) type.shape[i] = node.type.shape[letters.result.find(produced[i])];
  return Fused{{patches->image, kernel}, [=](Writer& w, const Wires& x) {
                 const Wire y = on_images(w, "Conv", x[0], {w.transpose(x[1], places_in(other, weights)).name},
                                          patches->attributes, type);
                 return w.transpose(y, places_in(produced, letters.result));
               }};
}

std::optional<Fused> max_pool(const Graph& graph, const Node& node, const op::Reduce& reduce) {
  const std::optional<Patches> patches = patches_of(graph, node.operands[0]);
  if (!patches || reduce.kind != op::Reduction::Max) return std::nullopt;
  const size_t rank = patches->size.size() + 1;
  if (reduce.axes != all_axes(2 * rank - 1, all_axes(rank))) return std::nullopt;
  // With this, ONNX Runtime does not take a Pad of zeros before it for the pool's own padding, which never counts.
  proto::Attributes attributes = patches->attributes;
  attributes["auto_pad"] = "VALID";
  return Fused{{patches->image}, [=, type = node.type](Writer& w, const Wires& x) {
                 const Reducer pool = [&](const std::string& image) {
                   return on_images(w, "MaxPool", {image, x[0].type, x[0].batched}, {}, attributes, type).name;
                 };
                 return Wire{keeping_nan(w, w.full(x[0]).name, pool, pool), type, x[0].batched};
               }};
}

/// The 24 bits that the front end takes from a hash for each random number.
std::optional<Fused> draw(const Graph& graph, const Node& node) {
  const Node& bits = graph[node.operands[0]];
  if (bits.op != Op(op::Elementwise::Mod) || graph[bits.operands[0]].op != Op(op::Elementwise::Hash))
    return std::nullopt;
  const auto* modulus = std::get_if<op::Constant>(&graph[bits.operands[1]].op);
  if (modulus == nullptr || modulus->values != std::vector{0x1p24}) return std::nullopt;
  return Fused{{}, [type = node.type](Writer& w, const Wires&) {
                 const Wire zeros = w.batched({w.scalar(0, proto::Element::Float), type, false, true});
                 return Wire{w.random_like(zeros.name), type, true};
               }};
}

/// How many of a graph's loops hash, be it within loops of their own.
int loops_that_draw(const Graph& graph, bool& repeats) {
  int count = 0;
  for (size_t i = 0; i < graph.size(); ++i) {
    const op::Body* body = body_of(graph[id_at(i)].op);
    if (body == nullptr) continue;
    bool draws = loops_that_draw(*body->graph, repeats) > 0;
    for (size_t k = 0; k < body->graph->size(); ++k) draws |= (*body->graph)[id_at(k)].op == Op(op::Elementwise::Hash);
    count += draws ? 1 : 0;
  }
  repeats |= count > 1;
  return count;
}

/// An operator of one operand, if the other one, on this `side`, is the float `number`.
std::optional<Fused> with_number(const Graph& graph, const Node& node, size_t side, double number, const char* name) {
  const auto* constant = std::get_if<op::Constant>(&graph[node.operands[side]].op);
  if (node.type.dtype != DType::Float || constant == nullptr || constant->values != std::vector{number})
    return std::nullopt;
  return Fused{{node.operands[1 - side]}, [name](Writer& w, const Wires& x) {
                 return Wire{w.node(name, {x[0].name}), x[0].type, x[0].batched, x[0].stretched};
               }};
}

}  // namespace

bool may_repeat_draws(const Graph& graph) {
  bool repeats = false;
  loops_that_draw(graph, repeats);
  return repeats;
}

std::optional<Fused> fuse(const Graph& graph, ValueId id, bool repeats_draws) {
  const Node& node = graph[id];
  if (node.op == Op(op::Elementwise::ToFloat) && !repeats_draws) return draw(graph, node);
  if (const auto* letters = std::get_if<op::Contract>(&node.op)) {
    const std::optional<Fused> found = convolution(graph, node, *letters, 0);
    return found ? found : convolution(graph, node, *letters, 1);
  }
  if (const auto* reduce = std::get_if<op::Reduce>(&node.op)) return max_pool(graph, node, *reduce);
  // ONNX Runtime 1.24 misorders a scan's body when it rewrites a product with a Div of 1.
  if (node.op == Op(op::Elementwise::Div)) return with_number(graph, node, 0, 1, "Reciprocal");
  return node.op == Op(op::Elementwise::Max) ? with_number(graph, node, 1, 0, "Relu") : std::nullopt;
}

}  // namespace nnc::onnx
