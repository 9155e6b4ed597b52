// `nnc dump`: a stage's step at each level of the compiler. A model with no stage shows its outputs.
#include <map>

#include "compiler/pipeline.h"
#include "ir/graph/dot.h"
#include "ir/graph/text.h"
#include "tools/data/one_hot.h"
#include "tools/nnc/open.h"
#include "tools/nnc/terminal.h"
#include "tools/train/problem/program.h"

namespace nnc::cli {

Status run_dump(const Arguments& arguments) {
  const std::string& level = arguments.level;
  const bool draws = arguments.format == "dot";
  if (draws && level != "graph" && level != "grad" && level != "fused") {
    throw UsageError("--format dot draws the levels graph, grad and fused");
  }
  const train::Problem problem = open_to_inspect(arguments).problem;
  const Model& model = problem.model;
  check_output(arguments.output, arguments, problem);
  const data::Set set = examples_from(arguments, problem, 1);
  const transforms::Drawn drawn = train::drawn_without(model, set);
  const Stage* stage = inspected_stage(arguments, model);
  const Graph graph = stage != nullptr && level == "graph" ? transforms::forward(model, stage, drawn)
                                                           : inspected_graph(arguments, model, stage, drawn);
  std::string text;
  if (level == "graph" || level == "grad") {
    text = draws ? to_dot(graph) : to_text(graph);
  } else {
    const std::map<std::string, Level> levels{
        {"fused", Level::Fused}, {"loops", Level::Loops}, {"llvm", Level::Llvm}, {"asm", Level::Asm}};
    Options options = problem.options;
    options.batch = arguments.batch.value_or(stage != nullptr ? stage->batch : train::inference_batch(graph));
    options.data = set.layouts();
    text = dump(data::reading_codes(graph, set), options, levels.at(level), draws ? Format::Dot : Format::Text);
  }
  arguments.output.empty() ? print(text) : data::write_file(arguments.output, text);
  return Status::Success;
}

}  // namespace nnc::cli
