#include "tools/train/saved.h"

#include <array>
#include <utility>

#include "ir/graph/text.h"
#include "tools/data/array/safetensors.h"
#include "tools/train/epoch_json.h"

namespace nnc::train {
namespace {

using Json = nlohmann::json;
using Arrays = std::map<std::string, const Array*>;

constexpr int format_version = 1;
constexpr std::array precision_names{"f32", "f64", "bf16"};

// The metadata's keys. Their values are JSON.
const std::string weights_key = "nnc";
const std::string checkpoint_key = "nnc.checkpoint";

void write(const std::filesystem::path& path, const Arrays& arrays,
           const std::map<std::string, std::string>& metadata) {
  std::map<std::string, data::TensorView> views;
  for (const auto& [name, array] : arrays) {
    data::TensorView& view = views[name] = {array->shape};
    std::visit([&](const auto& values) { view.values = std::span(values); }, array->values);
  }
  data::write_safetensors(path, views, metadata);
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

/// The checkpoint's tensors are named `part/name`.
template <class State>
auto parts_of(State& state) {
  using Part = std::pair<std::string, decltype(&state.weights)>;
  return std::array{Part{"weights/", &state.weights}, Part{"optimizer/", &state.optimizer}, Part{"best/", &state.best}};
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
  Arrays arrays;
  for (const Variable& variable : problem.model.variables) {
    if (variable.kind != Variable::Kind::Statistic) {
      arrays[variable.name] = &weights.at(variable.name);
    } else if (weights.contains(variable.name)) {
      statistics[variable.name] = weights.at(variable.name).doubles();
    }
  }
  write(path, arrays, {{weights_key, encode(json)}});
}

void write_arrays(const std::filesystem::path& path, const Weights& arrays) {
  Arrays all;
  for (const auto& [name, array] : arrays) all[name] = &array;
  write(path, all, {});
}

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
    json.at("data_fingerprint").get_to(setup.data_fingerprint);
    state.position = {json.at("stages_done"),         json.at("step"),     json.at("ended_early"),
                      parse_numbers(json.at("sums")), json.at("examples"), json.at("best")};
    json.at("history").get_to(state.history.epochs);
  });
  if (setup.model_fingerprint.empty()) fail("{} is not a checkpoint", path.string());
  for (auto& [name, array] : arrays) {
    for (const auto& [prefix, part] : parts_of(state)) {
      if (name.starts_with(prefix)) (*part)[name.substr(prefix.size())] = std::exchange(array, {});
    }
  }
  return checkpoint;
}

void write_checkpoint(const std::filesystem::path& path, const Problem& problem, const Setup& setup,
                      const State& state) {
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
  json["data_fingerprint"] = setup.data_fingerprint;
  json.update({{"stages_done", position.schedule}, {"step", position.step}, {"ended_early", position.ended_early}});
  json.update({{"sums", position.sums}, {"examples", position.examples}, {"best", position.best}});
  json["history"] = state.history.epochs;

  Arrays arrays;
  for (const auto& [prefix, part] : parts_of(state)) {
    for (const auto& [name, array] : *part) arrays[prefix + name] = &array;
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
  text += to_text(graph);

  uint64_t hash = 0xcbf29ce484222325U;  // FNV-1a, since the standard library's hash differs between platforms
  for (const unsigned char byte : text) hash = (hash ^ byte) * 0x100000001b3U;
  return fmt::format("{:016x}", hash);
}

}  // namespace nnc::train
