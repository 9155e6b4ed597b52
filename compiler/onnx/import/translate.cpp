#include "compiler/onnx/import/translate.h"

#include <algorithm>
#include <array>

#include "compiler/onnx/import/magnitudes.h"
#include "compiler/onnx/import/weights.h"

namespace nnc::onnx {
namespace {

using proto::Element;

/// An expression that is longer than this gets a line of its own.
constexpr size_t longest_inline = 48;

/// What each graph takes from the allowance, which therefore also bounds loops within loops.
constexpr int64_t graph_cost = 10'000;

const Rules& rules() {
  static const Rules all = [] {
    Rules merged;
    for (const auto family :
         {elementwise_rules, shape_rules, reduction_rules, layer_rules, convolution_rules, resize_rules,
          recurrent_rules, control_rules, classical_rules, indexing_rules, quantization_rules, random_rules}) {
      merged.merge(family());
    }
    return merged;
  }();
  return all;
}

/// The values that a node reads. Those that its bodies read count twice, so that they are computed outside.
std::vector<std::string> reads(const proto::Node& node) {
  std::vector<std::string> names = node.inputs;
  for (const auto& [name, attribute] : node.attributes) {
    const auto* body = std::get_if<std::shared_ptr<const proto::Graph>>(&attribute);
    if (body == nullptr) continue;
    std::set<std::string> within;
    for (const proto::Port& output : (*body)->outputs) within.insert(output.name);
    for (const proto::Node& inner : (*body)->nodes) {
      for (std::string& read : reads(inner)) within.insert(std::move(read));
    }
    for (const std::string& read : within) names.insert(names.end(), 2, read);
  }
  std::erase(names, "");
  return names;
}

bool holds_graphs(const proto::Node& node) {
  return std::ranges::any_of(node.attributes, [](const auto& attribute) {
    return std::holds_alternative<std::shared_ptr<const proto::Graph>>(attribute.second);
  });
}

/// Moves the nodes that work on initializers alone to the front, so that a layer can see the bias that follows it.
std::vector<const proto::Node*> constants_first(const proto::Graph& graph,
                                                const std::vector<const proto::Node*>& nodes) {
  std::set<std::string> constants;
  for (const proto::Array& array : graph.initializers) constants.insert(array.name);
  std::vector<const proto::Node*> early;
  std::vector<const proto::Node*> late;
  for (const proto::Node* node : nodes) {
    const bool is_early =
        std::ranges::all_of(reads(*node), [&](const std::string& name) { return constants.contains(name); });
    (is_early ? early : late).push_back(node);
    if (is_early) constants.insert(node->outputs.begin(), node->outputs.end());
  }
  early.insert(early.end(), late.begin(), late.end());
  return early;
}

/// A line ends once it is long or has a call within a call, but it takes in an activation that follows.
bool ends_line(const std::string& text, const proto::Node& next) {
  static const std::set<std::string> light{"Relu",    "LeakyRelu", "Elu",     "Selu",      "Gelu",     "Tanh",
                                           "Sigmoid", "Identity",  "Squeeze", "Unsqueeze", "Transpose"};
  if (light.contains(next.op)) return text.size() > longest_inline * 3 / 2;
  return text.size() > longest_inline || std::ranges::count(text, '(') > 1;
}

/// A value's name, unless an exporter made it up.
std::string_view chosen_name(const std::string& name) {
  const bool chosen = std::ranges::all_of(name, [](char c) { return (c >= 'a' && c <= 'z') || c == '_'; });
  return chosen && !is_reserved(name) ? std::string_view(name) : "";
}

}  // namespace

DType dtype_of(Element element) {
  switch (element) {
    case Element::Float:
    case Element::Double:
    case Element::Float16:
    case Element::BFloat16: return DType::Float;
    case Element::Bool: return DType::Bool;
    case Element::None: fail("only tensors are supported, not sequences, maps or optional values");
    default: break;
  }
  if (element == Element::String || element < Element::None || element > Element::UInt64) {
    fail("the type {} is not supported", to_string(element));
  }
  return DType::Int;
}

std::optional<Element> narrow(Element element) {
  constexpr std::array whole{Element::Float, Element::Double, Element::Int32, Element::Int64, Element::Bool};
  return std::ranges::count(whole, element) > 0 ? std::nullopt : std::optional(element);
}

Term label_table(Script& script, const std::vector<std::string>& strings) {
  Term table = count_to(script, std::ssize(strings));
  table.narrow = Element::String;
  table.labels = std::make_shared<const std::vector<std::string>>(strings);
  return table;
}

Term to_term(Script& script, const proto::Array& array) {
  const int64_t count = product(array.shape);
  if (array.element == Element::String && array.shape.size() == 1 && count == std::ssize(array.strings))
    return label_table(script, array.strings);
  return {.script = &script,
          .dtype = dtype_of(array.element),
          .shape = array.shape,
          .values = array.values,
          .narrow = narrow(array.element),
          .wraps = array.element == Element::Int32};
}

Translation::Translation(Script& script, int64_t opset, const proto::Graph& graph, const Translation* outer)
    : script_(script), opset_(opset), graph_(graph), outer_(outer), copies_(transposed_copies(graph)) {
  for (const proto::Array& array : graph.initializers) initializers_[array.name] = &array;
}

void Translation::keep(const std::string& value, const std::string& name) {
  kept_[value] = name;
  readers_[value].insert(readers_[value].end(), 2, nullptr);
}

std::optional<Term> Translation::find(const std::string& name) const {
  if (const auto found = terms_.find(name); found != terms_.end()) return found->second;
  const auto found = initializers_.find(name);
  if (found == initializers_.end()) return outer_ != nullptr ? outer_->find(name) : std::nullopt;
  if (const auto copy = copies_.find(name); copy != copies_.end() && !terms_.contains(copy->second))
    return transpose(at(copy->second), {1, 0});
  return stored(to_term(script_, *found->second), name);
}

Term Translation::at(const std::string& name) const {
  std::optional<Term> term = find(name);
  if (!term) fail("`{}` is used before anything defines it", printable(name));
  return *std::move(term);
}

/// The nodes that the outputs need, in order. It notes who reads what.
std::vector<const proto::Node*> Translation::live_nodes() {
  std::set<std::string> needed;
  for (const proto::Port& output : graph_.outputs) {
    needed.insert(output.name);
    readers_[output.name].push_back(nullptr);
  }
  const auto is_needed = [&](const std::string& name) { return needed.contains(name); };
  std::vector<const proto::Node*> live;
  std::set<std::string> unsupported;
  for (size_t i = graph_.nodes.size(); i-- > 0;) {
    const proto::Node& node = graph_.nodes[i];
    if (std::ranges::none_of(node.outputs, is_needed)) continue;
    live.push_back(&node);
    if (!rules().contains(node.op)) unsupported.insert("`" + printable(node.op) + "`");
    for (const std::string& name : reads(node)) {
      needed.insert(name);
      std::vector<const proto::Node*>& readers = readers_[name];
      if (node.op == "Shape" || node.op == "Size") {
        measured_.insert(name);
      } else {
        readers.push_back(&node);
      }
    }
  }
  if (!unsupported.empty()) {
    fail("{} not supported: {}", unsupported.size() == 1 ? "this operator is" : "these operators are",
         joined({unsupported.begin(), unsupported.end()}));
  }
  return constants_first(graph_, {live.rbegin(), live.rend()});
}

Terms Translation::run() {
  script_.reserve(graph_cost);
  for (const proto::Node* node : live_nodes()) {
    try {
      if (!absorbed_.contains(node)) translate(*node);
    } catch (const Error& error) {
      const auto is_read = [&](const std::string& name) { return readers_.contains(name); };
      const std::string& name = node->name.empty() ? *std::ranges::find_if(node->outputs, is_read) : node->name;
      fail("{} `{}`: {}", node->op, printable(name), error.what());
    }
  }
  Terms outputs;
  for (const proto::Port& output : graph_.outputs) outputs.push_back(at(output.name));
  return outputs;
}

/// Whether all that reads a value converts it to floats.
bool Translation::becomes_float(const std::string& value) const {
  const auto converts = [](const proto::Node* reader) {
    if (reader == nullptr || reader->op != "Cast" || !reader->attributes.contains("to")) return false;
    const int64_t* to = std::get_if<int64_t>(&reader->attributes.at("to"));
    return to != nullptr &&
           (*to == static_cast<int64_t>(Element::Float) || *to == static_cast<int64_t>(Element::Double));
  };
  const auto readers = readers_.find(value);
  return readers != readers_.end() && !readers->second.empty() && std::ranges::all_of(readers->second, converts);
}

/// A sum or a product of integers as a float, however large. Ints give its last 32 bits, and floats the rest.
Term Translation::unwrapped(const proto::Node& node) const {
  const proto::Graph nothing;
  Translation exact(script_, opset_, nothing, this);
  Translation rough(script_, opset_, nothing, this);
  const bool has_axes = node.op == "ReduceSum" || node.op == "CumSum";
  for (size_t i = 0; i < (has_axes ? 1 : 2); ++i) {
    const Term x = named(at(node.inputs[i]));
    exact.define(node.inputs[i], x);
    rough.define(node.inputs[i], computed(x, x.shape, fmt::format("float({})", code(x)), DType::Float));
  }
  Terms both;
  for (Translation* translation : {&exact, &rough}) {
    Call call(*translation, node);
    both.push_back(rules().at(node.op)(call)[0]);
  }
  return pointwise({"unwrap({}, {})"}, both);
}

void Translation::translate(const proto::Node& node) {
  Call call(*this, node);
  const size_t weight_uses = script_.weight_uses;
  Terms results = rules().at(node.op)(call);
  for (const auto& [name, attribute] : node.attributes) {
    if (!call.read_attributes_.contains(name)) fail("its attribute `{}` is not supported", printable(name));
  }
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (!node.inputs[i].empty() && !call.read_inputs_.contains(i)) fail("its input {} is not supported", i + 1);
  }
  std::vector<std::optional<Term>> operands;
  bool from_input = !holds_graphs(node) && script_.weight_uses == weight_uses;
  for (const std::string& name : node.inputs) {
    const std::optional<Term>& x = operands.emplace_back(name.empty() ? std::nullopt : find(name));
    from_input &= !x || x->known() || x->fill || x->from_input;
  }
  // A constant that repeats itself for each example is of use only while it is known.
  const auto spans_batch = [&](const std::optional<Term>& x) {
    return x && x->known() && script_.batch > 1 && product(x->shape) % script_.batch == 0;
  };
  if (!results.empty() && becomes_float(node.outputs[0]) && std::ranges::none_of(operands, spans_batch) &&
      may_overflow(node, operands, results[0])) {
    results[0] = unwrapped(node);
  }
  if (!holds_graphs(node)) bound_results(node, operands, results);
  for (Term& result : results) result.from_input = from_input;
  for (size_t i = 0; i < call.outputs_.size(); ++i) {
    if (!call.wants(i)) continue;
    if (i >= results.size()) fail("its output {} is not supported", i + 1);
    bind(call.outputs_[i], std::move(results[i]));
  }
}

void Translation::bind(const std::string& name, Term term) {
  const std::vector<const proto::Node*>& readers = readers_[name];
  if (readers.size() > 1) {
    term = named(term, kept_.contains(name) ? kept_[name] : chosen_name(name));
  } else if (!term.known() && !term.fill && !readers.empty() && readers[0] != nullptr &&
             ends_line(term.text, *readers[0])) {
    term.text = script_.let(term.text, chosen_name(name));
  }
  define(name, std::move(term));
}

}  // namespace nnc::onnx
