#include "tools/nnc/open.h"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "runtime/machine.h"
#include "tools/data/model/missing.h"
#include "tools/nnc/terminal.h"
#include "tools/train/problem/initialise.h"
#include "tools/train/problem/strays.h"

namespace nnc::cli {
namespace {

using frontend::Declaration;

std::vector<frontend::Size> sizes_of(const Declaration& field) {
  std::vector<frontend::Size> sizes = field.shape;
  if (field.classes) sizes.push_back(*field.classes);
  return sizes;
}

frontend::Settings settings_for(const Arguments& arguments, const std::shared_ptr<const Source>& source,
                                frontend::Settings saved) {
  frontend::Settings settings;
  for (const std::string& setting : arguments.settings) {
    const auto [name, value] = split_setting(setting);
    settings[name] = value;
  }
  // The weights may come from another model, with other consts.
  if (!saved.empty()) {
    const std::vector<std::string> declared = frontend::outline(source).consts;
    std::erase_if(
        saved, [&](const auto& setting) { return std::count(declared.begin(), declared.end(), setting.first) == 0; });
  }
  settings.merge(saved);
  return settings;
}

/// Says which fields the use does not read or can draw, and which may hold NaN.
void describe_needs(data::Request& request, const Model& model, const Use& use) {
  for (const Field& field : model.fields) request.optional.insert(field.name);
  for (const Field& field : train::fields_read(model, use.values(model))) {
    if (!field.draw) request.optional.erase(field.name);
  }
  request.tested_for_nan = data::fields_tested_for_nan(model);
}

/// The data settles the open sizes, but the model says what data it needs. So ask it with stand-ins.
void describe_needs(data::Request& request, const train::Problem& problem, frontend::Settings stand_ins,
                    const Use& use) {
  stand_ins.insert(problem.settings.begin(), problem.settings.end());
  try {
    describe_needs(request, frontend::elaborate(problem.source, stand_ins, use.mode), use);
  } catch (const Error&) {  // a real fault will come again with the real sizes
    request.optional.clear();
    for (const Declaration& field : request.fields) {
      if (field.has_draw) request.optional.insert(field.name);
    }
  }
}

std::string cache_key(const data::Request& request) {
  std::string key;
  for (const Declaration& field : request.fields) {
    key += fmt::format("{} {} {} {}", field.name, to_string(field.dtype), request.optional.contains(field.name),
                       request.tested_for_nan.contains(field.name));
    for (const frontend::Size& size : sizes_of(field)) key += fmt::format(" {}{}", size.value, size.open);
  }
  return key;
}

void load_data(train::Problem& problem, const Arguments& arguments, const Use& use, DataCache& cache) {
  data::Request request{.purpose = use.purpose,
                        .data = arguments.data,
                        .valid = arguments.valid,
                        .table = arguments.table,
                        .seed = arguments.seed.value_or(0),
                        .resumes = arguments.resume,
                        .precision = problem.options.precision,
                        .fields = frontend::declarations(problem.source, problem.settings),
                        .schema = problem.schema};
  frontend::Settings stand_ins;
  for (const Declaration& field : request.fields) {
    for (const frontend::Size& size : sizes_of(field)) {
      if (!size.open.empty()) stand_ins[size.open] = "16";
    }
  }
  const auto load = [&] {
    auto& dataset = cache[cache_key(request)];
    if (!dataset) {
      dataset = std::make_shared<const data::Dataset>(data::load(request));
      for (const std::string& line : dataset->report) note(arguments, line);
    }
    problem.data = dataset;
  };
  if (stand_ins.empty()) {
    problem.model = frontend::elaborate(problem.source, problem.settings, use.mode);
    describe_needs(request, problem.model, use);
    load();
  } else {
    describe_needs(request, problem, stand_ins, use);
    load();
    problem.settings.insert(problem.data->sizes.begin(), problem.data->sizes.end());
    problem.model = frontend::elaborate(problem.source, problem.settings, use.mode);
    // The stand-ins did not suit the model, so only now is it known to want missing values.
    if (auto tested = data::fields_tested_for_nan(problem.model); tested != request.tested_for_nan) {
      request.tested_for_nan = std::move(tested);
      load();
    }
  }
  problem.schema = problem.data->schema;
}

/// Says how the file and the model differ, which is an error where the rest cannot be initialised.
void compare_variables(const Arguments& arguments, const Use& use, const Opened& opened,
                       const train::WeightsFile& rest) {
  std::vector<std::string> missing;
  for (const Variable& variable : opened.problem.model.variables) {
    if (variable.kind != Variable::Kind::Statistic && !opened.weights.contains(variable.name)) {
      missing.push_back(variable.name);
    }
  }
  std::vector<std::string> unused;
  for (const auto& [name, array] : rest.tensors) unused.push_back(name);

  if (!missing.empty() && (use.purpose != data::Purpose::Train || opened.weights.empty())) {
    Error error(fmt::format("{} lacks {}", arguments.weights, listed(missing)));
    if (!unused.empty()) error.notes.push_back({{}, fmt::format("it has {}, which the model lacks", listed(unused))});
    throw error;
  }
  const std::vector<std::string> strays = train::strays(opened.problem.model, unused);
  if (!strays.empty() && use.purpose != data::Purpose::Train) {
    throw Error(
        fmt::format("{} was made for other layers: it has {}, which the model's would ignore", arguments.weights,
                    listed(strays)),
        {},
        {{{}, "declare the layers as they were saved, or drop these tensors with `nnc train --steps 0 --weights`"}});
  }
  if (!missing.empty())
    note(arguments, fmt::format("not in {}, so initialised: {}", arguments.weights, listed(missing, SIZE_MAX)));
  if (!unused.empty()) note(arguments, fmt::format("not in the model, so unused: {}", listed(unused)));
}

}  // namespace

Use scoring(const Arguments& arguments, data::Purpose purpose, frontend::Mode mode) {
  return {purpose, mode,
          [&](const Model& model) { return train::values_of(train::scores_of(chosen_stage(arguments, model))); }};
}

Use predicting(const Arguments& arguments) {
  return {data::Purpose::Predict, frontend::Mode::Inference,
          [&](const Model& model) { return train::values_of(chosen_outputs(arguments, model)); }};
}

Use training(const train::Plan& plan) {
  return {.values = [plan](const Model& model) {
    std::vector<ValueId> values;
    for (const size_t stage : train::planned_stages(model, plan)) {
      for (const ValueId value : train::values_of(model.stages[stage])) values.push_back(value);
    }
    return values;
  }};
}

train::Problem open_problem(const Arguments& arguments, const Use& use, const train::Metadata& saved,
                            DataCache* cache) {
  train::Problem problem{.source = frontend::read_source(arguments.model), .schema = saved.schema};
  problem.settings = settings_for(arguments, problem.source, saved.settings);
  const int cores = runtime::available_cores();
  problem.options = {
      .threads = std::min(arguments.threads.value_or(cores), cores),
      .precision = arguments.precision.value_or(saved.precision == Precision::F64 ? Precision::F64 : Precision::F32),
      .cpu = arguments.cpu};
  if (arguments.data.empty()) {
    if (!arguments.valid.empty()) throw UsageError("--valid needs --data");
    problem.model = frontend::elaborate(problem.source, problem.settings, use.mode);
  } else {
    DataCache unshared;
    load_data(problem, arguments, use, cache != nullptr ? *cache : unshared);
  }
  return problem;
}

Opened open(const Arguments& arguments, const Use& use, DataCache* cache) {
  const int32_t seed = train::seed_counter(arguments.seed.value_or(0));
  if (arguments.weights.empty()) {
    Opened opened{open_problem(arguments, use, {}, cache), {}, {.seed = seed}};
    if (use.purpose != data::Purpose::Train && !opened.problem.model.variables.empty()) {
      throw UsageError("--weights is required");
    }
    return opened;
  }
  train::WeightsFile file = train::read_weights(arguments.weights);
  Opened opened{open_problem(arguments, use, file.metadata, cache), {}, file.metadata.counters};
  opened.weights = train::take_variables(file, opened.problem);
  opened.counters.seed = seed;
  compare_variables(arguments, use, opened, file);
  return opened;
}

Opened open_to_train(const Arguments& arguments, DataCache* cache) {
  const train::Plan plan = plan_from(arguments);
  Opened opened = open(arguments, training(plan), cache);
  const Model& model = opened.problem.model;
  if (!plan.stage.empty() && train::find_stage(model, plan.stage) > 0 && arguments.weights.empty()) {
    fail("stage `{}` builds on the stages before it: give their result with --weights", plan.stage);
  }
  return opened;
}

Opened open_to_inspect(const Arguments& arguments) {
  return open(arguments, {.mode = arguments.outputs.empty() ? frontend::Mode::Training : frontend::Mode::Inference});
}

const Stage* inspected_stage(const Arguments& arguments, const Model& model) {
  const bool trains = !model.stages.empty() || !arguments.stage.empty() || arguments.level == "grad";
  return trains && arguments.outputs.empty() ? &chosen_stage(arguments, model) : nullptr;
}

Graph inspected_graph(const Arguments& arguments, const Model& model, const Stage* stage,
                      const transforms::Drawn& drawn) {
  if (stage == nullptr) return transforms::prediction(model, chosen_outputs(arguments, model), drawn);
  return stage->lbfgs ? transforms::gradients(model, *stage, drawn) : transforms::training_step(model, *stage, drawn);
}

data::Set examples_from(const Arguments& arguments, const train::Problem& problem, int64_t usual) {
  return problem.data ? problem.data->main : train::drawn_set(arguments.examples.value_or(usual));
}

const Stage& chosen_stage(const Arguments& arguments, const Model& model) {
  if (arguments.stage.empty() && !model.stages.empty()) return model.stages.back();
  return model.stages[train::find_stage(model, arguments.stage)];
}

std::vector<NamedValue> chosen_outputs(const Arguments& arguments, const Model& model) {
  if (model.outputs.empty()) fail("the model has no `output`");
  std::vector<std::string> names;
  for (const NamedValue& output : model.outputs) names.push_back(output.name);
  std::vector<NamedValue> chosen;
  for (const std::string& name : arguments.outputs) {
    const auto found = std::find(names.begin(), names.end(), name);
    if (found == names.end()) fail("the model has no output `{}`; it has {}", name, listed(names));
    if (std::count(arguments.outputs.begin(), arguments.outputs.end(), name) > 1) {
      throw UsageError(fmt::format("--outputs names `{}` twice", name));
    }
    chosen.push_back(model.outputs[found - names.begin()]);
  }
  return chosen.empty() ? model.outputs : chosen;
}

train::Plan plan_from(const Arguments& arguments, train::Plan base) {
  if (!arguments.stage.empty()) base.stage = arguments.stage;
  if (arguments.epochs || arguments.steps) {
    base.epochs = arguments.epochs;
    base.steps = arguments.steps;
  }
  if (arguments.batch) base.batch = arguments.batch;
  if (arguments.seed) base.seed = *arguments.seed;
  if (arguments.no_shuffle) base.shuffle = false;
  return base;
}

std::pair<std::string, std::string> split_setting(const std::string& setting) {
  const size_t sign = setting.find('=');
  if (sign == 0 || sign == std::string::npos || sign + 1 == setting.size()) {
    throw UsageError(fmt::format("--set takes NAME=VALUE, not `{}`", setting));
  }
  return {setting.substr(0, sign), setting.substr(sign + 1)};
}

void check_output(const std::string& path, const Arguments& arguments, const train::Problem& problem) {
  if (path.empty()) return;
  std::vector<std::filesystem::path> inputs = frontend::outline(problem.source).files;
  if (problem.data) inputs.insert(inputs.end(), problem.data->files.begin(), problem.data->files.end());
  if (!arguments.weights.empty()) inputs.emplace_back(arguments.weights);
  data::check_writable(path, inputs);

  // Only training on in place may replace the other files of the run that made the weights.
  std::error_code ignored;
  if (arguments.weights.empty() || std::filesystem::equivalent(arguments.weights, arguments.output, ignored)) return;
  const train::RunFiles run = train::files_of_run(arguments.weights);
  for (const std::filesystem::path& file : {run.checkpoint, run.previous, run.stage, run.abandoned}) {
    if (std::filesystem::equivalent(path, file, ignored))
      fail("writing {} would replace a file of the run that made {}; choose another name", path, arguments.weights);
  }
}

}  // namespace nnc::cli
