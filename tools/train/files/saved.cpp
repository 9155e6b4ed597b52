#include "tools/train/files/saved.h"

#include <array>
#include <set>
#include <utility>

#include "ir/graph/text.h"
#include "tools/data/array/formats.h"
#include "tools/data/array/safetensors.h"
#include "tools/data/files/bytes.h"
#include "tools/data/text/unicode.h"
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
           const std::map<std::string, std::string>& metadata, const std::filesystem::path& original = {}) {
  std::map<std::string, data::TensorHeading> headings;
  for (const auto& [name, array] : arrays) headings[name] = {array.shape, array.storage};
  Array current;
  const auto fetch = [&](const std::string& name) {
    current = {};
    current = arrays.at(name).fetch();
    return std::visit([](const auto& values) { return data::TensorValues(std::span(values)); }, current.values);
  };
  data::write_safetensors(path, headings, metadata, fetch, original);
}

/// Calls `parse` with the JSON under `key`, if there is any, and returns all the metadata.
template <class Parse>
std::map<std::string, std::string> read(const std::filesystem::path& path, const std::string& key, Weights& arrays,
                                        Parse parse) {
  auto metadata = data::read_safetensors(path, [&](const std::string& name, const data::SavedTensor& saved) {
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
  return metadata;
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

std::string encode(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

/// A path need not be UTF-8, as JSON's text must. Such a one is a list of its bytes.
Json describe_paths(const std::vector<std::string>& paths) {
  Json json = Json::array();
  for (const std::string& path : paths)
    json.push_back(data::is_utf8(path) ? Json(path) : Json(std::vector<uint8_t>(path.begin(), path.end())));
  return json;
}

std::vector<std::string> parse_paths(const Json& json) {
  std::vector<std::string> paths;
  for (const Json& path : json) {
    std::string& text = paths.emplace_back(path.is_string() ? path.get<std::string>() : "");
    if (!path.is_string())
      for (const uint8_t byte : path.get<std::vector<uint8_t>>()) text += static_cast<char>(byte);
  }
  return paths;
}

/// Puts each tied tensor under those of its names that the model has, if any.
void untie(WeightsFile& file, const Model& model) {
  std::set<std::string> wanted;
  for (const Variable& variable : model.variables) wanted.insert(variable.name);
  std::erase_if(file.tied, [&](const auto& tie) { return !wanted.contains(tie.first); });
  for (const auto& [name, stored] : file.tied) file.tensors[name] = file.tensors.at(stored);
  for (const auto& [name, stored] : std::exchange(file.tied, {}))
    if (!wanted.contains(stored)) file.tensors.erase(stored);
}

Json read_metadata(const std::filesystem::path& path, const std::string& key) {
  return Json::parse(data::open_safetensors(data::read_file(path), path.string()).metadata[key]);
}

}  // namespace

WeightsFile read_weights(const std::filesystem::path& path) {
  WeightsFile file{path};
  const auto metadata = read(path, weights_key, file.tensors, [&](const Json& json) {
    file.metadata = parse_metadata(json);
    file.metadata.counters = {.step = json.at("step"), .steps = json.at("steps"), .epoch = json.at("epoch")};
    for (const auto& [name, values] : json.at("statistics").items()) {
      file.statistics[name] = {{static_cast<int64_t>(values.size())}, values.get<Vector>()};
    }
  });
  for (const auto& [name, stored] : metadata)
    if (!file.tensors.contains(name) && file.tensors.contains(stored)) file.tied[name] = stored;
  return file;
}

Weights take_variables(WeightsFile& file, const Problem& problem) {
  untie(file, problem.model);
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

RunFiles files_of_run(const std::filesystem::path& output) {
  const std::string weights = data::followed(output);
  RunFiles files{weights, weights + ".resume", data::previous_of(weights), weights + ".stage", weights + ".abandoned"};
  // Up to 0.2.0, a checkpoint lay beside the link.
  std::error_code ignored;
  const std::filesystem::path beside_link = output.string() + ".resume";
  if (!exists(files.checkpoint, ignored) && exists(beside_link, ignored)) files.checkpoint = beside_link;
  return files;
}

Checkpoint read_checkpoint(const std::filesystem::path& path) {
  Checkpoint checkpoint;
  Setup& setup = checkpoint.setup;
  State& state = checkpoint.state;
  Weights arrays;
  read(path, checkpoint_key, arrays, [&](const Json& json) {
    const auto count = [&](const char* key) {
      return json.contains(key) ? std::optional(json.at(key).get<int64_t>()) : std::nullopt;
    };
    checkpoint.metadata = parse_metadata(json);
    setup.plan = {json.at("stage"), count("epochs"), count("steps"),
                  count("batch"),   json.at("seed"), json.at("shuffle")};
    setup.data = parse_paths(json.at("data"));
    setup.valid = parse_paths(json.at("valid"));
    json.at("model_fingerprint").get_to(setup.model_fingerprint);
    setup.source_fingerprint = json.value("source_fingerprint", "");
    json.at("data_fingerprint").get_to(setup.data_fingerprint);
    state.position = {json.at("stages_done"),         json.at("step"),     json.at("ended_early"),
                      parse_numbers(json.at("sums")), json.at("examples"), json.at("best")};
    json.at("history").get_to(state.history.epochs);
    checkpoint.saved = {json.value("finished", false), json.value("at_output", ""), json.value("stage_result", "")};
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

void write_checkpoint(const RunFiles& files, const Problem& problem, const Setup& setup, const Saved& saved,
                      const State& state, const LazyWeights& optimizer) {
  const Plan& plan = setup.plan;
  const Position& position = state.position;
  Json json = describe(problem);
  json.update({{"stage", plan.stage}, {"seed", plan.seed}, {"shuffle", plan.shuffle}});
  if (plan.epochs) json["epochs"] = *plan.epochs;
  if (plan.steps) json["steps"] = *plan.steps;
  if (plan.batch) json["batch"] = *plan.batch;
  json["data"] = describe_paths(setup.data);
  json["valid"] = describe_paths(setup.valid);
  json["model_fingerprint"] = setup.model_fingerprint;
  json["source_fingerprint"] = setup.source_fingerprint;
  json["data_fingerprint"] = setup.data_fingerprint;
  json.update({{"stages_done", position.schedule}, {"step", position.step}, {"ended_early", position.ended_early}});
  json.update({{"sums", position.sums}, {"examples", position.examples}, {"best", position.best}});
  json["history"] = state.history.epochs;
  json.update({{"finished", saved.is_finished}, {"at_output", saved.at_output}, {"stage_result", saved.stage_result}});

  LazyWeights arrays;
  for (const auto& [prefix, part] :
       {std::pair{weights_part, lazy(state.weights)}, {optimizer_part, optimizer}, {best_part, lazy(state.best)}}) {
    for (const auto& [name, array] : part) arrays[prefix + name] = array;
  }
  write(files.checkpoint, arrays, {{checkpoint_key, encode(json)}}, files.weights);
}

bool has_finished(const RunFiles& files) try {
  const Json checkpoint = read_metadata(files.checkpoint, checkpoint_key);
  if (checkpoint.contains("finished")) return checkpoint.at("finished");
  // Up to 0.2.0 it did not say, but of all stages only the last was saved at its end.
  const Json& step = checkpoint.at("step");
  return checkpoint.at("ended_early") == true || step == 0 ||
         step == read_metadata(files.weights, weights_key).at("steps");
} catch (const Error&) {
  return false;
} catch (const Json::exception&) {
  return false;
}

std::string digest(const Weights& weights) {
  std::string text;
  for (const auto& [name, array] : weights) {
    const auto bytes = std::visit([](const auto& values) { return std::as_bytes(std::span(values)); }, array.values);
    text += fmt::format("{} {}\n", name, data::checksum(bytes));
  }
  return digest(text);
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
