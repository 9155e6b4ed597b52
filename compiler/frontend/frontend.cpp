// The stages, each in a folder that includes only those before it:
//
//   syntax/     text to tokens to a tree, for a file and its imports
//   values/     what expressions evaluate to, and the graph that is being built
//   builtins/   operators and primitive functions on those values
//   prelude/    the library, written in the language itself
//   elaborate/  the interpreter, which runs the prelude and then the model
#include "compiler/frontend/frontend.h"

#include "compiler/frontend/elaborate/interpreter.h"
#include "compiler/frontend/elaborate/prune.h"

namespace nnc::frontend {

Outline outline(const std::shared_ptr<const Source>& source) {
  const Program program = load_program(source, {});
  Outline found;
  for (const std::string_view name : settable_consts(program)) found.consts.emplace_back(name);
  for (const File& file : program.files) {
    if (!file.empty()) found.files.emplace_back(file.front().name.span.source->path);
  }
  return found;
}

std::vector<Declaration> declarations(const std::shared_ptr<const Source>& source, const Settings& settings) {
  Program program = load_program(source, settings);
  Context context;
  return Interpreter(program, context).declarations();
}

Model elaborate(const std::shared_ptr<const Source>& source, const Settings& settings, Mode mode) {
  Program program = load_program(source, settings);
  Context context;
  Model training = Interpreter(program, context).run();
  context.mode = Mode::Inference;
  Model inference = context.mode_matters ? Interpreter(program, context).run() : training;

  // A stage's options and updates are those of training, in either mode.
  for (size_t i = 0; i < training.stages.size(); ++i) {
    Stage stage = training.stages[i];
    stage.loss = inference.stages[i].loss;
    stage.metrics = inference.stages[i].metrics;
    inference.stages[i] = std::move(stage);
  }
  for (Model* model : {&training, &inference}) {
    model->variables = context.variables;
    model->statistics = context.statistics.all;
  }
  return mode == Mode::Training ? pruned(context.graph, std::move(training), inference)
                                : pruned(context.graph, std::move(inference), training);
}

}  // namespace nnc::frontend
