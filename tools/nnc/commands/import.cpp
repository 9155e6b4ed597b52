// `nnc import`: an ONNX model as a model file and its weights.
#include "compiler/onnx/import.h"

#include <charconv>

#include "tools/data/array/safetensors.h"
#include "tools/data/files/bytes.h"
#include "tools/data/files/output_file.h"
#include "tools/nnc/open.h"
#include "tools/nnc/terminal.h"

namespace nnc::cli {
namespace {

namespace fs = std::filesystem;

onnx::ImportOptions options_from(const Arguments& arguments) {
  onnx::ImportOptions options{.batched = !arguments.no_batch};
  for (const std::string& setting : arguments.settings) {
    const auto [name, digits] = split_setting(setting);
    int32_t size = 0;
    const char* end = digits.data() + digits.size();
    if (std::from_chars(digits.data(), end, size).ptr != end || size < 1) {
      throw UsageError(fmt::format("--set takes a positive size here, not `{}`", digits));
    }
    options.sizes[name] = size;
  }
  return options;
}

onnx::Imported read_model(const fs::path& path, const onnx::ImportOptions& options) {
  const data::Bytes bytes = data::read_file(path);
  try {
    return onnx::import_model(onnx::proto::decode_model(bytes.view, path.parent_path()), options);
  } catch (const Error& error) {
    fail("cannot import {}: {}", path.string(), error.what());
  }
}

}  // namespace

Status run_import(const Arguments& arguments) {
  const onnx::ImportOptions options = options_from(arguments);
  if (!arguments.output.ends_with(".nn")) throw UsageError("-o must name the model file to write, such as model.nn");
  const fs::path weights_path = fs::path(arguments.output).replace_extension(".safetensors");
  const std::vector<fs::path> inputs{arguments.model};
  data::check_writable(arguments.output, inputs);
  data::check_writable(weights_path, inputs);

  onnx::Imported imported = read_model(arguments.model, options);
  data::Safetensors weights;
  int64_t count = 0;
  for (auto& [name, weight] : imported.weights) {
    count += std::ssize(*weight.values);
    weights.tensors[name] = {{weight.shape, *weight.values}, imported.has_doubles ? Storage::F64 : Storage::F32};
    weight.values.reset();  // so that the weights are never all held twice
  }
  // What is there may be the hand-written model that was exported, and the result of its long training.
  data::write_file(weights_path, data::encode_safetensors(weights), data::Previous::Keep);
  data::write_file(arguments.output, imported.text, data::Previous::Keep);
  note(arguments,
       fmt::format("wrote {} and {}, with {}", arguments.output, weights_path.string(), counted(count, "weight")));
  return Status::Success;
}

}  // namespace nnc::cli
