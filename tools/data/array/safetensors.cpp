#include "tools/data/array/safetensors.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <set>
#include <stdexcept>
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
  static const std::map<std::string, Element> elements = {{"BOOL", {Unsigned, 1}},
                                                          {"U8", {Unsigned, 1}},
                                                          {"U16", {Unsigned, 2}},
                                                          {"U32", {Unsigned, 4}},
                                                          {"U64", {Unsigned, 8}},
                                                          {"I8", {Signed, 1}},
                                                          {"I16", {Signed, 2}},
                                                          {"I32", {Signed, 4}},
                                                          {"I64", {Signed, 8}},
                                                          {"F16", {Float, 2}},
                                                          {"F32", {Float, 4}},
                                                          {"F64", {Float, 8}},
                                                          {"BF16", {BrainFloat, 2}},
                                                          {"F8_E4M3", {FloatE4M3, 1}},
                                                          {"F8_E5M2", {FloatE5M2, 1}},
                                                          {"F8_E4M3FNUZ", {FloatE4M3Fnuz, 1}},
                                                          {"F8_E5M2FNUZ", {FloatE5M2Fnuz, 1}},
                                                          {"F8_E8M0", {FloatE8M0, 1}}};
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

/// A JSON parser would keep the last of two tensors with one name.
void check_distinct_names(std::string_view header, const std::string& name) {
  std::set<std::string> seen;
  std::ignore = json::parse(header, [&](int depth, json::parse_event_t event, const json& key) {
    if (depth == 1 && event == json::parse_event_t::key && !seen.insert(key.get<std::string>()).second) {
      fail("{} is damaged: it has {} twice", name, shown(key.get<std::string>()));
    }
    return depth == 0;
  });
}

/// Every byte after the header belongs to exactly one tensor.
void check_extents(std::vector<Shape> extents, int64_t size, const std::string& name) {
  std::sort(extents.begin(), extents.end());
  extents.push_back({size, size});
  int64_t end = 0;
  for (const Shape& extent : extents) {
    if (extent[0] < end) fail("{} is damaged: its tensors overlap", name);
    if (extent[0] > end) fail("{} is damaged: it has {} in no tensor", name, counted(extent[0] - end, "byte"));
    end = extent[1];
  }
}

/// In the order of `TensorValues`' alternatives: the widest first, which keeps every tensor aligned.
constexpr std::array<std::pair<Storage, const char*>, 3> saved_types{
    {{Storage::F64, "F64"}, {Storage::I64, "I64"}, {Storage::F32, "F32"}}};

/// Gives `write` the file's bytes, piece by piece.
void encode(const std::map<std::string, TensorHeading>& tensors, const std::map<std::string, std::string>& metadata,
            const FetchValues& fetch, const std::function<void(std::string_view)>& write) {
  if (tensors.contains(metadata_key)) fail("a safetensors file cannot hold a tensor named `{}`", metadata_key);
  json header = json::object();
  if (!metadata.empty()) header[metadata_key] = metadata;
  std::vector<std::string> order;
  int64_t end = 0;
  for (const auto& [storage, type] : saved_types) {
    for (const auto& [name, heading] : tensors) {
      if (nearest_saved(heading.storage) != storage) continue;
      const int64_t begin = std::exchange(end, end + element_count(heading.shape) * byte_size(storage));
      header[name] = {{"dtype", type}, {"shape", heading.shape}, {"data_offsets", {begin, end}}};
      order.push_back(name);
    }
  }
  std::string text = header.dump(-1, ' ', false, json::error_handler_t::replace);
  text.append(-text.size() % prefix_size, ' ');
  const uint64_t size = text.size();
  if (size > largest_header) {
    fail("the names and metadata take {} bytes, but a safetensors file has room for {}", size, largest_header);
  }
  write({reinterpret_cast<const char*>(&size), prefix_size});
  write(text);

  for (const std::string& name : order) {
    const TensorHeading& heading = tensors.at(name);
    const TensorValues values = fetch(name);
    const auto bytes = std::visit([](auto numbers) { return std::as_bytes(numbers); }, values);
    const Storage storage = saved_types[values.index()].first;
    if (storage != nearest_saved(heading.storage) ||
        bytes.size() != element_count(heading.shape) * byte_size(storage)) {
      throw std::logic_error("the values of " + name + " do not match its heading");
    }
    write({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  }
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
  check_distinct_names(bytes.view.substr(prefix_size, size), name);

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
  check_extents(std::move(extents), std::ssize(numbers.view), name);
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
    array.bytes.release(0, array.bytes.view.size());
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
  std::map<std::string, TensorHeading> headings;
  for (const auto& [name, saved] : contents.tensors) headings[name] = {saved.tensor.shape, saved.storage};
  std::vector<float> floats;
  std::vector<int64_t> ints;
  const auto narrowed = [&](const std::string& name) -> TensorValues {
    const auto& [tensor, storage] = contents.tensors.at(name);
    if (storage == Storage::F64) return tensor.values;
    if (storage == Storage::F32) return floats = {tensor.values.begin(), tensor.values.end()};
    return ints = {tensor.values.begin(), tensor.values.end()};
  };
  std::string bytes;
  encode(headings, contents.metadata, narrowed, [&](std::string_view piece) { bytes += piece; });
  return bytes;
}

void write_safetensors(const std::filesystem::path& path, const std::map<std::string, TensorHeading>& tensors,
                       const std::map<std::string, std::string>& metadata, const FetchValues& fetch,
                       const std::filesystem::path& original) {
  OutputFile file(path, original);
  encode(tensors, metadata, fetch, [&](std::string_view piece) { file.write(piece); });
  file.commit();
}

}  // namespace nnc::data
