// RNN, GRU and LSTM, as a layer for each direction.
#include <algorithm>
#include <array>
#include <cctype>

#include "compiler/onnx/import/translate.h"
#include "compiler/onnx/import/weights.h"

namespace nnc::onnx {
namespace {

using Words = std::vector<std::string>;

struct Activation {
  std::string pattern;                        // a function's name, or an expression of `x`, alpha and beta
  std::vector<std::optional<double>> usuals;  // for those of alpha and beta that it takes
};

std::string kind_of(const Call& c) { return c.node.op == "LSTM" ? "lstm" : c.node.op == "GRU" ? "gru" : "rnn"; }

Words usual_activations(const std::string& op) {
  return op == "RNN" ? Words{"tanh"} : op == "GRU" ? Words{"sigmoid", "tanh"} : Words{"sigmoid", "tanh", "tanh"};
}

/// The names of the functions of all directions. Each activation takes the next alpha and beta, if it has a use for
/// them.
Words read_activations(Call& c, int64_t directions) {
  static const std::map<std::string, Activation> known{{"relu", {"relu"}},
                                                       {"tanh", {"tanh"}},
                                                       {"sigmoid", {"sigmoid"}},
                                                       {"softsign", {"softsign"}},
                                                       {"softplus", {"softplus"}},
                                                       {"leakyrelu", {"leaky_relu(x, {})", {0.01}}},
                                                       {"thresholdedrelu", {"threshold(x, {})", {1}}},
                                                       {"elu", {"elu(x, {})", {1}}},
                                                       {"hardsigmoid", {"hard_sigmoid(x, {}, {})", {0.2, 0.5}}},
                                                       {"affine", {"{} * x + {}", {{}, {}}}},
                                                       {"scaledtanh", {"{} * tanh({} * x)", {{}, {}}}}};
  const Words usual = usual_activations(c.node.op);
  Words names = c.attribute<Words>("activations").value_or(Words{});
  for (int64_t i = 0; i < directions && !c.node.attributes.contains("activations"); ++i)
    names.insert(names.end(), usual.begin(), usual.end());
  if (names.size() != usual.size() * directions) fail("it needs {} activations for each direction", usual.size());

  const std::array settings{"activation_alpha", "activation_beta"};
  std::array<std::vector<double>, 2> unused;
  for (size_t k = 0; k < 2; ++k) unused[k] = c.attribute<std::vector<double>>(settings[k]).value_or(unused[k]);
  for (std::string& name : names) {
    std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
    if (!known.contains(name)) fail("the activation `{}` is not supported", printable(name));
    const auto& [pattern, usuals] = known.at(name);
    // ONNX Runtime's RNN has a value for each direction, even for one that has no use for it.
    for (size_t k = usuals.size(); k < 2 && c.node.op == "RNN"; ++k) {
      if (unused[k].size() == 2) unused[k].erase(unused[k].begin());
    }
    std::array<std::string, 2> numbers;
    for (size_t k = 0; k < usuals.size(); ++k) {
      const std::optional<double> value = unused[k].empty() ? usuals[k] : unused[k].front();
      if (!value) fail("its attribute `{}` lacks a value for `{}`", settings[k], name);
      if (!unused[k].empty()) unused[k].erase(unused[k].begin());
      numbers[k] = c.script.number(*value);
    }
    name = usuals.empty() ? pattern : c.script.function(fmt::format(fmt::runtime(pattern), numbers[0], numbers[1]));
  }
  return names;
}

/// A layer of the prelude if it has one with this cell.
std::string constructor(Call& c, const Words& activations, size_t gates, int64_t features, int64_t hidden) {
  const std::string& op = c.node.op;
  const std::string bias = c.has(3) ? "" : ", bias = false";
  const bool resets_first = op == "GRU" && !c.flag("linear_before_reset");
  if (activations == usual_activations(op) && !resets_first)
    return fmt::format("{}({}, {}{})", op, features, hidden, bias);
  if (activations == Words{"relu"})
    return fmt::format("RNN({}, {}, nonlinearity = \"relu\"{})", features, hidden, bias);
  return fmt::format("Recurrent({}, {}, {}, {}_cell({}{}){})", features, hidden, gates, kind_of(c), joined(activations),
                     resets_first ? ", resets_first = true" : "", bias);
}

std::string declare_layer(Call& c, const Words& activations, int64_t direction, int64_t features, int64_t hidden) {
  // ONNX has z, r, h for the prelude's r, z, n, and i, o, f, c for its i, f, g, o.
  static const std::map<std::string, std::vector<double>> orders{
      {"RNN", {0}}, {"GRU", {1, 0, 2}}, {"LSTM", {0, 2, 3, 1}}};
  const std::vector<double>& order = orders.at(c.node.op);
  const auto gates = std::ssize(order);
  const auto reordered = [&](const Term& x, const Shape& shape) {
    return reshape(
        gather(reshape(x, {gates, product(shape) / gates}), constant(c.script, DType::Int, {gates}, order), 0), shape);
  };
  // Each input is cut up between directions and parts, but no element of it is saved twice.
  const auto weights = [&](size_t input) {
    Term x = c.known(input);
    x.derived = false;
    note_saved(x, c.known(1).source + c.known(2).source);
    x.origins.clear();
    return row_of(x, direction);
  };
  const int64_t rows = product({gates, hidden});
  std::map<std::string, Term> parts{{"weight_ih_l0", reordered(weights(1), {rows, features})},
                                    {"weight_hh_l0", reordered(weights(2), {rows, hidden})}};
  if (c.has(3)) {
    const Term both = reshape(weights(3), {2, rows});
    parts.emplace("bias_ih_l0", reordered(row_of(both, 0), {rows}));
    parts.emplace("bias_hh_l0", reordered(row_of(both, 1), {rows}));
  }
  return c.layer(kind_of(c), constructor(c, activations, order.size(), features, hidden), parts,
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
  for (const Term& state : given.states) parts.push_back(for_one(row_of(state, direction), given.x, {hidden}));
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
  const Words activations = read_activations(c, directions);
  if (c.node.op == "LSTM") c.only("input_forget", 0);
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
  for (size_t input = 5; input < (c.node.op == "LSTM" ? 7 : 6); ++input) {
    all.states.push_back(c.optional(input) ? batch_second(input)
                                           : expand(scalar(c.script, 0), {directions, all.x.shape[1], hidden}));
  }
  std::vector<std::string> layers;
  for (int64_t i = 0, each = std::ssize(activations) / directions; i < directions; ++i) {
    const Words own(activations.begin() + i * each, activations.begin() + (i + 1) * each);
    layers.push_back(declare_layer(c, own, i, all.x.shape[2], hidden));
  }

  Terms outputs = run_each(all, layers, way == "reverse", hidden);
  for (Term& output : outputs) output = batch_first ? move_axis(output, output.rank() - 2, 0) : output;
  return outputs;
}

}  // namespace

Rules recurrent_rules() { return {{"RNN", recurrent}, {"GRU", recurrent}, {"LSTM", recurrent}}; }

}  // namespace nnc::onnx
