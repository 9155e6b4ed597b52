// `nnc gradcheck`: compiled gradients against finite differences of the loss, with the naive evaluator as the oracle.
#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>

#include "tools/nnc/json.h"
#include "tools/nnc/open.h"
#include "tools/nnc/terminal.h"
#include "tools/train/problem/initialise.h"
#include "tools/train/problem/oracle.h"
#include "tools/train/problem/program.h"
#include "tools/train/problem/random_data.h"
#include "tools/train/random.h"

namespace nnc::cli {
namespace {

using train::Vector;

constexpr int32_t usual_examples = 5;
constexpr size_t random_directions = 4;
constexpr size_t most_elements_in_turn = 32;
constexpr double step = 1e-6;                  // in float64, it balances a difference's rounding against its curvature
constexpr double loss_rounding = 1e-15;        // a few units in the last place, as a share of the loss
constexpr double nudge_share = 1e-3;           // a thousand steps off a kink, yet the same model
constexpr double least_gradient_share = 1e-3;  // of the largest, below which a gradient is judged by that size instead
constexpr double most_evaluated = 3e9;         // multiply-adds, which take the evaluator some seconds
constexpr double float64_agreement = 1e-7;     // as a share of the loss

/// How far a gradient may be off, as a share of its size: well above rounding, well below any wrong term.
double tolerance(Precision precision) {
  return precision == Precision::F64 ? 1e-5 : precision == Precision::F32 ? 1e-3 : 5e-2;
}

/// Initial values such as 0 tend to lie exactly on kinks, many at once, where no difference tells the truth.
void nudge(train::Weights& weights, const std::vector<std::string>& names, train::Random& random) {
  for (const std::string& name : names) {
    Vector values = weights.at(name).doubles();
    for (double& value : values) value += nudge_share * std::max(std::abs(value), 0.1) * (random.uniform() - 0.5);
    weights.at(name).assign(values);
  }
}

size_t most_directions(size_t size) { return size <= most_elements_in_turn ? size : random_directions + 1; }

/// Unit vectors: one for each element, or else random ones, which meet every element, and the gradient's own.
std::vector<Vector> directions(const Vector& gradient, train::Random& random) {
  const size_t size = gradient.size();
  std::vector<Vector> all(size <= most_elements_in_turn ? size : random_directions, Vector(size));
  const double share = 1 / std::sqrt(static_cast<double>(size));
  for (size_t i = 0; i < all.size(); ++i) {
    if (all.size() == size) {
      all[i][i] = 1;
    } else {
      for (double& element : all[i]) element = random.uniform() < 0.5 ? -share : share;
    }
  }
  const double length = train::norm(gradient);
  if (length > 0 && all.size() < size) train::add_scaled(all.emplace_back(size), 1 / length, gradient);
  return all;
}

train::Problem in_float64(train::Problem problem) {
  problem.options.precision = Precision::F64;
  return problem;
}

/// Differences of the loss. They are the evaluator's if it can afford them all. If not, they are compiled in float64,
/// and the evaluator vouches for that code.
class Differences {
 public:
  Differences(const train::Problem& problem, const Stage& stage, const data::Set& set, const Opened& at)
      : oracle_(problem, stage, set, at.counters), counters_(at.counters) {
    const std::vector<std::string> names = train::trained_names(problem.model, stage);
    double losses = 0;
    for (const std::string& name : names)
      losses += 2 * static_cast<double>(most_directions(at.weights.at(name).size()));
    if (losses * oracle_.cost() > most_evaluated) {
      compiled_.emplace(problem.model, stage, set, problem.options, std::ssize(set.rows));
      train::Weights moved = at.weights;
      train::Random random(counters_.seed);
      nudge(moved, names, random);
      vouch_at(moved);
      vouch_at(at.weights);
    }
    loss_ = loss_with(at.weights);
  }

  [[nodiscard]] bool are_compiled() const { return compiled_.has_value(); }

  /// How far the gradient's slope lies outside the two one-sided slopes, which bracket it even at a kink.
  double miss(const std::string& name, const train::Array& array, const Vector& direction, double claimed) {
    const double right = slope(name, array, direction, step);
    const double left = slope(name, array, direction, -step);
    load({{name, array}});
    if (!std::isfinite(left + right + claimed)) return INFINITY;
    const double rounding = loss_rounding * std::abs(loss_) / step;
    return std::max(0.0, std::max(std::min(left, right) - claimed, claimed - std::max(left, right)) - rounding);
  }

