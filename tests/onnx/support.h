// Runs ONNX models by way of import, the front end and the evaluator.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "compiler/onnx/import.h"
#include "ir/graph/evaluate.h"
#include "ir/model.h"

namespace nnc::testing {

std::string read_bytes(const std::filesystem::path& path);

Model compile_text(const std::string& text, const std::map<std::string, std::string>& settings = {});

/// The outputs for these inputs. All are laid out as in ONNX, with their batch axes.
std::vector<Tensor> run_imported(const onnx::Imported& imported, const std::vector<Tensor>& inputs,
                                 const std::map<std::string, std::string>& settings = {});

/// Examples as one tensor, along a new `axis`.
Tensor stacked(const std::vector<Tensor>& examples, int axis = 0);

/// Empty if they are close, else what differs.
std::string mismatch(const Tensor& actual, const Tensor& expected, double tolerance = 1e-5);

/// Numbers from -1 to 1 that float32 holds exactly.
Tensor noise(const Shape& shape, uint32_t seed);

}  // namespace nnc::testing
