#include <algorithm>
#include <map>
#include <set>

#include <fmt/format.h>

#include "ir/graph/ops/rules.h"
#include "ir/graph/text.h"
#include "ir/overloaded.h"

namespace nnc {
namespace {

std::string quoted(const std::string& text) {
  std::string result = "\"";
  for (const unsigned char byte : text) {
    const bool is_plain = byte >= ' ' && byte != 0x7f && byte != '"' && byte != '\\';
    result += is_plain ? std::string(1, static_cast<char>(byte)) : fmt::format("\\{:02x}", byte);
  }
  return result + '"';
}

class AttributePrinter : public op::Attributes {
 public:
  std::string text;

  void field(std::string_view key, Field field, std::optional<int64_t> usual) override {
    const auto list = [](const auto* values) { return fmt::format("[{}]", fmt::join(*values, ", ")); };
    const std::string value = std::visit(
        Overloaded{
            [](std::integral auto* number) { return std::to_string(*number); },
            [](std::string* string) { return quoted(*string); }, [](Type* type) { return to_string(*type); },
            [&](std::vector<double>* all) { return all->size() == 1 ? fmt::to_string(all->front()) : list(all); },
            [&](std::vector<int>* all) { return list(all); }, [&](Shape* all) { return list(all); }},
        field);
    if (usual && value == std::to_string(*usual)) return;
    text += fmt::format(" {}{}{}", key, key.empty() ? "" : "=", value);
  }

 private:
  size_t word(size_t current, std::span<const std::string_view> words) override {
    text += fmt::format(" {}", words[current]);
    return current;
  }
};

const double* splat(const Node& node) {
  const auto* constant = std::get_if<op::Constant>(&node.op);
  return constant != nullptr && constant->values.size() == 1 ? constant->values.data() : nullptr;
}

/// An operand is written as a number where the operand beside it gives its type.
const double* literal(const Graph& graph, const Node& node, size_t operand) {
  const size_t count = node.operands.size();
  if (!std::holds_alternative<op::Elementwise>(node.op) || count < 2 || operand < count - 2) return nullptr;
  const ValueId partner = node.operands[operand == count - 1 ? count - 2 : count - 1];
  return splat(graph[partner]) != nullptr ? nullptr : splat(graph[node.operands[operand]]);
}

/// The constants that need no line, because every use of them is a number.
Marks only_literals(const Graph& graph) {
  Marks as_number(graph.size());
  std::vector<ValueId> named = output_values(graph);
  for (const Node& node : graph.nodes()) {
    for (size_t k = 0; k < node.operands.size(); ++k) {
      as_number[index_of(node.operands[k])] = true;
      if (literal(graph, node, k) == nullptr) named.push_back(node.operands[k]);
    }
  }
  for (const ValueId id : named) as_number[index_of(id)] = false;
  return as_number;
}

class Printer {
 public:
  std::string text;

  void print(const Graph& graph, const std::string& indent) {
    const Marks hidden = only_literals(graph);
    std::vector<std::string> labels = shown_names(graph);
    for (size_t i = 0; i < graph.size(); ++i) {
      if (hidden[i]) continue;
      const Node& node = graph[id_at(i)];
      if (node.origin.part != part_)
        text += fmt::format("{}{}:\n", indent, part_names[static_cast<size_t>(node.origin.part)]);
      part_ = node.origin.part;
      labels[i] = label(labels[i]);

      std::vector<std::string> operands;
      for (size_t k = 0; k < node.operands.size(); ++k) {
        const double* number = literal(graph, node, k);
        operands.push_back(number != nullptr ? fmt::to_string(*number) : labels[index_of(node.operands[k])]);
      }
      text += fmt::format("{}{} = {}", indent, labels[i], name_of(node.op));
      if (!operands.empty()) text += fmt::format("({})", fmt::join(operands, ", "));
      finish_line(node, indent);
    }
    for (const auto& [name, value] : graph.outputs) {
      text += fmt::format("{}output {}{}\n", indent, name.empty() ? "" : quoted(name) + " ", labels[index_of(value)]);
    }
  }

 private:
  void finish_line(const Node& node, const std::string& indent) {
    text += attributes_text(node.op);
    if (const op::Body* body = body_of(node.op)) {
      text += " {\n";
      print(*body->graph, indent + "  ");
      text += indent + "}";
    } else if (!node.operands.empty()) {
      text += fmt::format(" : {}{}", node.per_example ? "each " : "", to_string(node.type));
    }
    const std::string& layer = node.origin.layer;
    if (!layer.empty()) text += " @" + (std::ranges::all_of(layer, is_word_byte) ? layer : quoted(layer));
    text += '\n';
  }

  std::string label(std::string name) {
    const auto is_letter = [](char c) { return is_word_byte(c) && c >= 'A'; };
    name.erase(name.begin(), std::ranges::find_if(name, is_letter));
    if (name.empty()) return fmt::format("%{}", numbered_++);

    std::ranges::replace_if(name, std::not_fn(is_word_byte), '_');

    std::string unique = name;
    while (!taken_.insert(unique).second) unique = fmt::format("{}.{}", name, ++repeats_[name]);
    return "%" + unique;
  }

  Part part_ = Part::Forward;
  size_t numbered_ = 0;
  std::set<std::string> taken_;
  std::map<std::string, size_t> repeats_;
};

}  // namespace

std::string attributes_text(Op op) {
  AttributePrinter printer;
  std::visit([&](auto& primitive) { op::describe(primitive, printer); }, op);
  return printer.text;
}

std::vector<std::string> shown_names(const Graph& graph) {
  std::vector<std::string> names;
  for (const Node& node : graph.nodes()) {
    const auto* input = std::get_if<op::Input>(&node.op);
    names.push_back(input != nullptr ? input->name : node.origin.name);
    for (const ValueId id : node.operands) {
      const bool continues =
          graph[id].origin.name == node.origin.name && !std::holds_alternative<op::Input>(graph[id].op);
      const bool only_tests = node.type.dtype == DType::Bool && graph[id].type.dtype != DType::Bool;
      if (continues && !only_tests) names[index_of(id)].clear();
      if (continues && only_tests) names.back().clear();
    }
  }
  return names;
}

std::string to_text(const Graph& graph) {
  Printer printer;
  printer.print(graph, "");
  return printer.text;
}

}  // namespace nnc
