#include "compiler/frontend/elaborate/prune.h"

#include <utility>

#include "ir/graph/copy.h"
#include "ir/graph/dependence.h"

namespace nnc::frontend {
namespace {

/// Every mention of a value, except in the lists of variables and statistics.
std::vector<ValueId*> uses(Model& model) {
  std::vector<ValueId*> all;
  for (Field& field : model.fields) {
    all.push_back(&field.value);
    if (field.draw) all.push_back(&*field.draw);
  }
  for (NamedValue& output : model.outputs) all.push_back(&output.value);
  for (Stage& stage : model.stages) {
    all.push_back(&stage.loss);
    for (NamedValue& metric : stage.metrics) all.push_back(&metric.value);
    for (Pool& pool : stage.pools) all.insert(all.end(), {&pool.value, &pool.numerator, &pool.denominator});
    for (Trained& trained : stage.trained) all.insert(all.end(), {&trained.parameter, &trained.gradient});
    for (Variable& state : stage.optimizer_state) all.insert(all.end(), {&state.value, &state.initial});
    for (Update& update : stage.updates) all.insert(all.end(), {&update.variable, &update.next});
  }
  return all;
}

}  // namespace

std::vector<bool> reached(const Graph& graph, std::vector<ValueId> values, const Needs& needs, size_t first) {
  std::vector<bool> marks(graph.size() - first);
  const auto is_done = [&](ValueId id) { return index_of(id) < first || marks[index_of(id) - first]; };
  while (!values.empty()) {
    for (const ValueId id : used_by(graph, std::exchange(values, {}), Path::Computation, is_done)) {
      marks[index_of(id) - first] = true;
      for (auto [need, end] = needs.equal_range(id); need != end; ++need) values.push_back(need->second);
    }
  }
  return marks;
}

Model pruned(const Graph& graph, Model model, Model other_mode) {
  std::vector<ValueId> roots;
  for (Model* either : {&model, &other_mode}) {
    for (const ValueId* id : uses(*either)) roots.push_back(*id);
  }
  Needs needs;
  std::map<std::string, ValueId> by_name;
  for (const Variable& variable : model.variables) {
    needs.emplace(variable.value, variable.initial);
    by_name.emplace(variable.name, variable.value);
  }
  for (const Statistic& statistic : model.statistics) needs.emplace(by_name.at(statistic.variable), statistic.of);
  const std::vector<bool> live = reached(graph, std::move(roots), needs);
  std::erase_if(model.variables, [&](const Variable& variable) { return !live[index_of(variable.value)]; });
  std::erase_if(model.statistics, [&](const Statistic& s) { return !live[index_of(by_name.at(s.variable))]; });

  std::vector<ValueId*> mentions = uses(model);
  for (Variable& variable : model.variables) mentions.insert(mentions.end(), {&variable.value, &variable.initial});
  for (Statistic& statistic : model.statistics) mentions.push_back(&statistic.of);
  std::vector<ValueId> values;
  for (const ValueId* id : mentions) values.push_back(*id);
  values = Copier(graph, model.graph)(values);
  for (size_t i = 0; i < values.size(); ++i) *mentions[i] = values[i];
  return model;
}

}  // namespace nnc::frontend
