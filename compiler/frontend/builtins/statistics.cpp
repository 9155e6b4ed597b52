// What looks beyond one example: statistics of the training data, and means over a batch.
#include <cctype>
#include <set>

#include "compiler/frontend/builtins/builtins.h"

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

bool is_statistic(Context& context, const std::string& name) {
  context.spend(context.statistics.size());
  return std::ranges::count(context.statistics, name, &Statistic::variable) > 0;
}

/// After the value's own name where it has one, so that saved weights outlive edits to the model.
std::string name_for(Context& context, Statistic::Kind kind, std::string_view label) {
  const bool is_name =
      !label.empty() && std::ranges::all_of(label, [](unsigned char c) { return std::isalnum(c) || c == '_'; });
  const std::string stem =
      fmt::format("{}/{}", is_name ? label : "data", kind == Statistic::Kind::Mean ? "data_mean" : "data_std");
  std::string name = stem;
  for (int copy = 2; is_statistic(context, name); ++copy) name = fmt::format("{}.{}", stem, copy);
  return name;
}

template <Statistic::Kind Kind>
Object statistic(Context& context, const Arguments& a) {
  const Value of = to_floats(context, a[0]);
  for (const op::Input* input : context.inputs_of(of)) {
    if (input->role == op::Role::Data || is_statistic(context, input->name)) continue;
    const std::string used = input->role == op::Role::Variable   ? fmt::format("`{}`", input->name)
                             : input->role == op::Role::Argument ? "a step of `scan`"
                                                                 : "a random draw, the batch or the step";
    fail("statistics are measured once, from the data alone, but {} depends on {}", describe(a[0]), used);
  }
  for (const Statistic& known : context.statistics) {
    if (known.kind != Kind || !same_expression(context, known.of, of.id)) continue;
    return context.input(known.variable, op::Role::Variable, of.type());
  }
  const std::string name = name_for(context, Kind, a[0].label);
  context.statistics.push_back({name, Kind, of.id});
  return context.variable(name, Variable::Kind::Statistic, of.filled(Kind == Statistic::Kind::Mean ? 0 : 1));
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
