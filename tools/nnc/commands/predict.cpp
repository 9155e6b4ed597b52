// `nnc predict`: a model's outputs for each row of the data, written as they are computed.
#include "tools/data/model/predicted.h"
#include "tools/data/predictions/predictions.h"
#include "tools/data/schema.h"
#include "tools/nnc/open.h"
#include "tools/nnc/signals.h"
#include "tools/nnc/terminal.h"
#include "tools/train/problem/program.h"

namespace nnc::cli {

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
  const Graph graph = transforms::prediction(model, outputs, drawn);
  train::require_variables(graph, opened.weights);
  const int64_t rows = std::ssize(set.rows);
  const int64_t batch = arguments.batch.value_or(train::inference_batch(graph));
  train::Program program(graph, std::move(set), batch, problem.options);
  program.load(opened.weights);

  data::Predictions predictions{{}, rows, problem.options.precision, problem.schema};
  if (problem.data) predictions.keys = problem.data->keys;
  const data::Schema schema = data::decode_schema(problem.schema);
  for (const NamedValue& output : outputs) {
    predictions.outputs.push_back({output.name, model.graph[output.value].type, output.classes});
    for (const auto& [name, field] : schema.fields) {
      if (data::predicts(model, output, name)) predictions.outputs.back().predicts.insert(name);
    }
  }
  if (arguments.output.empty()) end_with_the_pipe();
  const auto writer = data::open_predictions(arguments.output, predictions);
  std::vector<train::Vector> values(outputs.size());
  program.run_all(opened.counters, [&](size_t count) {
    for (size_t i = 0; i < outputs.size(); ++i)
      program.read(transforms::value_result(outputs[i].name), count, values[i]);
    writer->append(values);
  });
  writer->finish();
  if (!arguments.output.empty()) {
    note(arguments,
         fmt::format("wrote {} to {}", counted(std::min(rows, writer->most_rows()), "prediction"), arguments.output));
  }
  return Status::Success;
}

}  // namespace nnc::cli
