#include "tools/data/array/safetensors.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include <nlohmann/json.hpp>

#include "ir/diagnostic.h"
#include "tools/data/array/formats.h"
#include "tools/data/files/output_file.h"
#include "tools/data/text/wording.h"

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

/// Gives `write` the file's bytes, piece by piece.
void encode(const std::map<std::string, TensorView>& tensors, const std::map<std::string, std::string>& metadata,
            const std::function<void(std::string_view)>& write) {
  json header = json::object();
  if (!metadata.empty()) header[metadata_key] = metadata;
  std::vector<std::span<const std::byte>> pieces;
  size_t end = 0;
  // In the order of a view's alternatives: the widest first, which keeps every tensor aligned.
  constexpr std::array types{"F64", "I64", "F32"};
  for (size_t type = 0; type < types.size(); ++type) {
    for (const auto& [name, view] : tensors) {
      if (view.values.index() != type) continue;
      pieces.push_back(std::visit([](auto values) { return std::as_bytes(values); }, view.values));
      const size_t begin = std::exchange(end, end + pieces.back().size());
      header[name] = {{"dtype", types[type]}, {"shape", view.shape}, {"data_offsets", {begin, end}}};
    }
  }
  std::string text = header.dump(-1, ' ', false, json::error_handler_t::replace);
  text.append(-text.size() % prefix_size, ' ');
  const uint64_t size = text.size();
  write(std::string(reinterpret_cast<const char*>(&size), prefix_size) + text);
  for (const auto piece : pieces) write({reinterpret_cast<const char*>(piece.data()), piece.size()});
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

std::map<std::string, std::string> read_safetensors(const std::filesystem::path& path,
                                                    const std::function<void(const std::string&, SavedTensor)>& take) {
  const SafetensorsArchive archive = open_safetensors(read_file(path), path.string());
  double memory = 0;
  for (const auto& [name, read] : archive.arrays) {
    const Array array = read();
    require_memory(memory += static_cast<double>(array.size()) * sizeof(double), path.string());
    SavedTensor saved{{array.shape, {}}, nearest_saved(array.storage)};
    visit_numbers(array, [&](const auto* numbers) { saved.tensor.values.assign(numbers, numbers + array.size()); });
    take(name, std::move(saved));
  }
  return archive.metadata;
}

Safetensors read_safetensors(const std::filesystem::path& path) {
  Safetensors contents;
  contents.metadata = read_safetensors(
      path, [&](const std::string& name, SavedTensor saved) { contents.tensors[name] = std::move(saved); });
  return contents;
}

std::string encode_safetensors(const Safetensors& contents) {
  std::map<std::string, TensorView> views;
  std::vector<std::vector<float>> floats;
  std::vector<std::vector<int64_t>> ints;
  for (const auto& [name, saved] : contents.tensors) {
    const std::vector<double>& values = saved.tensor.values;
    TensorView& view = views[name] = {saved.tensor.shape, values};
    if (saved.storage == Storage::F32) view.values = floats.emplace_back(values.begin(), values.end());
    if (nearest_saved(saved.storage) == Storage::I64) view.values = ints.emplace_back(values.begin(), values.end());
  }
  std::string bytes;
  encode(views, contents.metadata, [&](std::string_view piece) { bytes += piece; });
  return bytes;
}

void write_safetensors(const std::filesystem::path& path, const std::map<std::string, TensorView>& tensors,
                       const std::map<std::string, std::string>& metadata) {
  OutputFile file(path);
  encode(tensors, metadata, [&](std::string_view piece) { file.write(piece); });
  file.commit();
}

}  // namespace nnc::data
