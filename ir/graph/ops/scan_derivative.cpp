// The derivative of a scan is a scan in the other direction.
//
// The body and its derivative are first built as one joint graph, and then cut in two. The forward half is a twin of
// the original scan that also stacks residuals; `simplify` merges the twins, so the loop runs once.
#include <algorithm>
#include <array>
#include <set>

#include "ir/graph/copy.h"
#include "ir/graph/differentiate.h"
#include "ir/graph/ops/rules.h"

namespace nnc::op {
namespace {

/// Whether storing the value costs less than computing it again.
bool is_dear(const Op& op) {
  if (const auto* kind = std::get_if<Elementwise>(&op)) {
    using enum Elementwise;
    constexpr std::array dear{Sqrt, Exp, Expm1, Log, Log1p, Sin, Cos, Tanh, Sigmoid, Erf, Pow};
    return std::ranges::count(dear, *kind) > 0;
  }
  return std::holds_alternative<Contract>(op) || std::holds_alternative<Reduce>(op) ||
         std::holds_alternative<OverlapAdd>(op) || std::holds_alternative<ScatterAdd>(op) ||
         std::holds_alternative<Result>(op);
}

/// Chooses the values of the forward half that the backward half reads from stacks.
class Residuals {
 public:
  Residuals(const Scan& scan, const Graph& joint) : joint_(joint) {
    const auto inputs = joint.inputs().begin();
    const auto sequences = inputs + scan.body.carries;
    const auto invariants = sequences + scan.sequences;
    backward_ =
        downstream(joint, {inputs + std::ssize(scan.body.graph->inputs()), joint.inputs().end()}, Path::Computation);
    at_hand_ = downstream(joint, {inputs, invariants}, Path::Computation);
    at_hand_.flip();
    std::for_each(sequences, invariants, [&](ValueId id) { at_hand_[index_of(id)] = true; });
  }

  std::set<ValueId> choose(const std::vector<ValueId>& results) {
    const std::set<ValueId> read = read_by_backward_half(results);
    for (const ValueId id : read) {
      if (!at_hand_[index_of(id)] && must_be_stored(id)) save(id);
    }
    for (const ValueId id : read) save_or_recompute(id);
    return saved_;
  }

 private:
  [[nodiscard]] std::set<ValueId> read_by_backward_half(const std::vector<ValueId>& results) const {
    std::set<ValueId> read(results.begin(), results.end());
    for (size_t i = joint_.size(); i-- > 0;) {
      if (backward_[i] && read.erase(id_at(i)) > 0) {
        read.insert(joint_[id_at(i)].operands.begin(), joint_[id_at(i)].operands.end());
      }
    }
    return read;
  }

  [[nodiscard]] bool must_be_stored(ValueId id) const {
    return std::holds_alternative<Input>(joint_[id].op) || is_dear(joint_[id].op);
  }

  void save(ValueId id) {
    saved_.insert(id);
    at_hand_[index_of(id)] = true;
  }

  /// A cheap value is computed again, unless that would take more residuals than the value itself.
  void save_or_recompute(ValueId value) {
    std::set<ValueId> seen;
    std::vector<ValueId> missing;
    int64_t missing_size = 0;
    for (std::vector pending{value}; !pending.empty();) {
      const ValueId id = pending.back();
      pending.pop_back();
      if (at_hand_[index_of(id)] || !seen.insert(id).second) continue;
      if (must_be_stored(id)) {
        missing.push_back(id);
        missing_size += element_count(joint_[id].type.shape);
        if (missing_size > element_count(joint_[value].type.shape)) return save(value);
      } else {
        pending.insert(pending.end(), joint_[id].operands.begin(), joint_[id].operands.end());
      }
    }
    for (const ValueId id : missing) save(id);
    for (const ValueId id : seen) at_hand_[index_of(id)] = true;
  }

