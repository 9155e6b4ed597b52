// `nnc generate`: continues a text, a token at a time.
#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>
#include <span>

#include "ir/graph/value.h"
#include "tools/data/schema.h"
#include "tools/nnc/json.h"
#include "tools/nnc/open.h"
#include "tools/nnc/signals.h"
#include "tools/nnc/terminal.h"
#include "tools/train/problem/program.h"
#include "tools/train/random.h"

namespace nnc::cli {
namespace {

const std::string place_field = ":place";  // in the window, of the last token that is known

struct NextTokenModel {
  Field input;
  NamedValue output;
  int64_t context = 0;
  bool scores_every_place = false;  // else only the token after the whole window
};

NextTokenModel find_next_token_model(const Arguments& arguments, const Model& model) {
  for (const NamedValue& output : chosen_outputs(arguments, model)) {
    const std::vector<Field> fields = train::fields_read(model, {output.value});
    if (fields.size() != 1) continue;
    const Field& input = fields.front();
    const int64_t context = element_count(model.graph[input.value].type.shape);
    const Type& type = model.graph[output.value].type;
    if (type == Type{DType::Float, {context, input.classes}}) return {input, output, context, true};
    if (type == Type{DType::Float, {input.classes}}) return {input, output, context, false};
  }
  fail("generating needs a model from one input, class(n)[time], to an output of scores, float[time, n] or float[n]");
}

/// A graph whose one result is the next token's scores, so that those of other places are never copied out.
Graph next_scores(Model model, const NextTokenModel& next) {
  Builder builder{model.graph};
  Value scores = builder[next.output.value];
  if (next.scores_every_place) {
    scores = builder.add(op::Gather{}, {scores, builder.input(place_field, op::Role::Data, {DType::Int})});
  }
  return transforms::prediction(model, {{next.output.name, scores.id}});
}

/// A model may give logits, or probabilities, which show themselves by adding up to 1.
void to_logits(std::span<double> scores) {
  constexpr double rounding = 1e-4;
  const bool are_probabilities = *std::min_element(scores.begin(), scores.end()) >= 0 &&
                                 std::abs(std::accumulate(scores.begin(), scores.end(), 0.0) - 1) < rounding;
  if (!are_probabilities) return;
  for (double& score : scores) score = std::log(score);
}

size_t sample(std::span<double> logits, double temperature, train::Random& random) {
  const auto likeliest = std::max_element(logits.begin(), logits.end());
  const double top = *likeliest;
  if (!std::isfinite(top) || std::any_of(logits.begin(), logits.end(), [](double x) { return std::isnan(x); })) {
    fail("the model's scores are not finite");
  }
  if (temperature == 0) return likeliest - logits.begin();
  double total = 0;
  for (double& logit : logits) logit = total += std::exp((logit - top) / temperature);
  return std::upper_bound(logits.begin(), logits.end() - 1, total * random.uniform()) - logits.begin();
}

}  // namespace

Status run_generate(const Arguments& arguments) {
  const Opened opened = open(arguments, predicting(arguments));
  const Model& model = opened.problem.model;
  const NextTokenModel next = find_next_token_model(arguments, model);
  const data::Vocabulary vocabulary = data::saved_vocabulary(opened.problem.schema, next.input.name);
  // A model may declare more classes than its text had tokens.
  const size_t first_token = vocabulary.first_token();
  const size_t end_token = std::min<size_t>(next.input.classes, vocabulary.tokens.size());
  if (end_token <= first_token) fail("`{}` has no class for any token of the text", next.input.name);
  std::vector<int32_t> tokens = vocabulary.encode(arguments.prompt);
  if (tokens.empty()) throw UsageError("--prompt needs some text to continue");

  const auto window = std::make_shared<std::vector<int32_t>>(next.context);
  const auto place = std::make_shared<int32_t>();
  const data::Set set{{{next.input.name, {{window, window->data()}, {Storage::I32, next.context}}},
                       {place_field, {place, {Storage::I32, 1}}}},
                      {0}};
  const Graph graph = next_scores(model, next);
  train::require_variables(graph, opened.weights);
  train::Program program(graph, set, 1, opened.problem.options);
  program.load(opened.weights);

  end_with_the_pipe();
  std::string text;
  const auto emit = [&](const std::string& piece) { arguments.json ? void(text += piece) : print(piece); };
  emit(arguments.prompt);
  train::Random random(arguments.seed.value_or(0));
  train::Vector scores;
  for (int64_t i = 0; i < arguments.length; ++i) {
    // A short text goes where the model looks: the places after it cannot change a causal model's scores.
    const int64_t known = std::min(std::ssize(tokens), next.context);
    std::copy(tokens.end() - known, tokens.end(), next.scores_every_place ? window->begin() : window->end() - known);
    *place = static_cast<int32_t>(known - 1);
    program.executable.run(set.rows, opened.counters);
    program.read(transforms::value_result(next.output.name), 1, scores);

    to_logits(scores);
    const auto choices = std::span(scores).first(end_token).subspan(first_token);
    tokens.push_back(static_cast<int32_t>(first_token + sample(choices, arguments.temperature, random)));
    emit(vocabulary.decode(std::span(tokens).last(1)));
  }
  print(arguments.json ? Json().text("text", text).line() : "\n");
  return Status::Success;
}

}  // namespace nnc::cli
