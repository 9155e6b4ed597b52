// `scan`. Its function is evaluated once, in the model's own graph, on placeholders. What depends on them is then
// cut out as the body, so everything else that the function computes stays outside the loop.
#include <unordered_set>

#include "compiler/frontend/builtins/builtins.h"
#include "ir/graph/copy.h"
#include "ir/graph/dependence.h"
#include "ir/graph/ops/rules.h"

namespace nnc::frontend {
namespace {

/// The tensors of nested tuples, in order. `none` has none.
void flatten(Context& context, const Object& tree, std::vector<Array>& leaves) {
  context.spend(1);
  if (tree.is_tuple()) {
    for (const Object& part : tree.as<Sequence>()->items()) flatten(context, part, leaves);
  } else if (!tree.is<None>()) {
    leaves.push_back(to_array(context, tree));
  }
}

std::vector<Array> leaves_of(Context& context, const Object& tree) {
  std::vector<Array> leaves;
  flatten(context, tree, leaves);
  return leaves;
}

/// Tuples like `tree`, around the next leaves.
Object rebuild(const Object& tree, const Array*& leaf) {
  if (!tree.is_tuple()) return tree.is<None>() ? tree : *leaf++;
  std::vector<Object> parts;
  for (const Object& part : tree.as<Sequence>()->items()) parts.push_back(rebuild(part, leaf));
  return tuple(std::move(parts));
}

bool same_tuples(const Object& a, const Object& b) {
  if (!a.is_tuple() || !b.is_tuple()) return a.is_tuple() == b.is_tuple() && a.is<None>() == b.is<None>();
  return std::ranges::equal(a.as<Sequence>()->items(), b.as<Sequence>()->items(), same_tuples);
}

/// One evaluation of the function.
struct Trace {
  size_t first = 0;                // of its nodes
  std::vector<Value> operands;     // carries, then sequences
  std::vector<ValueId> arguments;  // what stands for each of them
  std::vector<Array> carries;      // the next ones
  Object rows;
  std::vector<Derivative> derivatives;
};

Trace trace(Context& context, const Arguments& a, const std::vector<Array>& carries, const std::vector<Array>& xs) {
  Trace trace{context.graph.size()};
  std::vector<Array> placeholders;
  const auto stand_in = [&](const Array& operand, const Type& type) {
    placeholders.push_back({context.placeholder(type), operand.classes});
    trace.operands.push_back(operand.value);
    trace.arguments.push_back(placeholders.back().value.id);
  };
  for (const Array& carry : carries) stand_in(carry, carry.value.type());
  for (const Array& x : xs) stand_in(x, {x.value.dtype(), {x.value.shape().begin() + 1, x.value.shape().end()}});
  const Array* leaf = placeholders.data();
  Object carry = rebuild(a[1], leaf);
  Object x = rebuild(a[2], leaf);

  context.loops.emplace_back();
  const Object result = context.call(a[0], {std::move(carry), std::move(x)});
  if (const auto iteration = context.loops.back().iteration) {
    trace.operands.push_back(context.builder.add(op::Iota{xs[0].value.shape()[0]}));
    trace.arguments.push_back(iteration->id);
  }
  trace.derivatives = std::move(context.loops.back().derivatives);
  context.loops.pop_back();

  if (!result.is_tuple() || result.as<Sequence>()->items().size() != 2) {
    fail("{} must return a pair, `(carry, y)`", describe(a[0]));
  }
  const Object& next = result.as<Sequence>()->items()[0];
  if (!same_tuples(a[1], next)) fail("{} must return a carry with as many parts as it is given", describe(a[0]));
  trace.carries = leaves_of(context, next);
  trace.rows = result.as<Sequence>()->items()[1];
  return trace;
}

/// A first carry such as `0` widens to what the function makes of it. Says whether any did.
bool widen(std::vector<Array>& carries, const std::vector<Array>& nexts, const Object& function) {
  bool widened = false;
  for (size_t i = 0; i < carries.size(); ++i) {
    Array& carry = carries[i];
    const Value next = nexts[i].value;
    if (carry.value.shape() != next.shape()) {
      fail("the carry starts with the shape {}, but {} returns it with {}", to_string(carry.value.shape()),
           describe(function), to_string(next.shape()));
    }
    const DType dtype = promoted(carry.value.dtype(), next.dtype());
    if (dtype == carry.value.dtype() && (carry.classes == 0 || carry.classes == nexts[i].classes)) continue;
    carry = {convert(carry.value, dtype)};
    widened = true;
  }
  return widened;
}

/// What the carries and rows that `values` use stand for, at this step or an earlier one.
std::vector<ValueId> sources_of(Context& context, const Trace& trace, std::vector<ValueId> values) {
  std::vector<ValueId> sources;
  Marks seen(trace.arguments.size());
  while (!values.empty()) {
    const std::vector<ValueId> used =
        used_by(context.graph, std::exchange(values, {}), Path::Derivative, before(id_at(trace.first)));
    context.spend_on_items(used.size());
    for (size_t i = 0; i < seen.size(); ++i) {
      if (seen[i] || !std::ranges::binary_search(used, trace.arguments[i])) continue;
      seen[i] = true;
      sources.push_back(trace.operands[i].id);
      if (i < trace.carries.size()) sources.push_back(values.emplace_back(trace.carries[i].value.id));
    }
  }
  return sources;
}

/// A `grad` in the body sees one step. That is the whole derivative only if nothing brings its variable into the step.
void check_derivatives(Context& context, const Trace& trace) {
  for (Derivative derivative : trace.derivatives) {
    if (index_of(derivative.by) >= trace.first) continue;
    const std::vector<ValueId> sources = sources_of(context, trace, derivative.of);
    const std::vector<ValueId> used = used_by(context.graph, sources, Path::Derivative, before(derivative.by));
    context.spend_on_items(used.size());
    if (std::ranges::binary_search(used, derivative.by)) {
      throw Error(fmt::format("`grad` sees one step of `scan`, but {} also reaches this value through the carry or the "
                              "rows",
                              derivative.by_name),
                  derivative.span,
                  {{{},
                    "take the `grad` outside the `scan`; or for this step's part alone, put `stop_gradient` around "
                    "the carry and the row"}});
    }
    derivative.of.insert(derivative.of.end(), sources.begin(), sources.end());
    if (!context.loops.empty()) context.loops.back().derivatives.push_back(std::move(derivative));
  }
}

/// Cheaper to repeat inside the loop than to hand to it. But a `grad` by a float from before the loop must find it.
bool is_free(const Node& node, bool is_earlier) {
  if (is_earlier && node.type.dtype == DType::Float) return false;
  return op::is_view(node.op) || std::holds_alternative<op::Constant>(node.op) ||
         std::holds_alternative<op::Iota>(node.op);
}

/// The values from outside the loop that its body uses.
std::vector<ValueId> invariants(const Graph& graph, const Trace& trace, std::vector<ValueId> pending) {
  std::vector<bool> varies(graph.size() - trace.first);
  const auto in_loop = [&](ValueId id) { return index_of(id) >= trace.first && varies[index_of(id) - trace.first]; };
  for (const ValueId id : trace.arguments) varies[index_of(id) - trace.first] = true;
  for (size_t i = trace.first; i < graph.size(); ++i) {
    if (std::ranges::any_of(graph[id_at(i)].operands, in_loop)) varies[i - trace.first] = true;
  }
  std::vector<ValueId> found;
  for (std::unordered_set<ValueId> seen; !pending.empty();) {
    const ValueId id = pending.back();
    pending.pop_back();
    if (!seen.insert(id).second) continue;
    if (in_loop(id) || is_free(graph[id], index_of(id) < trace.first)) {
      pending.insert(pending.end(), graph[id].operands.begin(), graph[id].operands.end());
    } else {
      found.push_back(id);
    }
  }
  std::ranges::sort(found);
  return found;
}

int64_t length_of(const std::vector<Array>& xs) {
  if (xs.empty()) fail("there is nothing to run along; `iota(n)` gives n steps");
  for (const Array& x : xs) {
    if (x.value.rank() == 0) fail("a scalar has no axis to run along; `iota(n)` gives n steps");
    if (x.value.shape()[0] != xs[0].value.shape()[0]) {
      fail("sequences of the shapes {} and {} differ in length", to_string(xs[0].value.shape()),
           to_string(x.value.shape()));
    }
  }
  return xs[0].value.shape()[0];
}

Object scanned(Context& context, const Arguments& a) {
  std::vector<Array> carries = leaves_of(context, a[1]);
  const std::vector<Array> xs = leaves_of(context, a[2]);
  op::Scan loop{{.carries = static_cast<int>(carries.size()), .passes = length_of(xs)}};
  loop.reverse = to_bool(a[3], "`reverse`");

  Trace body = trace(context, a, carries, xs);
  while (widen(carries, body.carries, a[0])) body = trace(context, a, carries, xs);
  check_derivatives(context, body);
  loop.sequences = static_cast<int>(body.operands.size()) - loop.body.carries;

  std::vector<Array> results = body.carries;
  for (size_t i = 0; i < carries.size(); ++i) {
    const DType dtype = carries[i].value.dtype();
    if (results[i].value.dtype() != dtype) results[i] = {convert(results[i].value, dtype)};
  }
  flatten(context, body.rows, results);
  std::vector<ValueId> outputs;
  for (const Array& result : results) outputs.push_back(result.value.id);
  if (outputs.empty()) fail("{} returns nothing", describe(a[0]));
  for (const ValueId id : invariants(context.graph, body, outputs)) {
    body.operands.push_back(context.builder[id]);
    body.arguments.push_back(id);
  }
  context.spend(context.graph.size() - body.first);
  loop.body.graph = cut(context.graph, body.arguments, outputs);

  const std::vector<Value> values = context.builder.add_several(loop, body.operands);
  for (size_t i = 0; i < results.size(); ++i) results[i].value = values[i];
  const Array* leaf = results.data();
  Object last = rebuild(a[1], leaf);
  return tuple({std::move(last), rebuild(body.rows, leaf)});
}

}  // namespace

Builtins loop_builtins() { return {{"scan", scanned}}; }

}  // namespace nnc::frontend
