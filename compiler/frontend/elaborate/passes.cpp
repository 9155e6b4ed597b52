#include "compiler/frontend/elaborate/passes.h"

#include <algorithm>

#include "compiler/frontend/elaborate/interpreter.h"
#include "compiler/frontend/elaborate/prune.h"
#include "ir/graph/dependence.h"

namespace nnc::frontend {
namespace {

bool freezes(const Statement& s) {
  return s.kind == Statement::Kind::Train && std::ranges::any_of(s.body, [](const Statement& line) {
           return line.kind == Statement::Kind::Option && line.name.text == "freeze";
         });
}

/// For each stage, the layers that it freezes, or none if that changes no value. Only running the program tells.
std::vector<LayerNames> frozen_layers(Program& program) {
  if (std::ranges::none_of(program.files[0], freezes)) return {};
  // A layer may be in error unless it is frozen, as a `BatchNorm` inside `scan` is. In prediction it is not.
  for (const Mode mode : {Mode::Training, Mode::Inference}) {
    Context scratch;
    scratch.mode = mode;
    Interpreter trial(program, scratch);
    try {
      trial.run();
    } catch (const Error&) {
      continue;  // A real fault comes again in the real passes.
    }
    std::vector<LayerNames> stages = trial.frozen_by_stage();
    for (LayerNames& frozen : stages) {
      if (mode == Mode::Training && !trial.reads_training(frozen)) frozen.clear();
    }
    return stages;
  }
  return {};
}

Model for_training(Program& program, Context& context) {
  const std::vector<LayerNames> frozen = frozen_layers(program);
  if (frozen.empty()) return Interpreter(program, context).run();

  std::optional<Model> model;
  Marks done(frozen.size());
  for (size_t first = 0; first < frozen.size(); ++first) {
    if (done[first]) continue;
    Marks skipped;
    for (const LayerNames& layers : frozen) skipped.push_back(layers != frozen[first]);
    Model pass = Interpreter(program, context, frozen[first], skipped).run();
    if (!model) model = pass;
    for (size_t i = first; i < frozen.size(); ++i) {
      if (skipped[i]) continue;
      model->stages[i] = std::move(pass.stages[i]);
      done[i] = true;
    }
  }
  return *std::move(model);
}

}  // namespace

Model run_passes(Program& program, Mode mode) {
  Context context;
  Model training = for_training(program, context);
  context.mode = Mode::Inference;
  Model inference = context.mode_matters ? Interpreter(program, context).run() : training;

  // A stage's options and updates are those of training, in either mode.
  for (size_t i = 0; i < training.stages.size(); ++i) {
    Stage stage = training.stages[i];
    stage.loss = inference.stages[i].loss;
    stage.metrics = inference.stages[i].metrics;
    stage.pools = inference.stages[i].pools;
    stage.compares_examples.reset();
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
