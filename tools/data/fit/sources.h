// What the arguments of `--data` and `--valid` name, and which reader each file needs.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tools/data/fit/loading.h"

namespace nnc::data {

struct DataFile {
  std::string field;  // empty unless it was given as NAME=FILE
  std::filesystem::path path;
  Bytes bytes;
};

struct DataSource {
  std::string name;
  std::vector<DataFile> files;
};

DataSource read_source(const std::vector<std::string>& arguments, const Loading& loading);

enum class Part : bool { Train, Test };

/// The images and labels of one part of a folder of MNIST-style IDX files, if it has that part.
std::optional<DataSource> read_folder(const std::filesystem::path& folder, Part part, const Loading& loading);

Examples examples_of(Loading& loading, const DataSource& source);

}  // namespace nnc::data
