#include "support.h"

#include <cmath>
#include <fstream>
#include <sstream>

#include "compiler/frontend/frontend.h"

namespace nnc::testing {
namespace {

int64_t run_length(const Shape& shape, int axis) { return element_count({shape.begin() + axis, shape.end()}); }

std::vector<Tensor> examples_of(const Tensor& whole, int axis) {
  Shape shape = whole.shape;
  shape.erase(shape.begin() + axis);
  std::vector<Tensor> examples(whole.shape[axis], {shape});
  const int64_t run = run_length(shape, axis);
  for (size_t i = 0; i < whole.values.size(); ++i)
    examples[i / run % examples.size()].values.push_back(whole.values[i]);
  return examples;
}

}  // namespace

std::string read_bytes(const std::filesystem::path& path) {
  return (std::ostringstream() << std::ifstream(path, std::ios::binary).rdbuf()).str();
}

Model compile_text(const std::string& text, const std::map<std::string, std::string>& settings) {
  return frontend::elaborate(std::make_shared<const Source>(Source{"test.nn", text}), settings,
                             frontend::Mode::Inference);
}

Tensor stacked(const std::vector<Tensor>& examples, int axis) {
  Tensor whole{examples[0].shape};
  const int64_t run = run_length(whole.shape, axis);
  for (int64_t start = 0; start < std::ssize(examples[0].values); start += run) {
    for (const Tensor& example : examples) {
      whole.values.insert(whole.values.end(), example.values.begin() + start, example.values.begin() + start + run);
    }
  }
  whole.shape.insert(whole.shape.begin() + axis, std::ssize(examples));
  return whole;
}

std::vector<Tensor> run_imported(const onnx::Imported& imported, const std::vector<Tensor>& inputs,
                                 const std::map<std::string, std::string>& settings) {
  Batch batch;
  size_t examples = 1;
  for (const auto& [name, weight] : imported.weights) batch[name] = {{weight.shape, *weight.values}};
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto& [name, axis] = imported.inputs.at(i);
    batch[name] = axis < 0 ? std::vector{inputs[i]} : examples_of(inputs[i], axis);
    examples = std::max(examples, batch[name].size());
  }
  Model model = compile_text(imported.text, settings);
  model.graph.outputs.clear();
  for (const NamedValue& output : model.outputs) model.graph.outputs.push_back({output.name, output.value});
  Batch results = evaluate(model.graph, batch, examples);

  std::vector<Tensor> outputs;
  for (const auto& [name, axis] : imported.outputs) {
    std::vector<Tensor>& result = results.at(name);
    result.resize(examples, Tensor(result[0]));
    outputs.push_back(axis < 0 ? result[0] : stacked(result, axis));
  }
  return outputs;
}

std::string mismatch(const Tensor& actual, const Tensor& expected, double tolerance) {
  if (actual.shape != expected.shape) return to_string(actual.shape) + " is not " + to_string(expected.shape);
  for (size_t i = 0; i < actual.values.size(); ++i) {
    const double a = actual.values[i];
    const double b = expected.values[i];
    const bool close = std::isfinite(b) && std::abs(a - b) <= tolerance * (1 + std::abs(b));
    if (!close && a != b && !(std::isnan(a) && std::isnan(b))) return fmt::format("element {} is {}, not {}", i, a, b);
  }
  return "";
}

Tensor noise(const Shape& shape, uint32_t seed) {
  Tensor tensor{shape};
  for (uint32_t i = 0; i < element_count(shape); ++i) tensor.values.push_back((op::hash(seed, i) % 2048) / 1024.0 - 1);
  return tensor;
}

}  // namespace nnc::testing
