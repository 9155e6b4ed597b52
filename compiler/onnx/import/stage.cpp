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

std::string classifying(Script& script, const std::string& logits, Shape shape) {
  const std::string type = fmt::format("class({})", script.size(shape.back()));
  shape.pop_back();
  return stage(script.claim("label", "label"), type + axes(script, shape), "cross_entropy", logits);
}

}  // namespace

Head find_head(const proto::Model& model) {
  static const std::set<std::string> transparent{"Identity", "Cast",    "Reshape",
                                                 "Squeeze",  "Flatten", "ai.onnx.ml.ZipMap"};
  std::set<std::string> ends;
  for (const proto::Port& output : model.graph.outputs) ends.insert(output.name);
  for (size_t i = model.graph.nodes.size(); i-- > 0;) {
    const proto::Node& node = model.graph.nodes[i];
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
    if (head.is_binary && product(shape) == 1) {
      return {
          stage(script.claim("label", "label"), "bool" + axes(script, shape), "binary_cross_entropy", code(*logits)),
          true};
    }
    if (!head.is_binary && shape.size() == 1) return {classifying(script, code(*logits), shape), true};
  }
  const auto found = std::ranges::find(outputs, DType::Float, &Term::dtype);
  if (found == outputs.end()) return {};
  const std::string& name = names[found - outputs.begin()].name;
  const Shape shape = found->local();
  const bool named_logits = name.find("logit") != std::string::npos;
  if (named_logits && !shape.empty() && shape.back() > 1) return {classifying(script, name, shape), true};
  return {stage(script.claim("wanted", "wanted"), "float" + axes(script, shape), "mse", name),
          !named_logits && outputs.size() == 1 && product(shape) == 1};
}

std::string as_suggestion(const std::string& stage) {
  if (stage.empty()) return "";
  std::string text =
      "\n# ONNX does not say what a model was trained for. To train this one, add a stage such as the one below.\n"
      "# For scores of n classes, use `target label: class(n)` and `cross_entropy`.\n";
  for (size_t start = 0; start < stage.size();) {
    const size_t end = stage.find('\n', start) + 1;
    text += (end - start > 1 ? "# " : "#") + stage.substr(start, end - start);
    start = end;
  }
  return text;
}

}  // namespace nnc::onnx
