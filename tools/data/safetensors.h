// The safetensors format: named tensors and string metadata.
#pragma once

#include <filesystem>
#include <map>
#include <string>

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

/// The bytes of the file, for `write_file`. Equal contents give equal bytes.
std::string encode_safetensors(const Safetensors& contents);

}  // namespace nnc::data
