#include "compiler/onnx/proto.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <fstream>

#include <onnx.pb.h>

#include "ir/diagnostic.h"
#include "ir/overloaded.h"

namespace nnc::onnx {

std::string printable(std::string_view text) {
  constexpr size_t longest = 100;
  std::string shown(text.substr(0, longest));
  std::ranges::replace_if(shown, [](char c) { return c < ' ' || c > '~'; }, '?');
  return text.size() > longest ? shown + "..." : shown;
}

namespace proto {
namespace {

namespace fs = std::filesystem;
namespace pb = ::onnx;

static_assert(std::endian::native == std::endian::little, "raw tensors are little-endian");

constexpr int64_t ir_version = 8;

/// Protobuf's limit on a message.
constexpr size_t most_bytes = INT32_MAX;

bool parse(google::protobuf::MessageLite& message, std::string_view bytes) {
  if (bytes.size() > most_bytes) fail("it is larger than ONNX's limit of 2 GiB; save its weights as external data");
  return message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
}

uint64_t byte_count(const std::string& digits) {
  uint64_t count = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), count);
  if (error != std::errc() || end != digits.data() + digits.size())
    fail("its external data has `{}` for a number of bytes", printable(digits));
  return count;
}

/// Where a model's tensors may lie, if they are stored apart.
struct Folder {
  fs::path model;
  std::set<fs::path> files;  // that were asked for

