// `nnc eval`: a stage's loss and metrics over a data set, and a classifier's confusion matrix.
#include <algorithm>
#include <optional>

#include <fmt/format.h>

#include "ir/graph/dependence.h"
#include "tools/data/schema.h"
#include "tools/data/text/wording.h"
#include "tools/nnc/json.h"
#include "tools/nnc/open.h"
#include "tools/nnc/terminal.h"
#include "tools/train/problem/program.h"

namespace nnc::cli {
namespace {

constexpr int64_t most_classes = 20;      // more would not fit a screen
constexpr int64_t drawn_examples = 4096;  // a mean of them is good to about 2%

struct Classifier {
  Field target;
  int64_t classes = 0;
  ValueId guess{};  // a class for each element of the target, or a score for each class of it
};

/// The value under any changes of kind or shape.
ValueId unconverted(const Graph& graph, ValueId value) {
  const Op& op = graph[value].op;
  const bool converts = std::holds_alternative<op::Reshape>(op) || op == Op(op::Elementwise::ToFloat) ||
                        op == Op(op::Elementwise::ToInt) || op == Op(op::Elementwise::ToBool);
  return converts ? unconverted(graph, graph[value].operands.front()) : value;
}

/// What a metric such as `accuracy` compares with the target, or else an output that is shaped like a guess.
/// Among several targets, a shape does not tell which one an output guesses.
std::optional<ValueId> find_guess(const Model& model, const Stage& stage, const Field& target) {
  const Graph& graph = model.graph;
  const Type& type = graph[target.value].type;
  const Marks measured = upstream(graph, train::values_of(stage.metrics));
  for (size_t i = 0; i < graph.size(); ++i) {
    const Node& node = graph[id_at(i)];
    if (!measured[i] || node.op != Op(op::Elementwise::Equal) ||
        element_count(node.type.shape) != element_count(type.shape))
      continue;
    for (const size_t side : {0, 1}) {
      const ValueId other = node.operands[1 - side];
      if (unconverted(graph, node.operands[side]) == target.value && graph[other].per_example) return other;
    }
  }
  const auto is_target = [](const Field& field) { return field.is_target; };
  if (std::count_if(model.fields.begin(), model.fields.end(), is_target) > 1) return std::nullopt;
  Shape scores = type.shape;
  scores.push_back(target.classes);
  for (const NamedValue& output : model.outputs) {
    const Type& given = graph[output.value].type;
    if ((given == type && output.classes == target.classes) || given == Type{DType::Float, scores}) return output.value;
  }
  return std::nullopt;
}

std::optional<Classifier> find_classifier(const Model& model, const Stage& stage) {
  for (const Field& field : train::fields_read(model, {stage.loss})) {
    const int64_t classes = model.graph[field.value].type == Type{DType::Bool} ? 2 : field.classes;
    if (!field.is_target || classes < 2 || classes > most_classes) continue;
    if (const auto guess = find_guess(model, stage, field)) return Classifier{field, classes, *guess};
  }
  return std::nullopt;
}

/// Counts by actual class, then by guessed class.
std::vector<std::vector<int64_t>> confusion(const Classifier& classifier, const Opened& opened, const data::Set& set) {
  const Model& model = opened.problem.model;
  const Graph graph = transforms::prediction(model, {{"actual", classifier.target.value}, {"guess", classifier.guess}},
                                             train::drawn_without(model, set));
  train::Program program(graph, set, train::inference_batch(graph), opened.problem.options);
  program.load(opened.weights);
  std::vector counts(classifier.classes, std::vector<int64_t>(classifier.classes));
  train::Vector actual;
  train::Vector guesses;
  program.run_all(opened.counters, [&](size_t examples) {
    program.read(transforms::value_result("actual"), examples, actual);
    program.read(transforms::value_result("guess"), examples, guesses);
    const size_t width = guesses.size() / actual.size();
    for (size_t i = 0; i < actual.size(); ++i) {
      const double* first = &guesses[i * width];
      const double guess = width == 1 ? *first : static_cast<double>(std::max_element(first, first + width) - first);
      if (guess >= 0 && guess < static_cast<double>(classifier.classes)) {
        ++counts.at(static_cast<size_t>(actual[i]))[static_cast<size_t>(guess)];
      }
    }
  });
  return counts;
}

void print_confusion(const Classifier& classifier, const Opened& opened, const data::Set& set) {
  std::vector<std::string> labels = data::saved_labels(opened.problem.schema, classifier.target.name);
  while (std::ssize(labels) < classifier.classes) labels.push_back(std::to_string(labels.size()));
  std::vector<std::vector<std::string>> cells{{classifier.target.name + " \\ predicted"}};
  for (const auto& counts : confusion(classifier, opened, set)) {
    const std::string label = data::printable(labels[cells.size() - 1]);
    cells.front().push_back(label);
    cells.push_back({label});
    for (const int64_t count : counts) cells.back().push_back(count == 0 ? "." : std::to_string(count));
  }
  print("\n" + table(cells, "<>"));
}

}  // namespace

Status run_eval(const Arguments& arguments) {
  const Opened opened = open(arguments, scoring(arguments, data::Purpose::Eval, frontend::Mode::Inference));
  const Model& model = opened.problem.model;
  const Stage& stage = chosen_stage(arguments, model);
  const data::Set set = examples_from(arguments, opened.problem, drawn_examples);
  const train::Vector values =
      train::Scorer(model, stage, set, opened.problem.options, arguments.batch)(opened.weights, opened.counters);

  Json json;
  json.count("examples", std::ssize(set.rows));
  std::vector<std::vector<std::string>> cells{{"examples"}, {grouped(std::ssize(set.rows))}};
  const std::vector<NamedValue> scores = train::scores_of(stage);
  for (size_t i = 0; i < scores.size(); ++i) {
    json.number(scores[i].name, values[i]);
    cells[0].push_back(scores[i].name);
    cells[1].push_back(figure(values[i]));
  }
  print(arguments.json ? json.line() : table(cells, ">"));

  if (arguments.json || arguments.quiet) return Status::Success;
  if (const auto classifier = find_classifier(model, stage)) print_confusion(*classifier, opened, set);
  return Status::Success;
}

}  // namespace nnc::cli
