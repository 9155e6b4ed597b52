// The safetensors format: named tensors and string metadata.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <variant>

#include "ir/type.h"

namespace nnc::data {

struct SavedTensor {
  Tensor tensor;
  Storage storage = Storage::F32;  // F32, F64 or I64; a file's other types are read as the nearest of these

  bool operator==(const SavedTensor&) const = default;
};

struct Safetensors {
  std::map<std::string, SavedTensor> tensors;
  std::map<std::string, std::string> metadata;

  bool operator==(const Safetensors&) const = default;
};

/// Throws `Error` if the file is missing, truncated or of another format.
Safetensors read_safetensors(const std::filesystem::path& path);

/// The same a tensor at a time, so that the caller need not hold them all as doubles. Returns the metadata.
std::map<std::string, std::string> read_safetensors(const std::filesystem::path& path,
                                                    const std::function<void(const std::string&, SavedTensor)>& take);

/// The bytes of the file, for `write_file`. Equal contents give equal bytes.
std::string encode_safetensors(const Safetensors& contents);

/// What the header says of a tensor.
struct TensorHeading {
  Shape shape;
  Storage storage = Storage::F32;  // F32, F64 or I64
};

using TensorValues = std::variant<std::span<const double>, std::span<const int64_t>, std::span<const float>>;

/// Gives a tensor's values, of its heading's type and size. They need last only until the next call.
using FetchValues = std::function<TensorValues(const std::string& name)>;

/// Writes the file atomically, a tensor at a time, so that the tensors need never be in memory together.
/// It is open to nobody that `original` is closed to.
void write_safetensors(const std::filesystem::path& path, const std::map<std::string, TensorHeading>& tensors,
                       const std::map<std::string, std::string>& metadata, const FetchValues& fetch,
                       const std::filesystem::path& original = {});

}  // namespace nnc::data
