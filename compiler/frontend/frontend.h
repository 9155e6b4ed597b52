// From a model file to the graph IR.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/model.h"

namespace nnc::frontend {

/// Consts by name, each with its value as people type it after `--set NAME=`.
using Settings = std::map<std::string, std::string>;

/// A size in a field's type: a number, or the name of a const that is still open.
struct Size {
  int64_t value = 0;
  std::string open;
};

/// A field as declared, before the data has settled the open sizes.
struct Declaration {
  std::string name;
  Span span;
  bool is_target = false;
  DType dtype = DType::Float;
  std::optional<Size> classes;
  std::vector<Size> shape;
  bool has_draw = false;
};

/// Reads a model file. Throws `Error` if it is unreadable or too large.
std::shared_ptr<const Source> read_source(const std::filesystem::path& path);

/// What a model file and its imports hold, known from parsing alone.
struct Outline {
  std::vector<std::string> consts;
  std::vector<std::filesystem::path> files;
};

Outline outline(const std::shared_ptr<const Source>& source);

/// The inputs and targets. Sizes may still be open.
std::vector<Declaration> declarations(const std::shared_ptr<const Source>& source, const Settings& settings);

/// What `training` is in the model's text. The variables are the same in both modes.
enum class Mode : uint8_t { Training, Inference };

/// Throws `Error` at the first fault, an unknown setting or a size left open included.
Model elaborate(const std::shared_ptr<const Source>& source, const Settings& settings, Mode mode);

}  // namespace nnc::frontend
