// `nnc grad`: the gradient of the mean loss over a data set.
#include "tools/nnc/json.h"
#include "tools/nnc/open.h"
#include "tools/nnc/terminal.h"
#include "tools/train/problem/initialise.h"
#include "tools/train/problem/program.h"

namespace nnc::cli {

Status run_grad(const Arguments& arguments) {
  // With no weights it shows the gradient that training would start with.
  const data::Purpose purpose = arguments.weights.empty() ? data::Purpose::Train : data::Purpose::Eval;
  Opened opened = open(arguments, scoring(arguments, purpose, frontend::Mode::Training));
  const train::Problem& problem = opened.problem;
  const Model& model = problem.model;
  check_output(arguments.output, arguments, problem);
  if (arguments.weights.empty()) train::complete(opened.weights, problem, arguments.seed.value_or(0));

  const Stage stage = train::with_every_parameter(model, chosen_stage(arguments, model));
  const int64_t batch = arguments.batch.value_or(stage.batch);
  const data::Set set = examples_from(arguments, problem, batch);
  const auto measure =
      train::Differentiator(model, stage, set, problem.options, batch)(opened.weights, opened.counters);

  train::Weights gradients;
  Json norms;
  std::vector<std::vector<std::string>> cells{{"parameter", "shape", "gradient norm"}};
  for (size_t i = 0; i < stage.trained.size(); ++i) {
    const std::string& name = train::name_of(model, stage.trained[i].parameter);
    const Type& type = model.graph[stage.trained[i].parameter].type;
    (gradients[name] = train::filled(type, problem.options.precision)).assign(measure.gradients[i]);
    const double norm = train::norm(measure.gradients[i]);
    norms.number(name, norm);
    cells.push_back({name, to_string(type.shape), fmt::format("{:.3e}", norm)});
  }
  if (!arguments.output.empty()) train::write_arrays(arguments.output, gradients);

  const double loss = measure.scores.front();
  if (arguments.json) {
    print(Json().count("examples", std::ssize(set.rows)).number("loss", loss).object("norms", norms).line());
  } else if (!arguments.quiet || arguments.output.empty()) {
    print(table(cells, "<<>") +
          fmt::format("\nloss {} over {}\n", figure(loss), counted(std::ssize(set.rows), "example")));
  }
  return Status::Success;
}

}  // namespace nnc::cli