  /// If the model is a link, as in a cache, its data may be links into the folder that it leads to.
  fs::path find(const fs::path& location) {
    std::error_code error;
    const fs::path given = fs::absolute(model.empty() ? "model" : model, error);
    const fs::path home = fs::canonical(given.parent_path(), error);
    const fs::path path = fs::weakly_canonical(home / location, error);
    const auto is_within = [](const fs::path& file, const fs::path& top) {
      return !top.empty() && std::ranges::mismatch(top, file).in1 == top.end();
    };
    if (!is_within((home / location).lexically_normal(), home) ||
        !(is_within(path, home) || is_within(path, fs::weakly_canonical(given, error).parent_path()))) {
      fail("its weights are said to be in {}, which is outside its folder", printable(location.string()));
    }
    return *files.insert(path).first;
  }
};

std::string external_bytes(const pb::TensorProto& tensor, Folder& folder, uint64_t length) {
  std::map<std::string, std::string> entries{{"offset", "0"}, {"length", std::to_string(length)}};
  for (const auto& entry : tensor.external_data()) entries[entry.key()] = entry.value();
  const std::string shown = printable(entries["location"]);
  std::error_code error;
  const fs::path path = folder.find(entries["location"]);
  const uint64_t size = fs::file_size(path, error);
  if (error) fail("its weights are in {}, which cannot be read: {}", shown, error.message());
  if (byte_count(entries["length"]) != length) {
    fail("the tensor `{}` has {} bytes in {}, but its shape needs {}", printable(tensor.name()), entries["length"],
         shown, length);
  }
  const uint64_t offset = byte_count(entries["offset"]);
  if (offset > size || length > size - offset) fail("its weights are in {}, which is too short", shown);
  std::string bytes(length, '\0');
  std::ifstream file(path, std::ios::binary);
  file.seekg(static_cast<std::streamoff>(offset)).read(bytes.data(), static_cast<std::streamsize>(length));
  if (!file) fail("its weights are in {}, which cannot be read", shown);
  return bytes;
}

/// The elements, from the typed field or from bytes.
template <class Raw, class Field>
std::vector<double> elements(const pb::TensorProto& tensor, const Field& field, Folder& folder) {
  double count = 1;
  for (const int64_t size : tensor.dims()) count *= size < 0 ? NAN : static_cast<double>(size);
  const bool is_external = tensor.data_location() == pb::TensorProto::EXTERNAL && count <= INT32_MAX;
  const std::string external =
      is_external ? external_bytes(tensor, folder, static_cast<uint64_t>(count) * sizeof(Raw)) : "";
  const std::string& bytes = is_external ? external : tensor.raw_data();
  // Bytes, where there are any, take the place of the typed field.
  std::vector<double> values;
  if (bytes.empty()) values.assign(field.begin(), field.end());
  values.reserve(bytes.size() / sizeof(Raw));
  for (size_t at = 0; at + sizeof(Raw) <= bytes.size(); at += sizeof(Raw)) {
    Raw value{};
    std::memcpy(&value, bytes.data() + at, sizeof value);
    values.push_back(static_cast<double>(value));
  }
  if (static_cast<double>(values.size()) != count || bytes.size() % sizeof(Raw) != 0) {
    fail("the tensor `{}` does not have as many values as its shape says", printable(tensor.name()));
  }
  return values;
}

double from_half(uint32_t bits, Element element) {
  if (element == Element::BFloat16) return std::bit_cast<float>(bits << 16U);
  const int exponent = static_cast<int>(bits >> 10U & 31U);
  const uint32_t fraction = bits & 1023U;
  const double size = exponent == 31  ? (fraction == 0 ? INFINITY : NAN)
                      : exponent == 0 ? std::ldexp(fraction, -24)
                                      : std::ldexp(fraction + 1024, exponent - 25);
  return (bits & 0x8000U) != 0 ? -size : size;
}

Numbers values_of(const pb::TensorProto& t, Folder& folder) {
  switch (const auto element = static_cast<Element>(t.data_type())) {
    case Element::Float: return share(elements<float>(t, t.float_data(), folder));
    case Element::Double: return share(elements<double>(t, t.double_data(), folder));
    case Element::Bool:
    case Element::UInt8: return share(elements<uint8_t>(t, t.int32_data(), folder));
    case Element::Int8: return share(elements<int8_t>(t, t.int32_data(), folder));
    case Element::UInt16: return share(elements<uint16_t>(t, t.int32_data(), folder));
    case Element::Int16: return share(elements<int16_t>(t, t.int32_data(), folder));
    case Element::Int32: return share(elements<int32_t>(t, t.int32_data(), folder));
    case Element::Int64: return share(elements<int64_t>(t, t.int64_data(), folder));
    case Element::UInt32: return share(elements<uint32_t>(t, t.uint64_data(), folder));
    case Element::UInt64: return share(elements<uint64_t>(t, t.uint64_data(), folder));
    case Element::Float16:
    case Element::BFloat16: {
      std::vector<double> values = elements<uint16_t>(t, t.int32_data(), folder);
      for (double& value : values) value = from_half(static_cast<int32_t>(value), element);
      return share(std::move(values));
    }
    default: return nullptr;
  }
}

Array read(const pb::TensorProto& t, Folder& folder) {
  return {t.name(),
          static_cast<Element>(t.data_type()),
          {t.dims().begin(), t.dims().end()},
          values_of(t, folder),
          {t.string_data().begin(), t.string_data().end()}};
}

Port read(const pb::ValueInfoProto& info) {
  const auto& type = info.type().tensor_type();
  Port port{info.name(), static_cast<Element>(type.elem_type())};
  if (type.has_shape()) port.shape.emplace();
  for (const auto& d : type.shape().dim())
    port.shape->push_back({d.has_dim_value() ? d.dim_value() : -1, d.dim_param()});
  return port;
}

Graph read(const pb::GraphProto& graph, Folder& folder);

/// The oldest files do not state an attribute's type.
Attribute read(const pb::AttributeProto& a, Folder& folder) {
  using A = pb::AttributeProto;
  if (a.has_t()) return read(a.t(), folder);
  if (a.has_g()) return std::make_shared<const Graph>(read(a.g(), folder));
  if (a.type() == A::INTS || a.ints_size() > 0) return std::vector<int64_t>(a.ints().begin(), a.ints().end());
  if (a.type() == A::FLOATS || a.floats_size() > 0) return std::vector<double>(a.floats().begin(), a.floats().end());
  if (a.strings_size() > 0) return std::vector<std::string>(a.strings().begin(), a.strings().end());
  const auto is = [&](A::AttributeType type, bool present) { return a.has_type() ? a.type() == type : present; };
  if (is(A::INT, a.has_i())) return a.i();
  if (is(A::FLOAT, a.has_f())) return double{a.f()};
  if (is(A::STRING, a.has_s())) return a.s();
  return {};
}

bool is_default(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

Graph read(const pb::GraphProto& graph, Folder& folder) {
  if (graph.sparse_initializer_size() > 0) fail("sparse initializers are not supported");
  Graph result{graph.name()};
  for (const auto& input : graph.input()) result.inputs.push_back(read(input));
  for (const auto& output : graph.output()) result.outputs.push_back(read(output));
  for (const auto& tensor : graph.initializer()) result.initializers.push_back(read(tensor, folder));
  for (const auto& n : graph.node()) {
    Node node{.op = is_default(n.domain()) ? n.op_type() : n.domain() + "." + n.op_type(),
              .inputs = {n.input().begin(), n.input().end()},
              .outputs = {n.output().begin(), n.output().end()},
              .name = n.name()};
    for (const auto& attribute : n.attribute()) node.attributes[attribute.name()] = read(attribute, folder);
    result.nodes.push_back(std::move(node));
  }
  return result;
}

template <class Raw>
std::string raw_bytes(const std::vector<double>& values) {
  std::string bytes(values.size() * sizeof(Raw), '\0');
  for (size_t i = 0; i < values.size(); ++i) {
    const auto value = static_cast<Raw>(values[i]);
    std::memcpy(&bytes[i * sizeof value], &value, sizeof value);
  }
  return bytes;
}

void write(const Array& array, pb::TensorProto& tensor) {
  tensor.set_name(array.name);
  tensor.set_data_type(static_cast<int32_t>(array.element));
  tensor.mutable_dims()->Add(array.shape.begin(), array.shape.end());
  tensor.set_raw_data((array.element == Element::Float   ? raw_bytes<float>
                       : array.element == Element::Int32 ? raw_bytes<int32_t>
                       : array.element == Element::Int64 ? raw_bytes<int64_t>
                                                         : raw_bytes<uint8_t>)(*array.values));
}

void write(const Port& port, pb::ValueInfoProto& info) {
  info.set_name(port.name);
  auto& type = *info.mutable_type()->mutable_tensor_type();
  type.set_elem_type(static_cast<int32_t>(port.element));
  if (!port.shape) return;
  auto& shape = *type.mutable_shape();
  for (const Dimension& d : *port.shape) {
    if (d.size < 0) {
      shape.add_dim()->set_dim_param(d.name);
    } else {
      shape.add_dim()->set_dim_value(d.size);
    }
  }
}

void write(const Graph& graph, pb::GraphProto& result);

void write(const Attribute& attribute, pb::AttributeProto& a) {
  using A = pb::AttributeProto;
  constexpr std::array types{A::UNDEFINED, A::INT,     A::FLOAT,  A::STRING, A::INTS,
                             A::FLOATS,    A::STRINGS, A::TENSOR, A::GRAPH};
  a.set_type(types[attribute.index()]);
  std::visit(
      Overloaded{[](std::monostate) {}, [&](int64_t value) { a.set_i(value); },
                 [&](double value) { a.set_f(static_cast<float>(value)); },
                 [&](const std::string& value) { a.set_s(value); },
                 [&](const std::vector<int64_t>& list) { a.mutable_ints()->Add(list.begin(), list.end()); },
                 [&](const std::vector<double>& list) { a.mutable_floats()->Add(list.begin(), list.end()); },
                 [&](const std::vector<std::string>& list) { a.mutable_strings()->Add(list.begin(), list.end()); },
                 [&](const Array& array) { write(array, *a.mutable_t()); },
                 [&](const std::shared_ptr<const Graph>& graph) { write(*graph, *a.mutable_g()); }},
      attribute);
}

void write(const Graph& graph, pb::GraphProto& result) {
  result.set_name(graph.name);
  for (const Port& input : graph.inputs) write(input, *result.add_input());
  for (const Port& output : graph.outputs) write(output, *result.add_output());
  for (const Array& array : graph.initializers) write(array, *result.add_initializer());
  for (const Node& node : graph.nodes) {
    pb::NodeProto& n = *result.add_node();
    n.set_op_type(node.op);
    n.set_name(node.name);
    n.mutable_input()->Add(node.inputs.begin(), node.inputs.end());
    n.mutable_output()->Add(node.outputs.begin(), node.outputs.end());
    for (const auto& [name, attribute] : node.attributes) {
      pb::AttributeProto& a = *n.add_attribute();
      a.set_name(name);
      write(attribute, a);
    }
  }
}

}  // namespace

std::string to_string(Element element) {
  const auto number = static_cast<int32_t>(element);
  return pb::TensorProto::DataType_IsValid(number) ? pb::TensorProto::DataType_Name(number)
                                                   : fmt::format("number {}", number);
}

Model decode_model(std::string_view bytes, const fs::path& path) {
  pb::ModelProto model;
  if (!parse(model, bytes) || !model.has_graph()) fail("it is not an ONNX model, or it is cut short");
  // Opsets came with the third version of the format. They follow the graph, so a cut file may lack just them.
  if (model.ir_version() >= 3 && model.opset_import_size() == 0) fail("it names no opset; it may be cut short");
  Folder folder{path};
  Model result{read(model.graph(), folder), 1, model.producer_name(), model.producer_version()};
  result.files = std::move(folder.files);
  for (const auto& opset : model.opset_import()) {
    if (is_default(opset.domain())) result.opset = opset.version();
  }
  return result;
}

Array decode_array(std::string_view bytes) {
  pb::TensorProto tensor;
  if (!parse(tensor, bytes)) fail("it is not an ONNX tensor");
  Folder folder;
  return read(tensor, folder);
}

std::string encode(const Model& model) {
  pb::ModelProto result;
  result.set_ir_version(ir_version);
  result.set_producer_name(model.producer);
  result.set_producer_version(model.producer_version);
  result.add_opset_import()->set_version(model.opset);
  write(model.graph, *result.mutable_graph());
  if (result.ByteSizeLong() > most_bytes) fail("the model is larger than an ONNX file's limit of 2 GiB");
  return result.SerializeAsString();
}

}  // namespace proto
}  // namespace nnc::onnx
