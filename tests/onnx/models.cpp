#include "models.h"

namespace nnc::testing {

using proto::Element;

proto::Port input(const std::string& name, std::vector<proto::Dimension> shape, Element element) {
  return {name, element, std::move(shape)};
}

proto::Array weight(const std::string& name, const Shape& shape) {
  return {name, Element::Float, shape, onnx::share(noise(shape, name.front() + name.size()).values)};
}

proto::Array list(const std::string& name, const std::vector<double>& values) {
  return {name, Element::Int64, {std::ssize(values)}, onnx::share(values)};
}

proto::Model model_of(std::vector<proto::Port> inputs, std::vector<proto::Array> weights,
                      std::vector<proto::Node> nodes, int64_t opset) {
  std::vector<proto::Port> outputs;
  for (const std::string& name : nodes.back().outputs) outputs.push_back({name, Element::Float});
  return proto::decode_model(
      proto::encode({{"test", std::move(inputs), outputs, std::move(weights), std::move(nodes)}, opset}));
}

std::string refusal(const proto::Model& model, const onnx::ImportOptions& options) {
  try {
    return "no error:\n" + onnx::import_model(model, options).text;
  } catch (const Error& error) {
    return error.what();
  }
}

proto::Array floats(const std::string& name, const std::vector<double>& values) {
  return {name, Element::Float, {std::ssize(values)}, onnx::share(values)};
}

std::vector<double> result_of(const Shape& shape, const std::vector<double>& x, std::vector<proto::Array> weights,
                              std::vector<proto::Node> nodes, int64_t opset) {
  proto::Port port = input("x", {batch});
  Tensor example{{1}, x};
  for (const int64_t size : shape) {
    port.shape->push_back({size});
    example.shape.push_back(size);
  }
  const proto::Model model = model_of({port}, std::move(weights), std::move(nodes), opset);
  return run_imported(onnx::import_model(model), {example})[0].values;
}

std::string stored_apart(const std::string& location, const std::string& key, const std::string& value) {
  const auto field = [](int number, const std::string& bytes) {
    return std::string{static_cast<char>(number << 3 | 2), static_cast<char>(bytes.size())} + bytes;
  };
  const std::string is_float = "\x10\x01";
  const std::string is_external = "\x70\x01";
  const auto entry = [&](const std::string& name, const std::string& text) {
    return field(13, field(1, name) + field(2, text));
  };
  return field(7, field(5, is_float + field(8, "w") + entry("location", location) + entry(key, value) + is_external) +
                      field(12, field(1, "w")));
}

proto::Array shaped(proto::Array array, Shape shape) {
  array.shape = std::move(shape);
  return array;
}

proto::Attribute branch_of(proto::Node node) {
  return std::make_shared<const proto::Graph>(proto::Graph{"branch", {}, {{node.outputs[0]}}, {}, {std::move(node)}});
}

std::vector<std::string> parameters_of(const onnx::Imported& imported) {
  std::vector<std::string> names;
  for (const Variable& variable : compile_text(imported.text).variables) {
    if (variable.kind == Variable::Kind::Parameter) names.push_back(variable.name);
  }
  return names;
}

}  // namespace nnc::testing
