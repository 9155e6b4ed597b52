#include "ir/graph/dot.h"

#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "ir/drawing.h"
#include "ir/graph/ops/rules.h"
#include "ir/graph/text.h"

namespace nnc {
namespace {

using namespace drawing;

template <class... Primitives>
bool is(const Node& node) {
  return (std::holds_alternative<Primitives>(node.op) || ...);
}

bool is_folded(const Node& node) { return op::is_view(node.op) || is<op::StopGradient, op::WithDerivative>(node); }

std::string_view caption(const Op& op) {
  constexpr std::array<std::string_view, 3> reductions{"sum", "largest", "smallest"};
  const auto* reduce = std::get_if<op::Reduce>(&op);
  return reduce != nullptr ? reductions[static_cast<size_t>(reduce->kind)] : name_of(op);
}

/// One node of the drawing: a product or a sum, or a run of element-wise primitives with one way out.
struct Box {
  const Node* last = nullptr;
  std::string name;
  std::vector<std::string_view> primitives;
  std::vector<std::string> updates;
};

/// A part, a layer in it, or a loop.
struct Cluster {
  std::string title;
  Part part = Part::Forward;
  std::vector<size_t> boxes;
  std::map<std::string, Cluster*> inner;
};

class Drawing {
 public:
  /// The box that stands for each value, or none for a constant.
  using Boxes = std::vector<std::optional<size_t>>;

  std::string draw(const Graph& graph) {
    const Boxes boxes = add(graph, nullptr, {}, 0);
    std::string results;
    for (size_t i = 0; i < graph.outputs.size(); ++i) {
      const auto& [name, value] = graph.outputs[i];
      const std::optional<size_t> box = boxes[index_of(value)];
      if (box && graph[value].origin.part == Part::Update) {
        boxes_[*box].updates.push_back("next " + name);
        continue;
      }
      results += fmt::format("out{} [label={}, shape=note, style=filled, fillcolor=\"#fff8c5\"];\n", i, label({name}));
      if (box) results += fmt::format("n{} -> out{};\n", *box, i);
    }

    text_ =
        "digraph nnc {\ngraph [fontname=Helvetica, fontsize=12, labeljust=l, newrank=true, nodesep=0.25, "
        "ranksep=0.3];\n"
        "node [fontname=Helvetica, fontsize=10, shape=box, style=\"rounded,filled\", height=0.3];\nedge "
        "[arrowsize=0.6];\n";
    write(top_);
    for (const auto& [from, to] : edges_) write_edge(from, to);
    return text_ + results + "}\n";
  }

 private:
  Cluster& within(Cluster& outer, const std::string& key, const std::string& title, Part part) {
    Cluster*& inner = outer.inner[key];
    if (inner == nullptr) inner = &clusters_.emplace_back(Cluster{title, part});
    return *inner;
  }

  /// In a loop, a node of the loop's own layer needs no further frame.
  Cluster& cluster_of(const Node& node, Cluster* loop, const std::string& loop_layer) {
    const auto& [span, layer, name, part] = node.origin;
    const std::string part_name(part_names[static_cast<size_t>(part)]);
    Cluster& outer = loop != nullptr ? *loop : within(top_, part_name, part_name, part);
    return layer.empty() || layer == loop_layer ? outer : within(outer, "layer " + layer, layer, part);
  }

  size_t add_box(const Node& node, Cluster& cluster) {
    cluster.boxes.push_back(boxes_.size());
    boxes_.push_back({&node});
    return cluster.boxes.back();
  }

  static bool can_join(const Node& node, const Node& last) {
    const bool fits = is<op::Elementwise>(node) || is<op::BatchSum>(last);
    return fits && !is<op::Input, op::Result>(node) && !node.has_results() && is<op::Elementwise, op::BatchSum>(last) &&
           (node.origin.name.empty() || node.origin.name == last.origin.name || node.origin.part == Part::Update) &&
           node.origin.part == last.origin.part && node.origin.layer == last.origin.layer;
  }

  /// For each node, the last one in its box. A node joins the box that holds all of its users.
  static std::vector<size_t> leaders(const Graph& graph) {
    std::vector<std::set<size_t>> users(graph.size());
    for (const ValueId id : output_values(graph)) {
      if (graph[id].origin.part != Part::Update) users[index_of(id)].insert(index_of(id));
    }
    std::vector<size_t> leader(graph.size());
    for (size_t i = graph.size(); i-- > 0;) {
      const Node& node = graph[id_at(i)];
      const bool joins = users[i].size() == 1 && (is_folded(node) || can_join(node, graph[id_at(*users[i].begin())]));
      leader[i] = joins ? *users[i].begin() : i;
      for (const ValueId id : node.operands) users[index_of(id)].insert(leader[i]);
    }
    return leader;
  }

