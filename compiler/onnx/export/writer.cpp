#include "compiler/onnx/export/writer.h"

#include <algorithm>
#include <cmath>

namespace nnc::onnx {

using proto::Element;

Element element_of(DType dtype) {
  return dtype == DType::Float ? Element::Float : dtype == DType::Int ? Element::Int32 : Element::Bool;
}

proto::Port port_of(const Wire& wire) {
  std::vector<proto::Dimension> shape;
  if (wire.batched) shape.push_back({-1, "batch"});
  for (const int64_t size : wire.type.shape) shape.push_back({size});
  return {wire.name, element_of(wire.type.dtype), shape};
}

std::string Writer::fresh(const std::string& op) { return fmt::format("{}/{}_{}", layer, op, names_++); }

std::string Writer::node(const std::string& op, std::vector<std::string> inputs, proto::Attributes attributes) {
  std::string name = fresh(op);
  graph->nodes.push_back({op, std::move(inputs), {name}, std::move(attributes), name});
  return name;
}

std::string Writer::cast(const std::string& x, Element to) {
  return node("Cast", {x}, {{"to", static_cast<int64_t>(to)}});
}

/// Tables of floats are nodes, so that a reader does not take them for weights.
std::string Writer::constant(Element element, const Shape& shape, std::vector<double> numbers) {
  if (element == Element::Float && !shape.empty()) {
    return node("Constant", {}, {{"value", proto::Array{"", element, shape, share(std::move(numbers))}}});
  }
  const std::string bytes(reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(double));
  std::string& name = constants_[to_string(element) + to_string(shape) + bytes];
  if (name.empty()) {
    name = fmt::format("/constant_{}", constants_.size());
    model_.initializers.push_back({name, element, shape, share(std::move(numbers))});
  }
  return name;
}

std::string Writer::list(const Shape& integers) {
  return constant(Element::Int64, {std::ssize(integers)}, {integers.begin(), integers.end()});
}

std::string Writer::random_like(const std::string& like) {
  // Runtimes may round up to the bound. A seed is a float too.
  constexpr uint32_t largest = (1U << 24U) - 1;
  proto::Attributes attributes{{"high", double{largest}}};
  if (options_.seed) attributes["seed"] = static_cast<double>(op::hash(*options_.seed, names_) % largest);
  return node("Floor", {node("RandomUniformLike", {like}, std::move(attributes))});
}

std::string Writer::shared_input(const op::Input& input) {
  const auto& [name, role, type] = input;
  if (role == op::Role::Counter && name == "seed") return cast(random_like(scalar(0, Element::Float)), Element::Int32);
  if (role == op::Role::Counter) return scalar(counters_.at(name).values->front(), Element::Int32);
  proto::Array array{name, element_of(type.dtype), type.shape, variables_.at(name).values};
  if (options_.fixed.contains(name)) {
    graph->nodes.push_back({"Constant", {}, {name}, {{"value", std::move(array)}}, fresh("Constant")});
  } else {
    model_.initializers.push_back(std::move(array));
  }
  return name;
}

Wire Writer::full(Wire x) {
  if (x.stretched) x.name = node("Expand", {x.name, list(x.type.shape)});
  x.stretched = false;
  return x;
}

Wire Writer::batched(const Wire& x) {
  if (x.batched) return full(x);
  const std::string shape =
      x.rank() == 0 ? batch_size : node("Concat", {batch_size, list(x.type.shape)}, {{"axis", 0}});
  return {node("Expand", {x.name, shape}), x.type, true};
}

Wire Writer::reshape(const Wire& x, const Shape& shape) {
  if (shape == x.type.shape) return full(x);
  Shape sizes = shape;
  if (x.batched) sizes.insert(sizes.begin(), 0);  // 0 keeps a size
  return {node("Reshape", {full(x).name, list(sizes)}), {x.type.dtype, shape}, x.batched};
}

Wire Writer::transpose(const Wire& x, const std::vector<int>& order) {
  if (std::ranges::is_sorted(order)) return full(x);
  Wire result{"", {x.type.dtype}, x.batched};
  Shape permutation(x.batched ? 1 : 0);
  for (const int axis : order) {
    permutation.push_back(x.axis(axis));
    result.type.shape.push_back(x.type.shape[axis]);
  }
  result.name = node("Transpose", {full(x).name}, {{"perm", permutation}});
  return result;
}

std::string keeping_nan(Writer& w, const std::string& x, const Reducer& reduce, const Reducer& maximum) {
  const std::string has_nan = w.cast(maximum(w.cast(w.node("IsNaN", {x}), Element::Float)), Element::Bool);
  return w.node("Where", {has_nan, w.scalar(NAN, Element::Float), reduce(x)});
}

}  // namespace nnc::onnx
