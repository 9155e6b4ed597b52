// RNN, GRU and LSTM, as a layer for each direction.
#include <algorithm>

#include "compiler/onnx/import/translate.h"

namespace nnc::onnx {
namespace {

struct Cell {
  std::string module;
  std::string options;
  std::vector<double> gates;  // for each of the prelude's gates, its place in ONNX
};

Cell read_cell(Call& c, int64_t directions) {
  const auto activations = c.attribute<std::vector<std::string>>("activations");
  const auto uses = [&](const std::vector<std::string>& each) {
    std::vector<std::string> all;
    for (int64_t i = 0; i < directions; ++i) all.insert(all.end(), each.begin(), each.end());
    return !activations || *activations == all;
  };
  if (c.node.op == "RNN" && uses({"Tanh"})) return {"RNN", "", {0}};
  if (c.node.op == "RNN" && uses({"Relu"})) return {"RNN", ", nonlinearity = \"relu\"", {0}};
  // ONNX has z, r, h for the prelude's r, z, n, and i, o, f, c for its i, f, g, o.
  if (c.node.op == "GRU" && uses({"Sigmoid", "Tanh"}))
    return {c.flag("linear_before_reset") ? "GRU" : "ResetFirstGRU", "", {1, 0, 2}};
  c.only("input_forget", 0);
  if (c.node.op == "LSTM" && uses({"Sigmoid", "Tanh", "Tanh"})) return {"LSTM", "", {0, 2, 3, 1}};
  fail("`activations = [{}]` is not supported", printable(joined(*activations)));
}

Term row(const Term& x, int64_t index) {
  if (x.shape[x.axis(0)] == 1 && index == 0) return squeeze(x, 0);
  return gather(x, scalar(*x.script, static_cast<double>(index), DType::Int), 0);
}

std::string declare_layer(Call& c, const Cell& cell, int64_t direction, int64_t features, int64_t hidden) {
  const auto gates = std::ssize(cell.gates);
  const auto reordered = [&](const Term& x, const Shape& shape) {
    const Term order = constant(c.script, DType::Int, {gates}, cell.gates);
    return reshape(gather(reshape(x, {gates, product(shape) / gates}), order, 0), shape);
  };
  const bool custom = cell.module == "ResetFirstGRU";
  const std::string owner = custom ? "gates." : "";
  const int64_t rows = product({gates, hidden});
  std::map<std::string, Term> parts{{owner + "weight_ih_l0", reordered(row(c.known(1), direction), {rows, features})},
                                    {owner + "weight_hh_l0", reordered(row(c.known(2), direction), {rows, hidden})}};
  const bool biased = c.optional(3) || custom;
  if (biased) {
    const Term both =
        c.optional(3) ? reshape(row(c.known(3), direction), {2, rows}) : expand(scalar(c.script, 0), {2, rows});
    parts.emplace(owner + "bias_ih_l0", reordered(row(both, 0), {rows}));
    parts.emplace(owner + "bias_hh_l0", reordered(row(both, 1), {rows}));
  }
  return c.layer(
      c.node.op == "LSTM"  ? "lstm"
      : c.node.op == "GRU" ? "gru"
                           : "rnn",
      fmt::format("{}({}, {}{}{})", cell.module, features, hidden, cell.options, biased ? "" : ", bias = false"), parts,
      direction == 1 ? "_reverse" : "");
}

/// What an operator runs on. Each has the sequences on its last axis but one, or on its only axis.
struct Sequences {
  Term x;
  std::optional<Term> lengths;
  Terms states;
};

/// An expression for one example's share of `part`, which has the sequences on its first axis.
std::string for_one(const Term& part, const Term& x, const Shape& shape) {
  Term whole{.script = x.script, .shape = part.shape, .batch = x.batch < 0 ? -1 : 0};
  const Fitted fitted = align({part, whole}, whole)[0];
  if (product(fitted.shape) != product(shape)) fail("a state or a length has the wrong shape");
  return code(fitted.term, shape);
}

std::string initial_state(const Sequences& given, int64_t direction, int64_t hidden) {
  if (std::ranges::all_of(given.states, [](const Term& state) { return state.uniform() == 0; })) return "";
  std::vector<std::string> parts;
  for (const Term& state : given.states) parts.push_back(for_one(row(state, direction), given.x, {hidden}));
  return ", initial = " + (parts.size() == 1 ? parts[0] : "(" + joined(parts) + ")");
}

/// For a single sequence in each example: Y as [time, directions, sequences, hidden], then the last states as
/// [directions, sequences, hidden].
Terms run_layers(const Sequences& given, const std::vector<std::string>& layers, bool reverse, int64_t hidden) {
  Script& script = *given.x.script;
  const int64_t time = given.x.shape[0];
  const int64_t count = given.x.shape[1];
  const auto reusable = [&](const std::string& text) { return is_name(text) ? text : script.let(text); };
  const std::string x = reusable(code(given.x, {time, given.x.shape[2]}));
  const std::string length = given.lengths ? reusable(for_one(*given.lengths, given.x, {})) : "";
  const auto reversed = [&](const std::string& text) {
    return given.lengths ? fmt::format("flip_first({}, {})", text, length) : fmt::format("flip({}, 0)", text);
  };
  std::vector<Terms> results(1 + given.states.size());
  for (int64_t direction = 0; direction < std::ssize(layers); ++direction) {
    const bool backwards = reverse || direction == 1;
    const std::string arguments =
        (backwards ? reversed(x) : x) + option("length", length, "") + initial_state(given, direction, hidden);
    std::string states = fmt::format("{}({})", layers[direction], arguments);
    if (given.lengths) states = fmt::format("keep_first({}, {})", states, length);
    Term y = computed(given.x, {time, count, hidden}, backwards ? reversed(states) : states);
    y.held = {time, hidden};
    results[0].push_back(unsqueeze(y, 1));
    for (size_t i = 1; i < results.size(); ++i) {
      const std::string part = given.states.size() > 1 ? fmt::format("[{}]", i - 1) : "";
      Term last =
          computed(given.x, {1, count, hidden}, fmt::format("{}.last({}){}", layers[direction], arguments, part));
      last.held = {hidden};
      results[i].push_back(last);
    }
  }
  Terms outputs;
  for (const Terms& parts : results) outputs.push_back(concat(parts, parts[0].rank() - 3));
  return outputs;
}

/// An example that holds several sequences runs them one after another.
Terms run_each(Sequences all, const std::vector<std::string>& layers, bool reverse, int64_t hidden) {
  if (const std::optional<Term> one = single(all.x, 1))
    return run_layers({*one, all.lengths, all.states}, layers, reverse, hidden);
  constexpr int64_t most_sequences = 64;
  if (all.x.batch >= 0 && all.x.script->batch > 1) refuse_mixing();
  if (all.x.shape[1] > most_sequences) fail("an example may hold at most {} sequences", most_sequences);
  all.x.batch = -1;
  all.x = named(all.x);
  std::vector<Terms> results(1 + all.states.size());
  for (int64_t i = 0; i < all.x.shape[1]; ++i) {
    Sequences one{slice(all.x, 1, i, i + 1)};
    if (all.lengths) one.lengths = slice(*all.lengths, 0, i, i + 1);
    for (const Term& state : all.states) one.states.push_back(slice(state, 1, i, i + 1));
    const Terms parts = run_layers(one, layers, reverse, hidden);
    for (size_t k = 0; k < parts.size(); ++k) results[k].push_back(parts[k]);
  }
  Terms outputs;
  for (const Terms& parts : results) outputs.push_back(concat(parts, parts[0].rank() - 2));
  return outputs;
}

Terms recurrent(Call& c) {
  c.ignore("output_sequence");
  const std::string way = c.choice("direction", {"forward", "reverse", "bidirectional"});
  const int64_t directions = way == "bidirectional" ? 2 : 1;
  const Cell cell = read_cell(c, directions);
  const bool batch_first = c.flag("layout");
  const auto batch_second = [&](size_t input) {
    const Term x = c.floats(input);
    if (x.rank() != 3 || product(x.shape) == 0) fail("its input {} must have three axes, and not be empty", input + 1);
    return batch_first ? move_axis(x, 0, 1) : x;
  };
  const int64_t hidden = c.known(2).shape[c.known(2).axis(-1)];
  c.only("hidden_size", hidden);

  Sequences all{batch_second(0), c.optional(4)};
  if (all.lengths) all.lengths = reshape(*all.lengths, {all.x.shape[1]});
  if (all.lengths && all.lengths->uniform() == all.x.shape[0]) all.lengths.reset();
  if (all.lengths && cell.module == "ResetFirstGRU") fail("`sequence_lens` needs `linear_before_reset = 1`");
  for (size_t input = 5; input < (c.node.op == "LSTM" ? 7 : 6); ++input) {
    all.states.push_back(c.optional(input) ? batch_second(input)
                                           : expand(scalar(c.script, 0), {directions, all.x.shape[1], hidden}));
  }
  std::vector<std::string> layers;
  for (int64_t i = 0; i < directions; ++i) layers.push_back(declare_layer(c, cell, i, all.x.shape[2], hidden));

  Terms outputs = run_each(all, layers, way == "reverse", hidden);
  for (Term& output : outputs) output = batch_first ? move_axis(output, output.rank() - 2, 0) : output;
  return outputs;
}

}  // namespace

Rules recurrent_rules() { return {{"RNN", recurrent}, {"GRU", recurrent}, {"LSTM", recurrent}}; }

}  // namespace nnc::onnx