  const Graph& joint_;
  Marks backward_;  // needs a cotangent
  Marks at_hand_;   // in the backward half, with no further residual
  std::set<ValueId> saved_;
};

/// An input of the joint graph, or a residual, and the operand of the backward scan that supplies it.
struct Feed {
  ValueId inside{};
  Value operand;
};

/// The stacks of `residuals`, from a twin of the scan.
std::vector<Feed> stack_residuals(Value node, const Graph& joint, const std::set<ValueId>& residuals) {
  if (residuals.empty()) return {};
  Scan twin = *node.as<Scan>();
  std::vector<ValueId> outputs = output_values(*twin.body.graph);
  outputs.resize(twin.body.carries);
  outputs.insert(outputs.end(), residuals.begin(), residuals.end());
  twin.body.graph = cut(joint, twin.body.graph->inputs(), outputs);

  const std::vector<Value> results = node.builder->add_several(twin, node.operands());
  std::vector<Feed> feeds;
  for (size_t i = twin.body.carries; i < outputs.size(); ++i) feeds.push_back({outputs[i], results[i]});
  return feeds;
}

}  // namespace

std::vector<Received> derivative(const Scan& forward, const ReverseOfSeveral& reverse) {
  const auto& [node, cotangents, active] = reverse;
  const Graph& body = *forward.body.graph;
  const int invariants = forward.body.carries + forward.sequences;

  Marks seeded;
  for (const auto& cotangent : cotangents) seeded.push_back(cotangent.has_value());
  const Marks varies = inputs_using(forward.body, active, Path::Derivative);
  const Marks matters = operands_used(forward.body, seeded, Path::Derivative);
  std::vector<int> wanted;
  for (int i = 0; i < active.size(); ++i) {
    if (varies[i] && matters[i]) wanted.push_back(i);
  }
  const auto carries = static_cast<int>(std::ranges::lower_bound(wanted, forward.body.carries) - wanted.begin());

  Graph joint = body;
  Builder inside{joint, node.builder->origin};
  std::vector<Feed> feeds;
  std::vector<Seed> seeds;
  for (int i = 0; i < cotangents.size(); ++i) {
    if (i < forward.body.carries ? !(varies[i] && matters[i]) : !seeded[i]) continue;
    const Value output = inside[body.outputs[i].value];
    seeds.push_back({output, inside.input("g", Role::Argument, output.type())});
    feeds.push_back({seeds.back().cotangent.id, seeded[i] ? *cotangents[i] : node.operand(i).filled(0)});
  }
  std::vector<Value> inputs;
  for (const int i : wanted) inputs.push_back(inside[body.inputs()[i]]);
  const std::vector<Received> pulled = pull_back(inside, seeds, inputs);

  // An invariant's terms are stacked apart, so that only sums stand between each product and its total.
  std::vector<ValueId> outputs;
  std::vector<int> receivers;
  std::vector<Received> received(active.size());
  for (int k = 0; k < wanted.size(); ++k) {
    const auto& [terms, guarded] = pulled[k];
    received[wanted[k]].guarded = guarded && k >= carries;
    if (wanted[k] >= invariants) {
      for (const Value term : terms) outputs.push_back(term.id);
    } else if (k < carries || !terms.empty()) {
      outputs.push_back(terms.empty() ? inputs[k].filled(0).id : total(terms)->id);
    }
    receivers.resize(outputs.size(), wanted[k]);
  }

  for (const Feed& feed : stack_residuals(node, joint, Residuals(forward, joint).choose(outputs)))
    feeds.push_back(feed);
  const int sequences = static_cast<int>(feeds.size()) - carries + forward.sequences;
  for (size_t i = forward.body.carries; i < active.size(); ++i) feeds.push_back({body.inputs()[i], node.operand(i)});

  for (size_t i = 0; i < joint.size(); ++i) joint.origin(id_at(i)) = backward(joint[id_at(i)].origin);
  std::vector<ValueId> arguments;
  std::vector<Value> operands;
  for (const Feed& feed : feeds) {
    arguments.push_back(feed.inside);
    operands.push_back(feed.operand);
  }
  const Scan reversed{{cut(joint, arguments, outputs), carries, forward.body.passes}, sequences, !forward.reverse};
  const std::vector<Value> results = node.builder->add_several(reversed, operands);

  for (size_t k = 0; k < results.size(); ++k) {
    const int i = receivers[k];
    if (active[i]) received[i].terms.push_back(i >= invariants ? sum(results[k], {0}) : results[k]);
  }
  return received;
}

}  // namespace nnc::op
