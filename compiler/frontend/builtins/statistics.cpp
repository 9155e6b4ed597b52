// What looks beyond one example: statistics of the training data, and means over a batch.
#include <cctype>
#include <set>

#include "compiler/frontend/builtins/builtins.h"
#include "ir/graph/dependence.h"
#include "ir/graph/text.h"

namespace nnc::frontend {
namespace {

bool same_expression(Context& context, ValueId first, ValueId second) {
  std::set<std::pair<ValueId, ValueId>> seen;
  for (std::vector pending{std::pair{first, second}}; !pending.empty(); context.spend(1)) {
    const auto pair = pending.back();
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
    const Op& op = context.graph[id].op;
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

template <Statistic::Kind Kind>
Object statistic(Context& context, const Arguments& a) {
  const Value of = to_floats(context, a[0]);
  require_data_alone(context, of, a[0]);
  std::vector<Statistic>& all = context.statistics.all;
  std::vector<size_t>& alike = context.statistics.by_primitives[primitives_of(context, of.id)];
  for (const size_t i : alike) {
    if (all[i].kind != Kind || !same_expression(context, all[i].of, of.id)) continue;
    return context.input(all[i].variable, op::Role::Variable, of.type());
  }
  alike.push_back(all.size());
  all.push_back({name_for(context, Kind, a[0].label), Kind, of.id});
  const Value initial = of.filled(Kind == Statistic::Kind::Mean ? 0 : 1);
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

}  // namespace

Builtins statistic_builtins() {
  return {{"data_mean", statistic<Statistic::Kind::Mean>},
          {"data_std", statistic<Statistic::Kind::Deviation>},
          {"batch_mean", batch_mean},
          {"_examples", examples}};
}

}  // namespace nnc::frontend
