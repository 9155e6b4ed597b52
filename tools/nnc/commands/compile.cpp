// `nnc compile`: a model and its weights as object code, with a C header beside it.
#include <algorithm>
#include <map>
#include <set>

#include "compiler/standalone/c_header.h"
#include "compiler/standalone/missing.h"
#include "compiler/standalone/standalone.h"
#include "ir/caller.h"
#include "ir/graph/dependence.h"
#include "tools/data/files/bytes.h"
#include "tools/data/files/output_file.h"
#include "tools/data/model/missing.h"
#include "tools/data/schema.h"
#include "tools/nnc/json.h"
#include "tools/nnc/open.h"
#include "tools/nnc/terminal.h"
#include "tools/train/problem/initialise.h"
#include "tools/train/problem/program.h"

namespace nnc::cli {
namespace {

// More examples at once would only make the caller's struct larger.
constexpr int64_t most_predicted = 64;

Container container_for(const std::filesystem::path& path) {
  const std::map<std::string, Container> containers{
      {".o", Container::Object}, {".a", Container::Archive}, {".so", Container::SharedLibrary}};
  const auto found = containers.find(path.extension().string());
  if (found == containers.end()) throw UsageError("-o names the file to write: NAME.o, NAME.a or NAME.so");
  return found->second;
}

/// What each class is called, or else each column, with a category's values as `column=value`.
std::vector<std::string> labels_of(const data::FieldSchema& field) {
  if (!field.class_names().empty()) return field.class_names();
  std::vector<std::string> labels;
  for (const data::ColumnSchema& column : field.columns) {
    if (column.kind == data::ColumnSchema::Kind::Category) {
      for (const std::string& category : column.categories) labels.push_back(column.name + "=" + category);
    } else {
      labels.push_back(column.name);
    }
  }
  return labels;
}

/// A C program may well have a header with the name of one of its objects.
void require_own_header(const std::filesystem::path& header) {
  if (is_regular_file(header) && !is_generated_header(data::read_file(header).view))
    fail("{} is not a header that nnc wrote, and would be replaced; choose another name with -o", header.string());
}

std::map<std::string, Filling> fillings(const data::Schema& schema) {
  std::map<std::string, Filling> fields;
  for (const auto& [name, field] : schema.fields)
    if (std::vector<double> row = field.fills(); !row.empty())
      fields[name] = {std::move(row), field.windowed && !schema.from_0_2};
  return fields;
}

loop::Argument argument_for(const Field& field, const Model& model, const data::Schema& schema) {
  const auto known = schema.fields.find(field.name);
  return {.name = field.name,
          .type = model.graph[field.value].type,
          .classes = field.classes,
          .tensor = caller::field(field.name),
          .labels = known == schema.fields.end() ? std::vector<std::string>{} : labels_of(known->second),
          .is_target = field.is_target};
}

void add_arguments(StandaloneModel& standalone, const Model& model, const std::vector<NamedValue>& outputs,
                   const data::Schema& schema, const std::set<std::string>& tested_for_nan,
                   const Arguments& arguments) {
  const Marks used = upstream(model.graph, train::values_of(outputs));
  std::vector<loop::Argument> targets;
  for (const Field& field : model.fields) {
    loop::Argument argument = argument_for(field, model, schema);
    argument.may_be_nan = tested_for_nan.contains(field.name);
    (field.is_target ? targets : standalone.training_fields).push_back(argument);
    if (!field.is_target && (arguments.outputs.empty() || used[index_of(field.value)]))
      standalone.inputs.push_back(argument);
  }
  standalone.training_fields.insert(standalone.training_fields.end(), targets.begin(), targets.end());
  for (const NamedValue& output : outputs)
    standalone.outputs.push_back(
        {output.name, model.graph[output.value].type, output.classes, transforms::value_result(output.name)});
}

void add_training(StandaloneModel& standalone, const Arguments& arguments, const train::Problem& problem,
                  train::Weights& weights) {
  const Stage& stage = chosen_stage(arguments, problem.model);
  if (stage.lbfgs) fail(stage.span, "`lbfgs` has no training step to compile; choose another stage with --stage");
  standalone.training_batch = arguments.batch.value_or(stage.batch);
  const Graph& step = standalone.training_step.emplace(
      transforms::training_step(problem.model, transforms::with_batch(stage, standalone.training_batch)));
  const auto is_steps = [&](ValueId id) {
    return std::get<op::Input>(step[id].op) == op::Input{"steps", op::Role::Counter, {DType::Int}};
  };
  const std::optional<int64_t> steps = arguments.steps ? arguments.steps : stage.steps;
  if (!steps && std::ranges::any_of(step.inputs(), is_steps))
    fail(stage.span, "this stage uses `steps`, which no data settles here; say how many there will be with --steps");

  standalone.loss = transforms::loss_result;
  standalone.counters = {.seed = train::seed_counter(arguments.seed.value_or(0)),
                         .steps = static_cast<int32_t>(steps.value_or(1)),
                         .stage = static_cast<int32_t>(&stage - problem.model.stages.data())};
  weights.merge(train::initial_values(problem, stage.optimizer_state, weights, standalone.counters));
  train::require_variables(step, weights);
}

}  // namespace

Status run_compile(const Arguments& arguments) {
  const std::filesystem::path path = arguments.output;
  const Container container = container_for(path);
  const std::filesystem::path header = std::filesystem::path(path).replace_extension(".h");
  Opened opened =
      open(arguments, {.purpose = arguments.weights.empty() ? data::Purpose::Train : data::Purpose::Predict});
  const train::Problem& problem = opened.problem;
  for (const std::string& output : {path.string(), header.string()}) check_output(output, arguments, problem);
  require_own_header(header);
  if (arguments.weights.empty() && !arguments.trains)
    note(arguments, "With no --weights, the model has its initial weights.");
  train::complete(opened.weights, problem, arguments.seed.value_or(0));

  const Model model = problem.for_inference();
  const std::vector<NamedValue> outputs = chosen_outputs(arguments, model);
  const data::Schema schema = data::decode_schema(problem.schema);
  StandaloneModel standalone{
      .name = c_identifier(path.stem().string()),
      .prediction = with_missing_filled(transforms::prediction(model, outputs), fillings(schema)),
      .counters = opened.counters};
  train::require_variables(standalone.prediction, opened.weights);
  standalone.prediction_batch = std::min(
      {most_predicted, arguments.batch.value_or(most_predicted), train::inference_batch(standalone.prediction)});
  add_arguments(standalone, model, outputs, schema, data::fields_tested_for_nan(problem.model), arguments);
  for (const Variable& variable : model.variables) standalone.accessible.push_back(variable.name);
  standalone.value_of_variable = [&](const std::string& name) { return opened.weights.at(name).doubles(); };
  if (arguments.trains) add_training(standalone, arguments, problem, opened.weights);

  Options options = problem.options;
  options.triple = arguments.target;
  const StandaloneFiles files = compile_standalone(standalone, options, container);
  data::OutputFile code(path, arguments.weights);
  data::OutputFile declarations(header, arguments.weights);
  code.write(files.code);
  declarations.write(files.header);
  declarations.commit();
  code.commit();

  if (arguments.json) {
    print(Json()
              .text("code", path.string())
              .text("header", header.string())
              .text("cpu", files.cpu)
              .count("model_bytes", files.model_bytes)
              .line());
  } else {
    note(arguments, fmt::format("Wrote {} and {} for {}. A {}_model takes {} bytes.", path.string(), header.string(),
                                files.cpu, standalone.name, grouped(files.model_bytes)));
  }
  return Status::Success;
}

}  // namespace nnc::cli
