// `nnc check`: finds a model's faults, and shows its layers and what they cost.
#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "compiler/pipeline.h"
#include "ir/graph/dependence.h"
#include "tools/nnc/json.h"
#include "tools/nnc/open.h"
#include "tools/nnc/terminal.h"
#include "tools/train/methods/method.h"

namespace nnc::cli {
namespace {

/// A layer, or a parameter outside any.
struct Row {
  std::string name;
  std::string description;
  std::string shape;
  int64_t parameters = 0;
  double flops = 0;
  size_t depth = 0;  // how many layers it lies within
};

/// Calls `visit` with the row of `name` and those of the layers around it.
template <class Visit>
bool visit_rows(std::map<std::string, Row>& rows, std::string name, Visit visit) {
  bool found = false;
  while (!name.empty()) {
    if (const auto row = rows.find(name); row != rows.end()) {
      visit(row->second);
      found = true;
    }
    const size_t dot = name.rfind('.');
    name.resize(dot == std::string::npos ? 0 : dot);
  }
  return found;
}

std::vector<Row> layer_rows(const Model& model, const Marks& used) {
  std::map<std::string, Row> by_name;
  for (const Layer& layer : model.layers) by_name[layer.name] = {layer.name, layer.description, layer.result};
  for (auto& [name, row] : by_name) {
    visit_rows(by_name, name, [&row](const Row& around) { row.depth += &around != &row; });
  }
  for (size_t i = 0; i < model.graph.size(); ++i) {
    const Node& node = model.graph[id_at(i)];
    if (!used[i] || node.operands.empty()) continue;
    visit_rows(by_name, node.origin.layer, [&](Row& row) { row.flops += train::flops(model.graph, node); });
  }

  std::vector<Row> loose;
  for (const Variable& variable : model.variables) {
    if (variable.kind != Variable::Kind::Parameter) continue;
    const Shape& shape = model.graph[variable.value].type.shape;
    if (!visit_rows(by_name, variable.name, [&](Row& row) { row.parameters += element_count(shape); })) {
      loose.push_back({variable.name, "param", to_string(shape), element_count(shape)});
    }
  }
  std::vector<Row> rows;
  for (const Layer& layer : model.layers) rows.push_back(by_name.at(layer.name));
  rows.insert(rows.end(), loose.begin(), loose.end());
  return rows;
}

struct StepCost {
  int64_t batch = 0;
  int64_t trained = 0;
  double flops = 0;
  int64_t bytes = 0;
};

StepCost step_cost(const Arguments& arguments, const train::Problem& problem, const Stage& written) {
  const Model& model = problem.model;
  const Stage stage = transforms::with_batch(written, arguments.batch.value_or(written.batch));
  const transforms::Drawn drawn = train::drawn_without(model, examples_from(arguments, problem, 1));
  const Graph step = inspected_graph(arguments, model, &stage, drawn);
  Options options = problem.options;
  options.batch = stage.batch;
  StepCost cost{
      .batch = options.batch, .trained = train::trained_count(model, stage), .bytes = memory_needed(step, options)};
  // Only L-BFGS grows with the steps, and it takes one in each epoch.
  cost.bytes += train::bytes_outside_the_step(problem, stage, stage.steps.value_or(stage.epochs.value_or(0)));
  for (const Node& node : step.nodes()) {
    cost.flops += train::flops(step, node) * static_cast<double>(node.per_example ? options.batch : 1);
  }
  return cost;
}

std::string type_of(const Model& model, ValueId value, int64_t classes) {
  const Type& type = model.graph[value].type;
  if (classes == 0) return to_string(type);
  return fmt::format("class({}){}", classes, type.shape.empty() ? "" : to_string(type.shape));
}

void print_tables(const Model& model, const std::vector<Row>& rows, const std::vector<StepCost>& costs) {
  const auto compact = [](double value) {
    return value == 0 ? "" : value < 1000 ? fmt::format("{}", value) : scaled(value);
  };
  std::vector<std::vector<std::string>> cells{{"name", "kind", "shape", "parameters", "FLOPs an example"}};
  for (const Field& field : model.fields) {
    cells.push_back({field.name, field.is_target ? "target" : "input", type_of(model, field.value, field.classes)});
  }
  for (const Row& row : rows) {
    cells.push_back({std::string(2 * row.depth, ' ') + row.name, row.description, row.shape, grouped(row.parameters),
                     compact(row.flops)});
  }
  for (const NamedValue& output : model.outputs) {
    cells.push_back({output.name, "output", type_of(model, output.value, output.classes)});
  }
  print(table(cells, "<<<>") + "\n" + bold(counted(train::parameter_count(model), "parameter")) + "\n");
  if (costs.empty()) return;

  cells = {{"stage", "batch", "trained", "FLOPs a step", "memory"}};
  for (size_t i = 0; i < costs.size(); ++i) {
    cells.push_back({model.stages[i].name, grouped(costs[i].batch), grouped(costs[i].trained), compact(costs[i].flops),
                     scaled(static_cast<double>(costs[i].bytes)) + "B"});
  }
  print("\n" + table(cells, "<>"));
}

void print_json(const Model& model, const std::vector<Row>& rows, const std::vector<StepCost>& costs) {
  std::vector<Json> layers;
  for (const Row& row : rows) {
    layers.emplace_back()
        .text("name", row.name)
        .text("kind", row.description)
        .text("shape", row.shape)
        .count("parameters", row.parameters)
        .number("flops", row.flops);
  }
  std::vector<Json> stages;
  for (size_t i = 0; i < costs.size(); ++i) {
    stages.emplace_back()
        .text("name", model.stages[i].name)
        .count("batch", costs[i].batch)
        .count("trained", costs[i].trained)
        .number("flops", costs[i].flops)
        .count("bytes", costs[i].bytes);
  }
  print(Json().count("parameters", train::parameter_count(model)).list("layers", layers).list("stages", stages).line());
}

}  // namespace

Status run_check(const Arguments& arguments) {
  const train::Problem problem =
      open(arguments, {.values = [](const Model&) { return std::vector<ValueId>{}; }}).problem;
  std::vector<StepCost> costs;
  for (const Stage& stage : problem.model.stages) costs.push_back(step_cost(arguments, problem, stage));

  const Model model = problem.for_inference();
  std::vector<ValueId> values = train::values_of(model.outputs);
  for (const Stage& stage : model.stages) values.push_back(stage.loss);
  (arguments.json ? print_json : print_tables)(model, layer_rows(model, upstream(model.graph, values)), costs);
  return Status::Success;
}

}  // namespace nnc::cli