 private:
  void vouch_at(const train::Weights& weights) {
    oracle_.load(weights);
    const double evaluated = oracle_.loss();
    const double compiled = loss_with(weights);
    if (std::abs(compiled - evaluated) <= float64_agreement * std::abs(evaluated)) return;
    throw Error(fmt::format("in float64, the compiled loss is {}, but the evaluator's is {}", compiled, evaluated), {},
                {{{}, "unless the loss magnifies rounding a billion times, this is a fault of nnc; please report it"}});
  }

  void load(const train::Weights& some) { compiled_ ? compiled_->load(some) : oracle_.load(some); }

  double loss_with(const train::Weights& some) {
    load(some);
    return compiled_ ? compiled_->run(counters_).front() : oracle_.loss();
  }

  double slope(const std::string& name, const train::Array& array, const Vector& direction, double length) {
    Vector moved = array.doubles();
    train::add_scaled(moved, length, direction);
    return (loss_with({{name, {array.shape, std::move(moved)}}}) - loss_) / length;
  }

  train::Oracle oracle_;
  std::optional<train::Scorer> compiled_;
  Counters counters_;
  double loss_ = 0;
};

}  // namespace

Status run_gradcheck(const Arguments& arguments) {
  Opened opened = open(arguments, scoring(arguments, data::Purpose::Train, frontend::Mode::Training));
  train::Problem& problem = opened.problem;
  const Model& model = problem.model;
  const uint64_t seed = arguments.seed.value_or(0);
  const auto examples = static_cast<int32_t>(arguments.batch.value_or(usual_examples));
  if (!problem.data) problem.data = std::make_shared<data::Dataset>(train::random_data(model, examples, seed));
  train::complete(opened.weights, problem, seed);
  data::Set set = problem.data->main;
  set.rows.resize(std::min<size_t>(set.rows.size(), examples));

  const Stage stage = train::with_every_parameter(model, chosen_stage(arguments, model));
  const std::vector<std::string> names = train::trained_names(model, stage);
  train::Random random(seed);
  nudge(opened.weights, names, random);
  const auto [scores, gradients] =
      train::Differentiator(model, stage, set, problem.options, examples)(opened.weights, opened.counters);
  if (!std::isfinite(scores.front())) fail("the loss is not finite here; give --data or --weights at which it is");

  // A gradient that is 0 by symmetry still has the others' rounding in it.
  double floor = 1e-30;
  for (const Vector& gradient : gradients) floor = std::max(floor, least_gradient_share * train::norm(gradient));

  Differences differences(in_float64(problem), stage, set, opened);
  if (differences.are_compiled()) {
    note(arguments, "the differences are of code compiled in float64, which agrees with the evaluator at two points");
  }
  std::vector<std::string> wrong;
  Json errors;
  std::vector<std::vector<std::string>> cells{{"parameter", "gradient norm", "relative error"}};
  for (size_t i = 0; i < names.size(); ++i) {
    const Vector& gradient = gradients[i];
    const double length = train::norm(gradient);
    const double typical_slope = std::max(length, floor) / std::sqrt(static_cast<double>(gradient.size()));
    double error = 0;
    for (const Vector& direction : directions(gradient, random)) {
      const double claimed = train::dot(gradient, direction);
      const double miss = differences.miss(names[i], opened.weights.at(names[i]), direction, claimed);
      error = std::max(error, std::isinf(miss) ? miss : miss / std::max(typical_slope, std::abs(claimed)));
    }
    const bool agrees = error <= tolerance(problem.options.precision);
    if (!agrees) wrong.push_back(names[i]);
    errors.number(names[i], error);
    cells.push_back({names[i], fmt::format("{:.3e}", length), fmt::format("{:.1e}", error), agrees ? "ok" : "WRONG"});
  }

  print(arguments.json ? Json().flag("ok", wrong.empty()).object("errors", errors).line() : table(cells, "<>><"));
  if (wrong.empty()) return Status::Success;
  throw Error(fmt::format("finite differences disagree with the gradient of {}", listed(wrong)), {},
              {{{}, "`stop_gradient`, `padding_idx` or a function's own derivative can have this effect"}});
}

}  // namespace nnc::cli
