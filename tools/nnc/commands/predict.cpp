// `nnc predict`: a model's outputs for each row of the data, written as they are computed.
#include <algorithm>
#include <memory>
#include <numeric>

#include "ir/graph/copy.h"
#include "ir/graph/value.h"
#include "tools/data/predictions/predictions.h"
#include "tools/nnc/open.h"
#include "tools/nnc/signals.h"
#include "tools/nnc/terminal.h"
#include "tools/train/program.h"

namespace nnc::cli {
namespace {

/// Draws are keyed by an example's place in its batch. This keys them by its row instead, which it adds to the set as
/// a field, so that they do not depend on the size of a batch.
Graph drawing_by_row(const Graph& graph, data::Set& set) {
  const std::string field = ":row";
  Graph result;
  Copier copy(graph, result);
  std::optional<Value> row;
  Builder builder{result};
  for (const ValueId id : graph.inputs()) {
    if (std::get<op::Input>(graph[id].op).role != op::Role::Position) continue;
    if (!row) row = builder.input(field, op::Role::Data, {DType::Int});
    copy.bind(id, row->id);
  }
  if (!row) return graph;
  for (const Output& output : graph.outputs) result.outputs.push_back({output.name, copy(output.value)});

  if (set.fields.empty()) std::iota(set.rows.begin(), set.rows.end(), 0);  // drawn examples all have row 0
  const auto numbers = std::make_shared<std::vector<int32_t>>(set.rows.back() + 1);
  std::iota(numbers->begin(), numbers->end(), 0);
  set.fields[field] = {{numbers, numbers->data()}, {Storage::I32, 1}};
  return result;
}

}  // namespace

Status run_predict(const Arguments& arguments) {
  const Opened opened = open(arguments, predicting(arguments));
  const train::Problem& problem = opened.problem;
  const Model& model = problem.model;
  check_output(arguments.output, arguments, problem);
  const std::vector<NamedValue> outputs = chosen_outputs(arguments, model);
  data::Set set = examples_from(arguments, problem, 1);

  const transforms::Drawn drawn = train::drawn_without(model, set);
  for (const Field& field : train::fields_read(model, train::values_of(outputs))) {
    if (drawn.contains(field.name)) note(arguments, fmt::format("no data supplies `{}`, so it is drawn", field.name));
  }
  const Graph graph = drawing_by_row(transforms::prediction(model, outputs, drawn), set);
  train::require_variables(graph, opened.weights);
  const int64_t rows = std::ssize(set.rows);
  const int64_t batch = arguments.batch.value_or(train::inference_batch(graph));
  train::Program program(graph, std::move(set), batch, problem.options);
  program.load(opened.weights);

  data::Predictions predictions{{}, rows, problem.options.precision, problem.schema};
  for (const NamedValue& output : outputs) {
    predictions.outputs.push_back({output.name, model.graph[output.value].type, output.classes});
  }
  if (arguments.output.empty()) end_with_the_pipe();
  const auto writer = data::open_predictions(arguments.output, predictions);
  std::vector<train::Vector> values(outputs.size());
  for (int64_t first = 0; first < rows; first += batch) {
    const int64_t count = std::min(batch, rows - first);
    program.executable.run(std::span(program.rows()).subspan(first, count), opened.counters);
    for (size_t i = 0; i < outputs.size(); ++i)
      program.read(transforms::value_result(outputs[i].name), count, values[i]);
    writer->append(values);
  }
  writer->finish();
  if (!arguments.output.empty()) {
    note(arguments, fmt::format("wrote {} to {}", counted(rows, "prediction"), arguments.output));
  }
  return Status::Success;
}

}  // namespace nnc::cli
