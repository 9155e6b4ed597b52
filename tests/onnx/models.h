// Builds small ONNX models.
#pragma once

#include "support.h"

namespace nnc::testing {

namespace proto = onnx::proto;

inline const proto::Dimension batch{-1, "batch"};

proto::Port input(const std::string& name, std::vector<proto::Dimension> shape,
                  proto::Element element = proto::Element::Float);

/// Filled with noise.
proto::Array weight(const std::string& name, const Shape& shape);

proto::Array list(const std::string& name, const std::vector<double>& values);
proto::Array floats(const std::string& name, const std::vector<double>& values);
proto::Array shaped(proto::Array array, Shape shape);

/// By way of the file's bytes. The last node gives the outputs.
proto::Model model_of(std::vector<proto::Port> inputs, std::vector<proto::Array> weights,
                      std::vector<proto::Node> nodes, int64_t opset = 17);

/// A graph without inputs, as a branch has.
proto::Attribute branch_of(proto::Node node);

/// Why it cannot be imported.
std::string refusal(const proto::Model& model, const onnx::ImportOptions& options = {});

/// The output for one example of the input `x`, which has `shape` after the batch.
std::vector<double> result_of(const Shape& shape, const std::vector<double>& x, std::vector<proto::Array> weights,
                              std::vector<proto::Node> nodes, int64_t opset = 17);

/// The names of the tensors that training would change.
std::vector<std::string> parameters_of(const onnx::Imported& imported);

/// The bytes of a model whose one tensor, of a single float, is stored at `location`. That is also its output.
std::string stored_apart(const std::string& location, const std::string& key = "offset",
                         const std::string& value = "0");

}  // namespace nnc::testing
