#include "tools/train/problem/program.h"

#include <malloc.h>

#include <bit>
#include <iterator>
#include <utility>

#include "tools/data/one_hot.h"

namespace nnc::train {
namespace {

std::vector<std::string> input_names(const Graph& graph, op::Role role) {
  std::vector<std::string> names;
  for (const ValueId id : graph.inputs()) {
    const auto& input = std::get<op::Input>(graph[id].op);
    if (input.role == role) names.push_back(input.name);
  }
  return names;
}

Executable compile(const Graph& graph, const data::Set& set, int64_t batch, Options options, runtime::Ranks& ranks) {
  for (const std::string& name : input_names(graph, op::Role::Data)) {
    const auto field = set.fields.find(name);
    if (field == set.fields.end()) fail("no data supplies `{}`: give it with --data", name);
    options.data[name] = field->second.layout;
  }
  options.batch = std::min(batch, std::ssize(set.rows));
  Executable executable(data::reading_codes(graph, set), options, ranks);
  for (const auto& [name, field] : set.fields) executable.bind(name, field.base.get());
  return executable;
}

Vector scalars(std::span<const Vector> values) {
  Vector numbers;
  for (const Vector& value : values) numbers.push_back(value.front());
  return numbers;
}

}  // namespace

Program::Program(const Graph& graph, data::Set set, int64_t batch, Options options, runtime::Ranks& ranks)
    : executable(compile(graph, set, batch, std::move(options), ranks)), set_(std::move(set)), batch_(batch) {
  for (const Output& output : graph.outputs) output_sizes_[output.name] = element_count(graph[output.value].type.shape);
}

void Program::load(const Weights& weights) {
  for (const auto& [name, array] : weights) {
    if (!executable.has(name)) continue;
    const TensorId tensor = executable.find(name);
    std::visit([&](const auto& values) { executable.write(tensor, values); }, array.values);
  }
}

void Program::load(Weights&& weights) {
  // The allocator keeps freed blocks of up to 32 MB, and the arena cannot use them.
  constexpr size_t elements_worth_returning = 1 << 18;
  while (!weights.empty()) {
    Weights one;
    const size_t elements = one.insert(weights.extract(weights.begin())).position->second.size();
    load(one);
    one.clear();
    if (elements >= elements_worth_returning) malloc_trim(0);
  }
}

void Program::store(Weights& weights) const {
  for (auto& entry : weights) {
    if (!output_sizes_.contains(entry.first)) continue;
    std::visit([&](auto& values) { executable.read(executable.find(entry.first), values); }, entry.second.values);
  }
}

std::vector<Vector> Program::means(const std::vector<std::string>& results, const Counters& counters) {
  std::vector<Vector> sums;
  for (const std::string& result : results) sums.emplace_back(output_sizes_.at(result));
  Vector values;
  run_all(counters, [&](size_t examples) {
    for (size_t i = 0; i < results.size(); ++i) {
      read(results[i], 1, values);
      add_scaled(sums[i], static_cast<double>(examples), values);
    }
  });
  for (Vector& sum : sums) {
    for (double& element : sum) element /= static_cast<double>(set_.rows.size());
  }
  return sums;
}

void Program::read(const std::string& result, size_t examples, Vector& values) const {
  values.resize(examples * output_sizes_.at(result));
  executable.read(executable.find(result), values);
}

int64_t inference_batch(const Graph& graph) {
  constexpr uint64_t most_examples = 256;
  constexpr uint64_t most_elements = uint64_t{1} << 22U;  // in the largest value
  uint64_t largest = 1;
  for (const Node& node : graph.nodes()) {
    const bool is_view = std::holds_alternative<op::Windows>(node.op) || std::holds_alternative<op::Broadcast>(node.op);
    if (node.per_example && !is_view) largest = std::max<uint64_t>(largest, element_count(node.type.shape));
  }
  return static_cast<int64_t>(std::clamp<uint64_t>(std::bit_floor(most_elements / largest), 1, most_examples));
}

void require_variables(const Graph& graph, const Weights& weights) {
  for (const std::string& name : input_names(graph, op::Role::Variable)) {
    const bool is_the_models = !name.starts_with(':');
    if (is_the_models && !weights.contains(name))
      fail("`{}` has no value: `nnc train` measures it on the training data", name);
  }
}

std::vector<std::string> score_results(const Stage& stage) {
  std::vector<std::string> results{transforms::loss_result};
  for (const NamedValue& metric : stage.metrics) results.push_back(transforms::metric_result(metric.name));
  for (size_t i = 0; i < stage.pools.size(); ++i) {
    results.insert(results.end(), {transforms::numerator_result(i), transforms::denominator_result(i)});
  }
  return results;
}

Scorer::Scorer(const Model& model, const Stage& stage, const data::Set& set, const Options& options,
               std::optional<int64_t> batch, runtime::Ranks& ranks)
    : results_(score_results(stage)),
      pools_(model, stage),
      graph_(transforms::evaluation(model, stage, drawn_without(model, set), transforms::Pooling::Set)),
      program_(graph_, set, batch.value_or(inference_batch(graph_)), options, ranks) {}

Vector Scorer::operator()(const Weights& weights, const Counters& counters) {
  require_variables(graph_, weights);
  load(weights);
  return run(counters);
}

// Each pass settles at least one more pool.
Vector Scorer::run(const Counters& counters) {
  Vector means = scalars(program_.means(results_, counters));
  for (size_t pass = 0; pass < pools_.size() && !pools_.need_one_pass() && pools_.revise(means); ++pass) {
    program_.load(pools_.given());
    means = scalars(program_.means(results_, counters));
  }
  pools_.to_scores(means);
  return means;
}

Differentiator::Differentiator(const Model& model, const Stage& stage, const data::Set& set, const Options& options,
                               int64_t batch, runtime::Ranks& ranks)
    : results_(score_results(stage)),
      scalars_(results_.size()),
      pools_(model, stage),
      graph_(transforms::gradients(model, stage, drawn_without(model, set), transforms::Pooling::Set)),
      program_(graph_, set, batch, options, ranks) {
  for (size_t i = 0; i < pools_.size(); ++i) results_.push_back(transforms::gradient_result(transforms::pool_value(i)));
  for (const std::string& name : trained_names(model, stage)) results_.push_back(transforms::gradient_result(name));
}

Differentiator::Measure Differentiator::operator()(const Weights& weights, const Counters& counters) {
  require_variables(graph_, weights);
  program_.load(weights);
  // The pools settle from the innermost, and then the derivatives by them from the outermost.
  for (size_t pass = 0;; ++pass) {
    std::vector<Vector> means = program_.means(results_, counters);
    Vector scores = scalars(std::span(means).first(scalars_));
    const Vector by_pools = scalars(std::span(means).subspan(scalars_, pools_.size()));
    if (pass < 2 * pools_.size() && pools_.revise(scores, by_pools)) {
      program_.load(pools_.given());
      continue;
    }
    means.erase(means.begin(), means.begin() + std::ssize(scores) + std::ssize(by_pools));
    pools_.to_scores(scores);
    return {std::move(scores), std::move(means)};
  }
}

}  // namespace nnc::train
