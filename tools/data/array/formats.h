// The file formats that hold arrays. Each reader throws `Error`, which names the file, at any fault.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "tools/data/array/array.h"
#include "tools/data/files/output_file.h"

namespace nnc::data {

/// Named arrays, each read only when it is called for, so that the others may be of any kind.
using Archive = std::map<std::string, std::function<Array()>>;

bool is_idx(std::string_view bytes);
Array read_idx(const Bytes& bytes, const std::string& name);

bool is_npy(std::string_view bytes);
Array read_npy(const Bytes& bytes, const std::string& name);

/// What comes before the numbers in a .npy file. `type` is NumPy's, such as `<f4`.
std::string npy_header(std::string_view type, const Shape& shape);

bool is_zip(std::string_view bytes);
Archive read_npz(const Bytes& bytes, const std::string& name);

/// A zip file of .npy files, which are given by their arrays' names.
void write_npz(OutputFile& file, const std::map<std::string, std::string>& members);

struct SafetensorsArchive {
  Archive arrays;
  std::map<std::string, std::string> metadata;
};

bool is_safetensors(std::string_view bytes);
SafetensorsArchive open_safetensors(const Bytes& bytes, const std::string& name);

}  // namespace nnc::data
