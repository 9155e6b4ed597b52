// A node, as its rule sees it.
#include <algorithm>
#include <cmath>

#include "compiler/onnx/import/translate.h"
#include "compiler/onnx/import/weights.h"

namespace nnc::onnx {
namespace {

/// `body.0` from PyTorch's path of modules `/body/body.0`, where an item of a list repeats the list's name.
std::string dotted(std::string_view path) {
  std::string name;
  while (!path.empty()) {
    const std::string_view part = path.substr(1, path.find('/', 1) - 1);
    path.remove_prefix(1 + part.size());
    if (!path.starts_with(fmt::format("/{}.", part))) name += fmt::format("{}{}", name.empty() ? "" : ".", part);
  }
  return name;
}

/// `fc1` from `fc1.weight`, `fc1/kernel:0`, `/fc1/MatMul` or `fc1/MatMul/ReadVariableOp:0`.
std::string owner_of(std::string name) {
  name = name.substr(0, name.find("/ReadVariableOp"));
  const size_t end = name.find_last_of("./");
  if (end == std::string::npos || identifier(name.substr(0, end)).empty()) return "";
  name.resize(end);
  return name.starts_with('/') ? dotted(name) : name;
}

}  // namespace

Call::Call(Translation& translation, const proto::Node& node)
    : script(translation.script_),
      node(node),
      opset(translation.opset_),
      translation_(translation),
      outputs_(node.outputs),
      read_attributes_{"consumed_inputs"} {}

Term Call::any(size_t index) {
  if (!has(index)) fail("its input {} is missing", index + 1);
  read_inputs_.insert(index);
  return translation_.at(node.inputs[index]);
}

Term Call::input(size_t index) {
  Term term = any(index);
  if (term.narrow) fail("arithmetic in {} is not supported", to_string(*term.narrow));
  return term;
}

std::optional<Term> Call::optional(size_t index) {
  if (!has(index)) return std::nullopt;
  return input(index);
}

Term Call::floats(size_t index) {
  Term term = input(index);
  if (term.dtype != DType::Float) fail("only floats are supported as its input {}", index + 1);
  return term;
}

Terms Call::inputs() {
  Terms all{input(0)};
  for (size_t i = 1; i < node.inputs.size(); ++i) all.push_back(input(i));
  return all;
}

Term Call::known(size_t index) {
  Term term = input(index);
  if (!term.known()) fail("its input `{}` must be a constant, or follow from shapes", printable(node.inputs[index]));
  return term;
}

Shape Call::integers(size_t index) {
  const Term term = known(index);
  Shape list;
  for (const double value : *term.values) {
    if (value != std::trunc(value)) fail("its input {} must hold integers", index + 1);
    list.push_back(static_cast<int64_t>(std::clamp(value, -0x1p60, 0x1p60)));
  }
  return list;
}

std::optional<Shape> Call::integers(const std::string& name, size_t index) {
  if (optional(index)) return integers(index);
  return attribute<Shape>(name);
}

std::string Call::choice(const std::string& name, const std::vector<std::string>& words) {
  std::string word = attribute<std::string>(name).value_or(words[0]);
  if (std::ranges::count(words, word) == 0) fail("`{} = \"{}\"` is not supported", name, printable(word));
  return word;
}

bool Call::flag(const std::string& name, bool usual) {
  if (integer(name, usual ? 1 : 0) == 1) return true;
  only(name, 0);
  return false;
}

void Call::only(const std::string& name, int64_t value) {
  if (integer(name, value) != value) fail("`{} = {}` is not supported", name, integer(name, value));
}

bool Call::wants(size_t output) const {
  return output < outputs_.size() && translation_.readers_.contains(outputs_[output]);
}

bool Call::is_only_measured() const { return wants(0) && translation_.readers_.at(outputs_[0]).empty(); }

bool Call::gives_coordinates() const {
  return wants(0) && std::ranges::all_of(translation_.readers_.at(outputs_[0]), [&](const proto::Node* reader) {
           return reader != nullptr && (reader->op == "GatherND" || reader->op == "ScatterND") &&
                  std::ranges::count(reader->inputs, outputs_[0]) == 1 && reader->inputs[0] != outputs_[0] &&
                  (reader->inputs.size() < 3 || reader->inputs[2] != outputs_[0]);
         });
}

std::optional<Term> Call::absorb_bias(const Shape& shape, int rank) {
  const auto readers = translation_.readers_.find(outputs_[0]);
  if (!wants(0) || readers->second.size() != 1 || translation_.measured_.contains(outputs_[0])) return std::nullopt;
  const proto::Node* add = readers->second[0];
  if (add == nullptr || add->op != "Add" || add->inputs.size() != 2 || add->attributes.contains("axis"))
    return std::nullopt;
  const std::optional<Term> bias = translation_.find(add->inputs[add->inputs[0] == outputs_[0] ? 1 : 0]);
  if (!bias || !bias->is_weight() || bias->rank() > rank) return std::nullopt;
  Shape padded = shape;
  while (padded.size() < bias->shape.size()) padded.insert(padded.begin(), 1);
  if (padded != bias->shape) return std::nullopt;
  translation_.absorbed_.insert(add);
  outputs_ = add->outputs;
  return reshape(*bias, {shape[0]});
}

std::string Call::layer(const std::string& kind, const std::string& constructor,
                        const std::map<std::string, Term>& parts, const std::string& suffix) {
  std::string wanted = owner_of(node.name);
  std::string identity = node.op + suffix;
  Weights weights;
  for (const auto& [part, term] : parts) {
    if (!is_finite(term)) fail("its {} holds NaN or infinity", part);
    weights[part] = {term.shape, term.values};
    identity += fmt::format("{}:{}{};", part, term.source.size(), term.source);
    if (!owner_of(term.source).empty()) wanted = owner_of(term.source);
  }
  std::string name = script.layer(identity, wanted.empty() ? "" : wanted + suffix, kind, constructor, weights);
  for (const auto& [part, term] : parts) note_saved(term, name + "." + part);
  return name;
}

}  // namespace nnc::onnx
