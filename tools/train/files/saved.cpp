#include "tools/train/files/saved.h"

#include <array>
#include <utility>

#include "ir/graph/text.h"
#include "tools/data/array/safetensors.h"
#include "tools/data/files/bytes.h"
#include "tools/train/files/epoch_json.h"

namespace nnc::train {
namespace {

using Json = nlohmann::json;

constexpr int format_version = 1;
constexpr std::array precision_names{"f32", "f64", "bf16"};

// The metadata's keys. Their values are JSON.
const std::string weights_key = "nnc";
const std::string checkpoint_key = "nnc.checkpoint";

void write(const std::filesystem::path& path, const LazyWeights& arrays,
           const std::map<std::string, std::string>& metadata) {
  std::map<std::string, data::TensorHeading> headings;
  for (const auto& [name, array] : arrays) headings[name] = {array.shape, array.storage};
  Array current;
  data::write_safetensors(path, headings, metadata, [&](const std::string& name) {
    current = {};
    current = arrays.at(name).fetch();
    return std::visit([](const auto& values) { return data::TensorValues(std::span(values)); }, current.values);
  });
}

/// Calls `parse` with the JSON under `key`, if there is any, and returns the tensors.
template <class Parse>
Weights read(const std::filesystem::path& path, const std::string& key, Parse parse) {
  Weights arrays;
  const auto metadata = data::read_safetensors(path, [&](const std::string& name, const data::SavedTensor& saved) {
    const Precision precision = saved.storage == Storage::F32 ? Precision::F32 : Precision::F64;
    (arrays[name] = filled({DType::Float, saved.tensor.shape}, precision)).assign(saved.tensor.values);
  });
  try {
    if (metadata.contains(key)) {
      const Json json = Json::parse(metadata.at(key));
      const int version = json.at("version");
      if (version != format_version) {
        fail("{} has format version {}, and this nnc reads version {}: use a later nnc", path.string(), version,
             format_version);
      }
      parse(json);
    } else if (metadata.contains(checkpoint_key)) {
      fail("{} is a checkpoint, which only --resume reads; the weights are in the file beside it", path.string());
    }
  } catch (const Json::exception&) {
    fail("{} is damaged: its metadata is not what nnc writes", path.string());
  }
  return arrays;
}

Json describe(const Problem& problem) {
  return {{"version", format_version},
          {"consts", problem.settings},
          {"schema", problem.schema},
          {"precision", precision_names.at(static_cast<size_t>(problem.options.precision))}};
}

Metadata parse_metadata(const Json& json) {
  Metadata metadata{json.at("consts").get<frontend::Settings>(), json.at("schema").get<std::string>()};
  for (size_t i = 0; i < precision_names.size(); ++i) {
    if (json.at("precision") == precision_names[i]) metadata.precision = static_cast<Precision>(i);
  }
  return metadata;
}

// What the names of a checkpoint's tensors start with.
const std::string weights_part = "weights/";
const std::string optimizer_part = "optimizer/";
const std::string best_part = "best/";

/// FNV-1a, since the standard library's hash differs between platforms.
std::string digest(std::string_view text) {
  uint64_t hash = 0xcbf29ce484222325U;
  for (const unsigned char byte : text) hash = (hash ^ byte) * 0x100000001b3U;
  return fmt::format("{:016x}", hash);
}

/// A path need not be UTF-8, as JSON must.
std::string encode(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

}  // namespace

WeightsFile read_weights(const std::filesystem::path& path) {
  WeightsFile file{path};
  file.tensors = read(path, weights_key, [&](const Json& json) {
    file.metadata = parse_metadata(json);
    file.metadata.counters = {.step = json.at("step"), .steps = json.at("steps"), .epoch = json.at("epoch")};
    for (const auto& [name, values] : json.at("statistics").items()) {
      file.statistics[name] = {{static_cast<int64_t>(values.size())}, values.get<Vector>()};
    }
  });
  return file;
}

Weights take_variables(WeightsFile& file, const Problem& problem) {
  Weights weights;
  for (const Variable& variable : problem.model.variables) {
    const bool is_statistic = variable.kind == Variable::Kind::Statistic;
    const auto entry = (is_statistic ? file.statistics : file.tensors).extract(variable.name);
    if (!entry) continue;
    const Node& node = problem.model.graph[variable.value];
    const Array& saved = entry.mapped();
    if (saved.shape != (is_statistic ? Shape{element_count(node.type.shape)} : node.type.shape)) {
      fail(node.origin.span, "`{}` is {} in the model, but {} in {}", variable.name, to_string(node.type.shape),
           to_string(saved.shape), file.path.string());
    }
    Array& array = weights[variable.name] = filled(node.type, problem.options.precision);
    std::visit([](auto& to, const auto& from) { to.assign(from.begin(), from.end()); }, array.values, saved.values);
  }
  return weights;
}

void write_weights(const std::filesystem::path& path, const Problem& problem, const Weights& weights,
                   const Counters& counters) {
  Json json = describe(problem);
  json.update({{"step", counters.step}, {"steps", counters.steps}, {"epoch", counters.epoch}});
  Json& statistics = json["statistics"] = Json::object();
  LazyWeights arrays = lazy(weights);
  for (const Statistic& statistic : problem.model.statistics)
    if (arrays.erase(statistic.variable) > 0) statistics[statistic.variable] = weights.at(statistic.variable).doubles();
  write(path, arrays, {{weights_key, encode(json)}});
}

void write_arrays(const std::filesystem::path& path, const Weights& arrays) { write(path, lazy(arrays), {}); }

std::filesystem::path checkpoint_path(const std::filesystem::path& weights) { return weights.string() + ".resume"; }

Checkpoint read_checkpoint(const std::filesystem::path& path) {
  Checkpoint checkpoint;
  Setup& setup = checkpoint.setup;
  State& state = checkpoint.state;
  Weights arrays = read(path, checkpoint_key, [&](const Json& json) {
    const auto count = [&](const char* key) {
      return json.contains(key) ? std::optional(json.at(key).get<int64_t>()) : std::nullopt;
    };
    checkpoint.metadata = parse_metadata(json);
    setup.plan = {json.at("stage"), count("epochs"), count("steps"),
                  count("batch"),   json.at("seed"), json.at("shuffle")};
    json.at("data").get_to(setup.data);
    json.at("valid").get_to(setup.valid);
    json.at("model_fingerprint").get_to(setup.model_fingerprint);
    setup.source_fingerprint = json.value("source_fingerprint", "");
    json.at("data_fingerprint").get_to(setup.data_fingerprint);
    state.position = {json.at("stages_done"),         json.at("step"),     json.at("ended_early"),
                      parse_numbers(json.at("sums")), json.at("examples"), json.at("best")};
    json.at("history").get_to(state.history.epochs);
  });
  if (setup.model_fingerprint.empty()) fail("{} is not a checkpoint", path.string());
  for (auto& [name, array] : arrays) {
    for (const auto& [prefix, part] :
         {std::pair{weights_part, &state.weights}, {optimizer_part, &state.optimizer}, {best_part, &state.best}}) {
      if (name.starts_with(prefix)) (*part)[name.substr(prefix.size())] = std::exchange(array, {});
    }
  }
  return checkpoint;
}

void write_checkpoint(const std::filesystem::path& path, const Problem& problem, const Setup& setup, const State& state,
                      const LazyWeights& optimizer) {
  const Plan& plan = setup.plan;
  const Position& position = state.position;
  Json json = describe(problem);
  json.update({{"stage", plan.stage}, {"seed", plan.seed}, {"shuffle", plan.shuffle}});
  if (plan.epochs) json["epochs"] = *plan.epochs;
  if (plan.steps) json["steps"] = *plan.steps;
  if (plan.batch) json["batch"] = *plan.batch;
  json["data"] = setup.data;
  json["valid"] = setup.valid;
  json["model_fingerprint"] = setup.model_fingerprint;
  json["source_fingerprint"] = setup.source_fingerprint;
  json["data_fingerprint"] = setup.data_fingerprint;
  json.update({{"stages_done", position.schedule}, {"step", position.step}, {"ended_early", position.ended_early}});
  json.update({{"sums", position.sums}, {"examples", position.examples}, {"best", position.best}});
  json["history"] = state.history.epochs;

  LazyWeights arrays;
  for (const auto& [prefix, part] :
       {std::pair{weights_part, lazy(state.weights)}, {optimizer_part, optimizer}, {best_part, lazy(state.best)}}) {
    for (const auto& [name, array] : part) arrays[prefix + name] = array;
  }
  write(path, arrays, {{checkpoint_key, encode(json)}});
}

std::string fingerprint(const Model& model) {
  Graph graph = model.graph;
  std::string text;
  const auto add = [&](ValueId value) { graph.outputs.push_back({std::to_string(graph.outputs.size()), value}); };
  for (const Variable& variable : model.variables) add(variable.initial);
  for (const Statistic& statistic : model.statistics) add(statistic.of);
  for (const Stage& stage : model.stages) {
    for (const ValueId value : values_of(stage)) add(value);
    for (const Trained& trained : stage.trained) add(trained.parameter);
    text += fmt::format("{} {} {} {} {}\n", stage.name, stage.lbfgs, stage.batch, stage.clip_norm.value_or(0),
                        stage.patience.value_or(0));
  }
  return digest(text + to_text(graph));
}

std::string source_fingerprint(const Problem& problem) {
  std::string text = encode(problem.settings) + problem.source->text;
  for (const std::filesystem::path& file : frontend::outline(problem.source).files)
    if (is_regular_file(file)) text += data::read_file(file).view;
  return digest(text);
}

}  // namespace nnc::train
