#include "ir/graph/differentiate.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "ir/graph/ops/rules.h"

namespace nnc {
namespace {

/// Whether a shared value gets one cotangent for each example, or their sum.
enum class Over : uint8_t { Example, Batch };

/// A primitive's rule for what it is asked, which is a `Reverse` or a `ReverseOfSeveral`.
template <class Answer, class Question>
Answer derivative(const Op& op, const Question& question) {
  const auto rule = [&]<class Primitive>(const Primitive& primitive) -> Answer {
    if constexpr (requires { op::derivative(primitive, question); }) return op::derivative(primitive, question);
    throw std::logic_error("the sweep asks this primitive for no derivative");
  };
  return std::visit(rule, op);
}

/// Whether what `y` sends to this operand is 0 wherever some `Select` did not take it.
bool is_guarded(const op::Reverse& reverse) {
  const Value y = reverse.y;
  if (y.is(op::Elementwise::Select) || (y.is(op::Elementwise::Scale) && reverse.operand == 1)) return true;
  return reverse.g.guarded && y.as<op::Contract>() == nullptr && y.as<op::BatchSum>() == nullptr;
}

/// One pass from the seeds back to the wanted values, which sends each value's cotangent to its operands.
class Sweep {
 public:
  Sweep(Builder& caller, Over over) : caller_(caller), builder_{caller.graph}, over_(over) {}

  std::vector<Received> run(const std::vector<Seed>& seeds, const std::vector<Value>& wanted) {
    std::vector<ValueId> sources;
    std::vector<ValueId> roots;
    for (const Value value : wanted) sources.push_back(value.id);
    for (const Seed& seed : seeds) roots.push_back(seed.value.id);
    const std::vector<ValueId> way = between(builder_.graph, sources, roots, Path::Derivative);
    active_ = only(builder_.graph, way);

    for (const auto& [value, cotangent] : seeds) {
      if (active_[index_of(value.id)]) receive(value.id, {builder_[cotangent.id]});
    }
    std::for_each(way.rbegin(), way.rend(), [&](ValueId id) { visit(builder_[id]); });

    std::vector<Received> results;
    for (const ValueId id : sources) {
      results.push_back(received_[id]);
      for (Value& term : results.back().terms) term.builder = &caller_;
    }
    return results;
  }

 private:
  void receive(ValueId id, op::Cotangent term) {
    Received& received = received_[id];
    received.terms.push_back(term.value);
    received.guarded = received.guarded && term.guarded;
  }

  void send(Value y, size_t operand, op::Cotangent term) {
    const Value x = y.operand(operand);
    const bool from_examples = y.node().per_example || y.as<op::BatchSum>() != nullptr;
    if (over_ == Over::Batch && from_examples && !x.node().per_example) term.value = batch_sum(term.value);
    receive(x.id, term);
  }

  void visit(Value y) {
    const Received& received = received_[y.id];
    if (received.terms.empty() && !results_.contains(y.id)) return;
    builder_.origin = backward(y.node().origin);
    if (y.node().has_results()) return visit_several(y);
    if (y.as<op::Concat>() != nullptr) return visit_concat(y, {*total(received.terms), received.guarded});

    std::optional<Value> g;
    for (size_t k = 0; k < y.node().operands.size(); ++k) {
      if (!active_[index_of(y.operand(k).id)] || !leads(builder_.graph, y.node(), k, Path::Derivative)) continue;
      if (const auto* result = y.as<op::Result>()) {
        std::vector<Value>& terms = results_[y.operand(0).id][result->index];
        terms.insert(terms.end(), received.terms.begin(), received.terms.end());
        continue;
      }
      if (y.as<op::BatchSum>() != nullptr && over_ == Over::Example) {
        throw Error("`grad` is taken for one example, so it cannot pass through a mean over the batch",
                    caller_.origin.span, {{y.node().origin.span, "this looks across the batch"}});
      }
      if (!g) g = total(received.terms);
      const op::Reverse reverse{y, {*g, received.guarded}, k};
      send(y, k, {derivative<Value>(y.node().op, reverse), is_guarded(reverse)});
    }
  }

  void visit_concat(Value y, op::Cotangent g) {
    const std::vector<Value> parts = op::concat_derivative(y, g.value);
    for (size_t k = 0; k < parts.size(); ++k) {
      if (active_[index_of(y.operand(k).id)]) send(y, k, {parts[k], g.guarded});
    }
  }

  void visit_several(Value y) {
    op::ReverseOfSeveral reverse{y, std::vector<std::optional<Value>>(y.node().results.size())};
    for (const auto& [index, terms] : results_[y.id]) reverse.cotangents[index] = total(terms);
    for (const ValueId id : y.node().operands) reverse.active.push_back(active_[index_of(id)]);
    const auto received = derivative<std::vector<Received>>(y.node().op, reverse);
    for (size_t k = 0; k < received.size(); ++k) {
      for (const Value term : received[k].terms) send(y, k, {term, received[k].guarded});
    }
  }

  Builder& caller_;
  Builder builder_;
  Over over_;
  Marks active_;
  std::unordered_map<ValueId, Received> received_;
  std::map<ValueId, std::map<int, std::vector<Value>>> results_;  // by node, then by result
};

std::vector<Value> gradients(Value u, const std::vector<Value>& values, Over over) {
  const Origin& origin = u.builder->origin;
  if (u.type() != Type{}) fail(origin.span, "only a float scalar has a gradient, but this is {}", to_string(u.type()));
  for (const Value x : values) {
    if (x.dtype() != DType::Float) fail(origin.span, "there is no gradient with respect to {}", to_string(x.type()));
  }

  Builder builder{u.builder->graph, backward(origin)};
  const Seed seed{u, builder.constant(1)};
  const std::vector<Received> received = Sweep(builder, over).run({seed}, values);
  std::vector<Value> results;
  for (size_t i = 0; i < values.size(); ++i) {
    if (over == Over::Batch) builder.origin = backward(values[i].node().origin);
    const std::optional<Value> gradient = total(received[i].terms);
    results.push_back({u.builder, gradient ? gradient->id : builder.constant(0, values[i].type()).id});
  }
  return results;
}

}  // namespace

Origin backward(const Origin& origin) { return {origin.span, origin.layer, "", Part::Backward}; }

Value grad(Value u, Value x) { return gradients(u, {x}, Over::Example)[0]; }

std::vector<Value> batch_gradients(Value objective, const std::vector<Value>& values) {
  if (objective.node().per_example) throw std::logic_error("a batch's objective must be shared");
  return gradients(objective, values, Over::Batch);
}

std::vector<Received> pull_back(Builder& builder, const std::vector<Seed>& seeds, const std::vector<Value>& values) {
  return Sweep(builder, Over::Example).run(seeds, values);
}

std::optional<Value> total(const std::vector<Value>& terms) {
  std::optional<Value> result;
  for (const Value term : terms) result = result ? *result + term : term;
  return result;
}

}  // namespace nnc
