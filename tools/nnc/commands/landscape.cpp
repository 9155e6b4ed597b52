// `nnc landscape`: trains, then draws the last stage's loss over a plane through the path that it took.
#include <algorithm>
#include <cmath>
#include <filesystem>

#include "tools/nnc/open.h"
#include "tools/nnc/terminal.h"
#include "tools/nnc/training/progress.h"
#include "tools/train/plot/contours.h"
#include "tools/train/plot/plane.h"
#include "tools/train/random.h"

namespace nnc::cli {
namespace {

using train::Vector;

constexpr int grid_size = 41;           // points a side, at which contours look smooth
constexpr double most_examples = 1024;  // enough for the shape of the loss, at over a thousand passes
constexpr double most_flops = 2e12;     // some seconds, which a large model keeps to with fewer examples
constexpr double fewest_examples = 16;
constexpr int64_t most_path_points = 60;
constexpr int64_t most_path_elements = int64_t{1} << 25U;  // 256 MiB

/// The weights along the last stage. They are taken most often at first, when they move fastest.
std::vector<Vector> train_path(train::Trainer& trainer, Progress& progress, const train::Problem& problem) {
  const int64_t points =
      std::clamp<int64_t>(most_path_elements / (train::parameter_count(problem.model) + 1), 4, most_path_points);
  std::vector<Vector> path;
  while (trainer.begin_stage()) {
    progress.begin_stage();
    const std::vector<std::string> names = train::trained_names(problem.model, trainer.stage());
    path = {train::flatten(trainer.state().weights, names)};
    for (int64_t i = 1; !trainer.stage_is_over(); ++i) {
      const int64_t step = trainer.schedule().steps * i * i / (points * points);
      trainer.advance(std::max<int64_t>(step - trainer.position().step, 1));
      path.push_back(train::flatten(trainer.state().weights, names));
      progress.update();
    }
    progress.end_stage();
  }
  return path;
}

std::vector<std::string> element_names(const train::Weights& weights, const std::vector<std::string>& names) {
  std::vector<std::string> elements;
  for (const std::string& name : names) {
    const size_t size = weights.at(name).size();
    for (size_t i = 0; i < size; ++i) elements.push_back(size == 1 ? name : fmt::format("{}[{}]", name, i));
  }
  return elements;
}

/// Shows all of the path, and what lies beyond its end.
plot::Scale scale_around(const std::vector<plot::Point>& path, double plot::Point::* axis) {
  double low = path.back().*axis;
  double high = low;
  double travelled = 0;
  for (const plot::Point& point : path) {
    low = std::min(low, point.*axis);
    high = std::max(high, point.*axis);
    travelled = std::max(travelled, std::hypot(point.x - path.back().x, point.y - path.back().y));
  }
  const double reach = travelled > 0 ? std::max(high - low, travelled / 4) : 1;
  return {std::min(low - 0.15 * reach, path.back().*axis - 0.6 * reach),
          std::max(high + 0.15 * reach, path.back().*axis + 0.6 * reach)};
}

data::Set sample_of(data::Set set, const Model& model, const Arguments& arguments) {
  const double affordable = most_flops / (grid_size * grid_size) / (1 + train::flops_per_example(model.graph));
  const auto size = static_cast<int64_t>(std::clamp(affordable, fewest_examples, most_examples));
  if (std::ssize(set.rows) <= size) return set;
  note(arguments,
       fmt::format("measuring the loss on {} of the {}", grouped(size), counted(std::ssize(set.rows), "example")));
  train::permute(std::vector(set.rows), set.rows, arguments.seed.value_or(0));
  set.rows.resize(size);
  return set;
}

}  // namespace

Status run_landscape(const Arguments& arguments) {
  Opened opened = open_to_train(arguments);
  const train::Problem& problem = opened.problem;
  check_output(arguments.plot, arguments, problem);
  train::Trainer trainer(problem, plan_from(arguments), {.weights = std::move(opened.weights)});
  if (trainer.schedules().empty() || trainer.schedules().back().steps == 0) fail("a landscape needs at least one step");
  const train::Schedule schedule = trainer.schedules().back();
  const Stage& stage = problem.model.stages[schedule.stage];
  const int64_t dimensions = train::trained_count(problem.model, stage);
  if (dimensions < 2) fail(stage.span, "a landscape needs two trained parameters, and this stage has {}", dimensions);

  Progress progress(arguments, trainer);
  const std::vector<Vector> path = train_path(trainer, progress, problem);
  const std::vector<std::string> names = train::trained_names(problem.model, stage);
  train::Weights weights = trainer.state().weights;

  plot::ContourMap map{.title = std::filesystem::path(arguments.model).filename(), .height_label = "loss"};
  const train::Plane plane = dimensions == 2 ? train::Plane{{0, 0}, {{{1, 0}, {0, 1}}}} : train::principal_plane(path);
  const auto axis_label = [&](size_t axis) {
    if (dimensions == 2) return element_names(weights, names)[axis];
    return fmt::format("principal direction {} ({:.0f}% of the path)", axis + 1, 100 * plane.shares.at(axis));
  };
  map.x_label = axis_label(0);
  map.y_label = axis_label(1);
  for (const Vector& point : path) map.path.push_back(plane.project(point));
  map.surface = {scale_around(map.path, &plot::Point::x), scale_around(map.path, &plot::Point::y), grid_size};

  const Model model = problem.for_inference();
  const data::Set set = sample_of(problem.examples_for(train::values_of(stage), schedule.batch), model, arguments);
  train::Scorer score(model, model.stages[schedule.stage], set, problem.options);
  for (int row = 0; row < grid_size; ++row) {
    for (int column = 0; column < grid_size; ++column) {
      train::unflatten(plane.point(map.surface.at(column, row)), names, weights);
      map.surface.heights.push_back(score(weights, trainer.counters()).front());
    }
  }
  data::write_file(arguments.plot, plot::draw(map));
  note(arguments, fmt::format("drew the landscape in {}", arguments.plot));
  return Status::Success;
}

}  // namespace nnc::cli
