// Walks an ONNX graph, and hands each node to the rule for its operator.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compiler/onnx/import/term.h"

namespace nnc::onnx {

DType dtype_of(proto::Element element);
std::optional<proto::Element> narrow(proto::Element element);

/// One graph: the model's, or a body within a node of `outer`.
class Translation {
 public:
  Translation(Script& script, int64_t opset, const proto::Graph& graph, const Translation* outer = nullptr);

  void define(const std::string& name, Term term) { terms_.insert_or_assign(name, std::move(term)); }

  /// Asks that a value get a `let` of this name.
  void keep(const std::string& value, const std::string& name);

  /// The graph's outputs, once its inputs are defined. Nodes that they do not need are left out.
  Terms run();

  [[nodiscard]] std::optional<Term> find(const std::string& name) const;
  [[nodiscard]] Term at(const std::string& name) const;

 private:
  friend class Call;

  [[nodiscard]] std::vector<const proto::Node*> live_nodes();
  void translate(const proto::Node& node);
  [[nodiscard]] bool becomes_float(const std::string& value) const;
  [[nodiscard]] Term unwrapped(const proto::Node& node) const;
  void bind(const std::string& name, Term term);

  Script& script_;
  int64_t opset_;
  const proto::Graph& graph_;
  const Translation* outer_;
  std::map<std::string, const proto::Array*> initializers_;
  std::map<std::string, std::string> copies_;  // of initializers, transposed
  std::map<std::string, Term> terms_;
  std::map<std::string, std::vector<const proto::Node*>> readers_;  // null for an output of the graph
  std::set<std::string> measured_;                                  // values whose shape is read
  std::map<std::string, std::string> kept_;
  std::set<const proto::Node*> absorbed_;
};

/// A node, as its rule sees it. An input or an attribute that the rule does not ask for is refused.
class Call {
 public:
  Call(Translation& translation, const proto::Node& node);

  Script& script;
  const proto::Node& node;
  const int64_t opset;

  [[nodiscard]] bool has(size_t index) const { return index < node.inputs.size() && !node.inputs[index].empty(); }
  std::optional<Term> optional(size_t index);
  Term input(size_t index);
  Term floats(size_t index);
  Terms inputs();

  /// An input that may also have a narrow type, since the operator only moves or converts it.
  Term any(size_t index);

  /// An input that is known now.
  Term known(size_t index);
  Shape integers(size_t index);

  /// What was an attribute in early opsets, and later became an input.
  std::optional<Shape> integers(const std::string& name, size_t index);

  template <class T>
  std::optional<T> attribute(const std::string& name) {
    const auto found = node.attributes.find(name);
    if (found == node.attributes.end()) return std::nullopt;
    ignore(name);
    if (!std::holds_alternative<T>(found->second)) fail("its attribute `{}` has the wrong type", name);
    return std::get<T>(found->second);
  }

  template <class T>
  T required(const std::string& name) {
    std::optional<T> value = attribute<T>(name);
    if (!value) fail("its attribute `{}` is missing", name);
    return *std::move(value);
  }

  int64_t integer(const std::string& name, int64_t usual) { return attribute<int64_t>(name).value_or(usual); }
  bool flag(const std::string& name, bool usual = false);
  double real(const std::string& name, double usual) { return attribute<double>(name).value_or(usual); }

  /// One of `words`, and the first by default.
  std::string choice(const std::string& name, const std::vector<std::string>& words);

  /// Refuses any other value than this, which is also the default.
  void only(const std::string& name, int64_t value);

  /// For an attribute that cannot change the results.
  void ignore(const std::string& name) { read_attributes_.insert(name); }

  /// Whether anything reads this output.
  [[nodiscard]] bool wants(size_t output) const;

  /// Whether nothing reads more of its output than the shape.
  [[nodiscard]] bool is_only_measured() const;

  /// Whether its output is only ever the indices of a GatherND or a ScatterND.
  [[nodiscard]] bool gives_coordinates() const;

  /// Gives a name, for `Translation::find`, to a value within the operator.
  void reveal(const std::string& name, const Term& term) { translation_.define(name, term); }

  /// Takes over a following Add of a weight, which has `shape` but for ones in front, to a result of `rank`.
  std::optional<Term> absorb_bias(const Shape& shape, int rank);

  /// Declares a layer for this node, named after its weights, the node or else `kind`.
  std::string layer(const std::string& kind, const std::string& constructor, const std::map<std::string, Term>& parts,
                    const std::string& suffix = "");

  Translation body(const proto::Graph& graph) { return {script, opset, graph, &translation_}; }

 private:
  friend class Translation;

  Translation& translation_;
  std::vector<std::string> outputs_;
  std::set<size_t> read_inputs_;
  std::set<std::string> read_attributes_;
};

using Rule = Terms (*)(Call&);
using Rules = std::map<std::string, Rule>;

Rules elementwise_rules();
Rules shape_rules();
Rules reduction_rules();
Rules layer_rules();
Rules convolution_rules();
Rules resize_rules();
Rules recurrent_rules();
Rules control_rules();
Rules classical_rules();
Rules indexing_rules();
Rules quantization_rules();
Rules random_rules();

Term to_term(Script& script, const proto::Array& array);

/// A list of strings, as the numbers of their places.
Term label_table(Script& script, const std::vector<std::string>& strings);

/// `gather`, which notes when its result may be a classifier's label. Strings stay their places in the table.
Term look_up(const Term& table, const Term& indices, int axis);

/// `x @ transpose(weight) + bias` as a `Linear`. The weights are known.
Term dense(Call& call, const Term& x, const Term& weight, const std::optional<Term>& bias);

}  // namespace nnc::onnx
