// `nnc export`: a model's outputs and weights as an ONNX file.
#include "compiler/onnx/export.h"

#include "tools/data/files/output_file.h"
#include "tools/nnc/open.h"
#include "tools/nnc/terminal.h"
#include "tools/train/problem/program.h"

namespace nnc::cli {

Status run_export(const Arguments& arguments) {
  if (arguments.output.empty()) throw UsageError("-o must name the file to write, such as model.onnx");
  const Opened opened = open(arguments, predicting(arguments));
  const Model& model = opened.problem.model;
  check_output(arguments.output, arguments, opened.problem);
  const Graph graph = onnx::exported_graph(model, chosen_outputs(arguments, model));
  train::require_variables(graph, opened.weights);

  onnx::Weights counters;
  for (const auto& [name, member] : counter_members)
    counters[name] = {{}, onnx::share({static_cast<double>(opened.counters.*member)})};
  onnx::Weights variables;
  for (const auto& [name, array] : opened.weights) variables[name] = {array.shape, onnx::share(array.doubles())};
  onnx::ExportOptions options{.fixed = onnx::untrained_variables(model)};
  if (arguments.seed) options.seed = opened.counters.seed;
  data::OutputFile file(arguments.output, arguments.weights);
  file.write(onnx::proto::encode(onnx::export_graph(graph, variables, counters, options)));
  file.commit();

  if (opened.problem.options.precision == Precision::F64) note(arguments, "the exported model computes in 32 bits");
  note(arguments, fmt::format("wrote {}", arguments.output));
  return Status::Success;
}

}  // namespace nnc::cli
