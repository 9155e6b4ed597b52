#include "tools/data/safetensors.h"

#include <algorithm>
#include <cstring>

#include <nlohmann/json.hpp>

#include "ir/diagnostic.h"
#include "tools/data/array/formats.h"
#include "tools/data/text.h"

namespace nnc::data {
namespace {

using nlohmann::json;

constexpr size_t prefix_size = 8;               // the header's size comes first
constexpr size_t largest_header = 100'000'000;  // the format's own limit
constexpr const char* metadata_key = "__metadata__";

uint64_t header_size(std::string_view bytes) {
  uint64_t size = 0;
  std::memcpy(&size, bytes.data(), prefix_size);
  return size;
}

Element element_of(const std::string& type, const std::string& name) {
  using enum Element::Kind;
  static const std::map<std::string, Element> elements = {
      {"BOOL", {Unsigned, 1}},   {"U8", {Unsigned, 1}},       {"U16", {Unsigned, 2}},     {"U32", {Unsigned, 4}},
      {"U64", {Unsigned, 8}},    {"I8", {Signed, 1}},         {"I16", {Signed, 2}},       {"I32", {Signed, 4}},
      {"I64", {Signed, 8}},      {"F16", {Float, 2}},         {"F32", {Float, 4}},        {"F64", {Float, 8}},
      {"BF16", {BrainFloat, 2}}, {"F8_E4M3", {FloatE4M3, 1}}, {"F8_E5M2", {FloatE5M2, 1}}};
  auto found = elements.find(type);
  if (found == elements.end()) fail("{} has the type {}, which cannot be read", name, shown(type));
  return found->second;
}

Shape sizes_of(const json& list, const std::string& name) {
  if (!list.is_array() || !std::all_of(list.begin(), list.end(), std::mem_fn(&json::is_number_unsigned))) {
    fail("{} has a damaged safetensors header", name);
  }
  return list.get<Shape>();
}

Storage nearest_saved(Storage storage) {
  return storage == Storage::F32 || storage == Storage::F64 ? storage : Storage::I64;
}

template <class T>
void append_as(std::string& bytes, const std::vector<double>& values) {
  const std::vector<T> converted(values.begin(), values.end());
  if (!values.empty()) bytes.append(reinterpret_cast<const char*>(converted.data()), values.size() * sizeof(T));
}

}  // namespace

bool is_safetensors(std::string_view bytes) {
  return bytes.size() > prefix_size && bytes[prefix_size] == '{' && header_size(bytes) <= largest_header;
}

SafetensorsArchive open_safetensors(const Bytes& bytes, const std::string& name) try {
  if (is_zip(bytes.view)) fail("{} is not a safetensors file but a zip file, as `torch.save` writes", name);
  if (!is_safetensors(bytes.view)) fail("{} is {}", name, bytes.view.empty() ? "empty" : "not a safetensors file");
  const size_t size = header_size(bytes.view);
  if (size > bytes.view.size() - prefix_size) fail("{} is truncated within its header", name);
  const Bytes numbers = bytes.slice(prefix_size + size);
  const json header = json::parse(bytes.view.substr(prefix_size, size));

  SafetensorsArchive archive;
  std::vector<Shape> extents;
  for (const auto& [key, entry] : header.items()) {
    if (key == metadata_key) {
      if (!entry.is_null()) entry.get_to(archive.metadata);
      continue;
    }
    const Shape extent = extents.emplace_back(sizes_of(entry.at("data_offsets"), name));
    if (extent.size() != 2 || extent[0] < 0 || extent[0] > extent[1]) fail("{} has a damaged safetensors header", name);
    if (extent[1] > std::ssize(numbers.view)) fail("{} is truncated within {}", name, shown(key));
    archive.arrays[key] = [part = numbers.slice(extent[0], extent[1] - extent[0]),
                           type = entry.at("dtype").get<std::string>(), shape = sizes_of(entry.at("shape"), name),
                           what = fmt::format("{} in {}", shown(key), name)] {
      return make_array(what, part, element_of(type, what), shape);
    };
  }
  std::sort(extents.begin(), extents.end());
  for (size_t i = 1; i < extents.size(); ++i) {
    if (extents[i][0] < extents[i - 1][1]) fail("{} is damaged: its tensors overlap", name);
  }
  return archive;
} catch (const json::exception&) {
  fail("{} has a damaged safetensors header", name);
}

Safetensors read_safetensors(const std::filesystem::path& path) {
  SafetensorsArchive archive = open_safetensors(read_file(path), path.string());
  Safetensors contents{.metadata = std::move(archive.metadata)};
  double memory = 0;
  for (const auto& [name, read] : archive.arrays) {
    const Array array = read();
    require_memory(memory += static_cast<double>(array.size()) * sizeof(double), path.string());
    SavedTensor& saved = contents.tensors[name] = {{array.shape, {}}, nearest_saved(array.storage)};
    visit_numbers(array, [&](const auto* numbers) { saved.tensor.values.assign(numbers, numbers + array.size()); });
  }
  return contents;
}

std::string encode_safetensors(const Safetensors& contents) {
  json header = json::object();
  if (!contents.metadata.empty()) header[metadata_key] = contents.metadata;
  std::string numbers;
  // The widest first, which keeps every tensor aligned.
  for (auto [storage, type] : {std::pair{Storage::F64, "F64"}, {Storage::I64, "I64"}, {Storage::F32, "F32"}}) {
    for (const auto& [name, saved] : contents.tensors) {
      if (nearest_saved(saved.storage) != storage) continue;
      const size_t begin = numbers.size();
      if (storage == Storage::F64) append_as<double>(numbers, saved.tensor.values);
      if (storage == Storage::I64) append_as<int64_t>(numbers, saved.tensor.values);
      if (storage == Storage::F32) append_as<float>(numbers, saved.tensor.values);
      header[name] = {{"dtype", type}, {"shape", saved.tensor.shape}, {"data_offsets", {begin, numbers.size()}}};
    }
  }
  std::string text = header.dump(-1, ' ', false, json::error_handler_t::replace);
  text.append(-text.size() % prefix_size, ' ');
  const uint64_t size = text.size();
  return std::string(reinterpret_cast<const char*>(&size), prefix_size) + text + std::move(numbers);
}

}  // namespace nnc::data
