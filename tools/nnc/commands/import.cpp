// `nnc import`: an ONNX model as a model file and its weights.
#include "compiler/onnx/import.h"

#include <charconv>

#include "tools/data/files/bytes.h"
#include "tools/data/files/output_file.h"
#include "tools/data/schema.h"
#include "tools/nnc/open.h"
#include "tools/nnc/terminal.h"
#include "tools/train/files/saved.h"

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

/// Adds to `inputs` the files that hold the model's weights.
onnx::Imported read_model(const fs::path& path, const onnx::ImportOptions& options, std::vector<fs::path>& inputs) {
  const data::Bytes bytes = data::read_file(path);
  try {
    const onnx::proto::Model model = onnx::proto::decode_model(bytes.view, path);
    inputs.insert(inputs.end(), model.files.begin(), model.files.end());
    return onnx::import_model(model, options);
  } catch (const Error& error) {
    fail("cannot import {}: {}", path.string(), error.what());
  }
}

/// What the ONNX model says about its data, which the weights file keeps as it keeps what training learns.
std::string schema_of(const onnx::Imported& imported) {
  data::Schema schema;
  if (!imported.labels.empty())
    schema.fields[imported.target] = {
        .is_target = true, .classes = std::ssize(imported.labels), .labels = imported.labels};
  for (const auto& [input, limit] : imported.limits) schema.fields[input].largest = limit;
  return schema.fields.empty() ? "" : data::encode_schema(schema);
}

void note_fixed(const Arguments& arguments, const onnx::Imported& imported) {
  if (imported.fixed.empty()) return;
  std::vector<std::string> names;
  for (const std::string& name : imported.fixed) names.push_back(onnx::printable(name));
  note(arguments, fmt::format("training will leave alone what looks like a mask, a statistic or a lone number: {}",
                              listed(names, names.size())));
  note(arguments,
       fmt::format("to train one, make it a `param` in {}, where it is a `state` or is written out as numbers",
                   arguments.output));
}

}  // namespace

Status run_import(const Arguments& arguments) {
  const onnx::ImportOptions options = options_from(arguments);
  if (!arguments.output.ends_with(".nn")) throw UsageError("-o must name the model file to write, such as model.nn");
  const fs::path weights_path = fs::path(arguments.output).replace_extension(".safetensors");
  std::vector<fs::path> inputs{arguments.model};
  onnx::Imported imported = read_model(arguments.model, options, inputs);
  for (const fs::path& path : {fs::path(arguments.output), weights_path}) {
    data::check_writable(path, inputs);
    if (fs::exists(path)) data::check_writable(data::previous_of(path), inputs);
  }

  const Precision precision = imported.has_doubles ? Precision::F64 : Precision::F32;
  train::Weights weights;
  int64_t count = 0;
  for (auto& [name, weight] : imported.weights) {
    count += std::ssize(*weight.values);
    (weights[name] = train::filled({DType::Float, weight.shape}, precision)).assign(*weight.values);
    weight.values.reset();  // so that the weights are never all held twice
  }
  // What is there may be the hand-written model that was exported, and the result of its long training.
  data::keep_as(weights_path, data::previous_of(weights_path));
  train::write_weights(weights_path, {.schema = schema_of(imported), .options = {.precision = precision}}, weights, {});
  data::write_file(arguments.output, imported.text, data::Previous::Keep);
  note(arguments,
       fmt::format("wrote {} and {}, with {}", arguments.output, weights_path.string(), counted(count, "weight")));
  note_fixed(arguments, imported);
  return Status::Success;
}

}  // namespace nnc::cli
