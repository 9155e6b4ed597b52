// From an ONNX model to a model file and its weights.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "compiler/onnx/proto.h"

namespace nnc::onnx {

struct ImportOptions {
  bool batched = true;                   // else whole tensors are one example
  std::map<std::string, int64_t> sizes;  // for dynamic axes, by their names
};

/// What became of one of the ONNX model's inputs or outputs.
struct Renamed {
  std::string name;
  int batch_axis = -1;  // the one that was dropped, if any
};

struct Imported {
  std::string text;
  Weights weights;
  std::vector<Renamed> inputs;
  std::vector<Renamed> outputs;
  bool has_doubles = false;

  /// The float initializers that were not taken for weights, by their names in the ONNX model.
  std::vector<std::string> fixed;

  /// If the file lists its classes: what each is called, and the name of the target that takes them.
  std::vector<std::string> labels;
  std::string target;

  /// By input: the largest size of a value for which the model's 64-bit integers fit in 32. Data must keep to it.
  std::map<std::string, double> limits;
};

/// The text is known to compile. Throws `Error` that names whatever has no exact translation.
Imported import_model(const proto::Model& model, const ImportOptions& options = {});

}  // namespace nnc::onnx
