// What looks beyond one example: statistics of the training data, means over a batch, and pooled ratios.
#include <cctype>
#include <set>

#include "compiler/frontend/builtins/builtins.h"
#include "ir/graph/copy.h"
#include "ir/graph/dependence.h"
#include "ir/graph/text.h"

namespace nnc::frontend {
namespace {

bool same_expression(Context& context, ValueId first, ValueId second) {
  std::set<std::pair<ValueId, ValueId>> seen;
  for (std::vector pending{std::pair{first, second}}; !pending.empty(); context.spend(1)) {
    const std::pair pair{unaliased(context.graph, pending.back().first),
                         unaliased(context.graph, pending.back().second)};
    pending.pop_back();
    if (pair.first == pair.second || !seen.insert(pair).second) continue;
    const Node& a = context.graph[pair.first];
    const Node& b = context.graph[pair.second];
    if (a.op != b.op || a.operands.size() != b.operands.size()) return false;
    for (size_t i = 0; i < a.operands.size(); ++i) pending.emplace_back(a.operands[i], b.operands[i]);
  }
  return true;
}

/// The distinct primitives of an expression, as text. Equal expressions have the same, however they share their parts.
std::set<std::string> primitives_of(Context& context, ValueId value) {
  std::set<std::string> primitives;
  for (const ValueId id : used_by(context.graph, {value})) {
    context.spend(1);
    const Op& op = context.graph[unaliased(context.graph, id)].op;
    primitives.insert(std::string(name_of(op)) + attributes_text(op));
  }
  return primitives;
}

void require_data_alone(Context& context, Value value, const Object& written) {
  using I = Ingredients;
  const op::Input* input = context.ingredients.find(value.id, I::Variable | I::Seed | I::Step | I::Argument);
  if (input == nullptr) return;
  const std::string used = input->role == op::Role::Variable   ? fmt::format("`{}`", input->name)
                           : input->role == op::Role::Argument ? "a step of `scan`"
                                                               : "a random draw, the batch or the step";
  fail("statistics are measured once, from the data alone, but {} depends on {}", describe(written), used);
}

/// After the value's own name where it has one, so that saved weights outlive edits to the model.
std::string name_for(Context& context, Statistic::Kind kind, std::string_view label) {
  const bool is_name =
      !label.empty() && std::ranges::all_of(label, [](unsigned char c) { return std::isalnum(c) || c == '_'; });
  const std::string stem =
      fmt::format("{}/{}", is_name ? label : "data", kind == Statistic::Kind::Mean ? "data_mean" : "data_std");
  const int number = ++context.statistics.namesakes[stem];
  return number == 1 ? stem : fmt::format("{}.{}", stem, number);
}

/// The elements of `x` in one row, and their weights in another.
Value with_weights(Context& context, Value x, const Object& given) {
  const Value weight = to_floats(context, given);
  require_data_alone(context, weight, given);
  if (joint_shape(x.shape(), weight.shape()) != x.shape()) {
    fail("the weight {} has the shape {}, which does not stretch to {}", describe(given), to_string(weight.shape()),
         to_string(x.shape()));
  }
  const Shape row{1, element_count(x.shape())};
  return concat({reshape(x, row), reshape(broadcast_to(weight, x.shape()), row)}, 0);
}

template <Statistic::Kind Kind>
Object statistic(Context& context, const Arguments& a) {
  const Value x = to_floats(context, a[0]);
  require_data_alone(context, x, a[0]);
  const bool weighted = !a[1].is<None>();
  const Value of = weighted ? with_weights(context, x, a[1]) : x;
  std::vector<Statistic>& all = context.statistics.all;
  std::vector<size_t>& alike = context.statistics.by_primitives[primitives_of(context, of.id)];
  for (const size_t i : alike) {
    if (all[i].kind != Kind || all[i].weighted != weighted || !same_expression(context, all[i].of, of.id)) continue;
    return context.input(all[i].variable, op::Role::Variable, x.type());
  }
  alike.push_back(all.size());
  all.push_back({name_for(context, Kind, a[0].label), Kind, of.id, weighted});
  const Value initial = x.filled(Kind == Statistic::Kind::Mean ? 0 : 1);
  const Value variable = context.variable(all.back().variable, Variable::Kind::Statistic, initial);
  context.ingredients.declare(variable.id, Ingredients::Statistic);
  return variable;
}

Value example_weight(Context& context) {
  if (!context.loops.empty()) fail("`batch_mean` cannot be used inside `scan`, and so neither can `BatchNorm`");
  context.mode_matters = true;
  return context.input(":weight", op::Role::Weight, {});
}

Object batch_mean(Context& context, const Arguments& a) {
  return batch_sum(to_floats(context, a[0]) * example_weight(context));
}

Object examples(Context& context, const Arguments&) {
  return batch_sum(convert(example_weight(context) > 0, DType::Float));
}

Object pooled(Context& context, const Arguments& a) {
  if (!context.loops.empty()) {
    fail(
        "`pooled` sums over the examples, so it cannot be used inside `scan`, and so neither can a mean with `weight` "
        "or `ignore_index`; return what it needs from the `scan`, and use it outside");
  }
  const Value numerator = sum(to_floats(context, a[0]));
  const Value denominator = sum(to_floats(context, a[1]));
  const Value ratio = numerator / denominator;
  const Value value = select(equal(denominator, 0), 0, ratio);
  context.pools[value.id] = {value.id, numerator.id, denominator.id};
  return value;
}

template <std::set<ValueId> Context::* Marked>
Object marked(Context& context, const Arguments& a) {
  const Value x = to_floats(context, a[0]);
  (context.*Marked).insert(x.id);
  return x;
}

}  // namespace

Builtins statistic_builtins() {
  return {{"data_mean", statistic<Statistic::Kind::Mean>},
          {"data_std", statistic<Statistic::Kind::Deviation>},
          {"batch_mean", batch_mean},
          {"pooled", pooled},
          {"_examples", examples},
          {"_running_average", marked<&Context::running_averages>},
          {"_of_all_rows", marked<&Context::means_of_all_rows>},
          {"_compares_examples", marked<&Context::comparisons_of_examples>}};
}

}  // namespace nnc::frontend
