// ONNX files as plain structs. Only proto.cpp sees protobuf.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "ir/type.h"

namespace nnc::onnx {

using Numbers = std::shared_ptr<const std::vector<double>>;

inline Numbers share(std::vector<double> values) {
  return std::make_shared<const std::vector<double>>(std::move(values));
}

/// A tensor whose copies share their numbers.
struct Weight {
  Shape shape;
  Numbers values;
};

using Weights = std::map<std::string, Weight>;

/// Text from a file, made safe for one line of a message or a comment.
std::string printable(std::string_view text);

namespace proto {

/// Numbered as in ONNX. A file may hold others.
enum class Element : int32_t {
  None,
  Float,
  UInt8,
  Int8,
  UInt16,
  Int16,
  Int32,
  Int64,
  String,
  Bool,
  Float16,
  Double,
  UInt32,
  UInt64,
  BFloat16 = 16
};

std::string to_string(Element element);

struct Array {
  std::string name;
  Element element = Element::Float;
  Shape shape;
  Numbers values;  // null unless the elements are real numbers
  std::vector<std::string> strings;
};

struct Dimension {
  int64_t size = -1;  // negative if it is dynamic
  std::string name;
};

/// An input or an output of a graph.
struct Port {
  std::string name;
  Element element = Element::None;  // None unless it is a tensor
  std::optional<std::vector<Dimension>> shape;
};

struct Graph;

using Attribute = std::variant<std::monostate, int64_t, double, std::string, std::vector<int64_t>, std::vector<double>,
                               std::vector<std::string>, Array, std::shared_ptr<const Graph>>;
using Attributes = std::map<std::string, Attribute>;

struct Node {
  std::string op;  // outside the default domain, with its own in front: `ai.onnx.ml.Scaler`
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  Attributes attributes;
  std::string name;
};

struct Graph {
  std::string name;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Array> initializers;
  std::vector<Node> nodes;
};

struct Model {
  Graph graph;
  int64_t opset = 0;  // of the default domain
  std::string producer;
  std::string producer_version;
  std::set<std::filesystem::path> files;  // that hold the tensors which are stored apart
};

/// Throws `Error` unless the bytes are a model. Tensors that are stored apart must lie within the folder of `path`.
Model decode_model(std::string_view bytes, const std::filesystem::path& path = {});

/// A tensor in a file of its own, as ONNX's test cases have them.
Array decode_array(std::string_view bytes);

/// Its arrays hold Float, Int32, Int64 or Bool.
std::string encode(const Model& model);

}  // namespace proto
}  // namespace nnc::onnx
