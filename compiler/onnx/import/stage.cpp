#include "compiler/onnx/import/stage.h"

#include <algorithm>
#include <set>

namespace nnc::onnx {
namespace {

/// A small rate, since the weights are trained already.
std::string stage(const std::string& target, const std::string& type, const std::string& loss,
                  const std::string& value) {
  const std::string metric = loss == "mse" ? "" : fmt::format("  metric accuracy = accuracy({}, {})\n", value, target);
  return fmt::format("\ntarget {0}: {1}\n\ntrain {{\n  loss = {2}({3}, {0})\n{4}  optimizer = adam(1e-4)\n}}\n", target,
                     type, loss, value, metric);
}

std::string axes(const Script& script, const Shape& shape) { return shape.empty() ? "" : script.sizes(shape); }

/// Its classes are the last axis. With more than one label in an example, they might as well be another.
StageText classifying(Script& script, const std::string& logits, Shape shape) {
  const int64_t classes = shape.back();
  shape.pop_back();
  const std::string target = script.claim("label", "label");
  const std::string type = fmt::format("class({}){}", script.size(classes), axes(script, shape));
  return {stage(target, type, "cross_entropy", logits), product(shape) == 1, target, classes};
}

StageText deciding(Script& script, const std::string& logit, const Shape& shape) {
  const std::string target = script.claim("label", "label");
  return {stage(target, "bool" + axes(script, shape), "binary_cross_entropy", logit), true, target, 2};
}

bool ends_in_softmax(const proto::Node& classifier) {
  const auto transform = classifier.attributes.find("post_transform");
  const auto* name = transform == classifier.attributes.end() ? nullptr : std::get_if<std::string>(&transform->second);
  return name != nullptr && *name == "SOFTMAX";
}

}  // namespace

Head find_head(const proto::Model& model) {
  static const std::set<std::string> transparent{"Identity", "Cast",    "Reshape",
                                                 "Squeeze",  "Flatten", "ai.onnx.ml.ZipMap"};
  std::set<std::string> ends;
  for (const proto::Port& output : model.graph.outputs) ends.insert(output.name);
  for (size_t i = model.graph.nodes.size(); i-- > 0;) {
    const proto::Node& node = model.graph.nodes[i];
    if (node.op == "ai.onnx.ml.LinearClassifier" && !node.outputs.empty() && ends.contains(node.outputs[0]) &&
        ends_in_softmax(node))
      return {logits_within(node)};
    if (node.inputs.empty() || node.outputs.empty() || !ends.contains(node.outputs[0])) continue;
    if (transparent.contains(node.op)) ends.insert(node.inputs[0]);
    if (node.op == "Softmax" || node.op == "LogSoftmax" || node.op == "Sigmoid")
      return {node.inputs[0], node.op == "Sigmoid"};
  }
  return {};
}

StageText write_stage(const Head& head, const std::optional<Term>& logits, const Terms& outputs,
                      const std::vector<Renamed>& names) {
  Script& script = *outputs[0].script;
  if (logits && !logits->known() && !logits->fill) {
    const Shape shape = logits->local();
    if (head.is_binary && product(shape) == 1) return deciding(script, code(*logits), shape);
    if (!head.is_binary && shape.size() == 1) return classifying(script, code(*logits), shape);
  }
  const auto found = std::ranges::find(outputs, DType::Float, &Term::dtype);
  if (found == outputs.end()) return {};
  const std::string& name = names[found - outputs.begin()].name;
  const Shape shape = found->local();
  if (name.find("logit") != std::string::npos && !shape.empty() && shape.back() > 1)
    return classifying(script, name, shape);
  return {stage(script.claim("wanted", "wanted"), "float" + axes(script, shape), "mse", name)};
}

std::string as_suggestion(const std::string& stage) {
  if (stage.empty()) return "";
  std::string text =
      "\n# ONNX does not say what a model was trained for. To train this one, add a stage such as the one below.\n"
      "# For scores of n classes on the last axis, use `target label: class(n)` and `cross_entropy`. For the logit of "
      "a\n"
      "# yes or no, use `target label: bool` and `binary_cross_entropy`.\n";
  for (size_t start = 0; start < stage.size();) {
    const size_t end = stage.find('\n', start) + 1;
    text += (end - start > 1 ? "# " : "#") + stage.substr(start, end - start);
    start = end;
  }
  return text;
}

}  // namespace nnc::onnx