  /// `inputs` are the boxes that stand for a body's inputs.
  Boxes add(const Graph& graph, Cluster* loop, const Boxes& inputs, size_t loop_box) {
    const std::string loop_layer = loop != nullptr ? boxes_[loop_box].last->origin.layer : "";
    const std::vector<size_t> leader = leaders(graph);
    const std::vector<std::string> names = shown_names(graph);
    Boxes boxes(graph.size());
    Boxes by_leader(graph.size());
    std::map<ValueId, Boxes> results;
    for (size_t i = 0; i < inputs.size(); ++i) boxes[index_of(graph.inputs()[i])] = inputs[i];

    for (size_t i = 0; i < graph.size(); ++i) {
      const Node& node = graph[id_at(i)];
      Boxes operands;
      for (const ValueId id : node.operands) operands.push_back(boxes[index_of(id)]);

      if (is_folded(node)) {
        boxes[i] = operands[0];
      } else if (const auto* result = std::get_if<op::Result>(&node.op)) {
        boxes[i] = results[node.operands[0]][result->index];
      } else if (const op::Body* body = body_of(node.op)) {
        results[id_at(i)] = add_loop(node, *body, operands, cluster_of(node, loop, loop_layer));
      } else if (is<op::Input>(node)) {
        if (loop == nullptr && is_worth_drawing(node)) boxes[i] = add_box(node, cluster_of(node, loop, loop_layer));
      } else if (std::ranges::any_of(operands, [](const auto& box) { return box.has_value(); })) {
        const Node& last = graph[id_at(leader[i])];
        if (!by_leader[leader[i]]) by_leader[leader[i]] = add_box(last, cluster_of(last, loop, loop_layer));
        boxes[i] = by_leader[leader[i]];
        boxes_[*boxes[i]].name = names[leader[i]];
        boxes_[*boxes[i]].primitives.push_back(caption(node.op));
        for (const auto& operand : operands) connect(operand, boxes[i]);
      }
    }
    return boxes;
  }

  /// The optimizer's own state is named where it is updated, and counters are as good as constants.
  static bool is_worth_drawing(const Node& node) {
    const op::Role role = std::get<op::Input>(node.op).role;
    return role != op::Role::Counter && role != op::Role::Weight && node.origin.part != Part::Update;
  }

  Boxes add_loop(const Node& node, const op::Body& body, Boxes inputs, Cluster& outer) {
    const std::string title = fmt::format("{} of {} steps", name_of(node.op), body.passes);
    Cluster& loop = within(outer, fmt::format("loop {}", boxes_.size()), title, node.origin.part);
    const size_t carried = add_box(node, loop);
    for (int i = 0; i < body.carries; ++i) connect(std::exchange(inputs[i], carried), carried);

    const Boxes boxes = add(*body.graph, &loop, inputs, carried);
    Boxes results;
    for (const ValueId id : output_values(*body.graph)) results.push_back(boxes[index_of(id)]);
    for (int i = 0; i < body.carries; ++i) connect(results[i], carried);
    return results;
  }

  void connect(std::optional<size_t> from, std::optional<size_t> to) {
    if (from && to && from != to) edges_.emplace(*from, *to);
  }

  /// The primitives of a box, each once, a few to a line.
  static std::vector<std::string> primitive_lines(const Box& box) {
    constexpr size_t per_line = 4;
    std::vector<std::string> lines;
    std::set<std::string_view> seen;
    for (const std::string_view primitive : box.primitives) {
      if (!seen.insert(primitive).second) continue;
      if (seen.size() % per_line == 1) lines.emplace_back();
      lines.back() += fmt::format("{}{}", lines.back().empty() ? "" : ", ", primitive);
    }
    return lines;
  }

  void write_box(size_t index) {
    const Box& box = boxes_[index];
    const Node& node = *box.last;
    const auto& [line, fill] = colours(node.origin.part);
    std::string look = fmt::format("color=\"{}\", fillcolor=\"{}\"", line, fill);
    std::vector<std::string> lines = primitive_lines(box);
    if (const auto* input = std::get_if<op::Input>(&node.op)) {
      lines = {input->name};
      look = input->role == op::Role::Variable ? "style=filled, fillcolor=\"#edf0f3\", color=gray50"
                                               : "shape=ellipse, fillcolor=\"#fff8c5\"";
    } else if (!box.name.empty() && node.origin.part != Part::Update) {
      lines.insert(lines.begin(), box.name + " =");
    }
    lines.push_back(node.has_results() ? "carries" : to_string(node.type));
    lines.insert(lines.end(), box.updates.begin(), box.updates.end());
    text_ += fmt::format("n{} [label={}, {}];\n", index, label(lines), look);
  }

  void write(const Cluster& cluster) {
    for (const size_t box : cluster.boxes) write_box(box);
    for (const auto& [key, inner] : cluster.inner) {
      text_ += fmt::format("subgraph cluster{} {{\nlabel={}; style=rounded; color=\"{}\"; fontcolor=\"{}\";\n",
                           written_++, label({inner->title}), colours(inner->part).line, colours(inner->part).line);
      write(*inner);
      text_ += "}\n";
    }
  }

  /// Values kept from the forward pass are faint, so that the main flow stands out.
  void write_edge(size_t from, size_t to) {
    const Node& source = *boxes_[from].last;
    const Node& target = *boxes_[to].last;
    const bool is_kept = source.origin.part == Part::Forward && target.origin.part != Part::Forward;
    if (is_kept && is<op::Input>(source) && !boxes_[to].updates.empty()) return;
    const bool goes_round = target.has_results() && from > to;
    text_ += fmt::format("n{} -> n{} [color=\"{}{}\"{}{}];\n", from, to, colours(source.origin.part).line,
                         is_kept ? "50" : "", is_kept || goes_round ? ", style=dashed" : "",
                         goes_round ? ", constraint=false" : "");
  }

  std::vector<Box> boxes_;
  std::set<std::pair<size_t, size_t>> edges_;
  std::deque<Cluster> clusters_;
  Cluster top_;
  std::string text_;
  size_t written_ = 0;
};

}  // namespace

std::string to_dot(const Graph& graph) { return Drawing().draw(graph); }

}  // namespace nnc
