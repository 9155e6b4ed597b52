// A plan for people: as formulas, as a drawing, and as the rows of a profile.
#include <algorithm>
#include <bit>
#include <set>

#include <fmt/format.h>

#include "compiler/schedule/schedule.h"
#include "ir/drawing.h"
#include "ir/graph/ops/rules.h"
#include "ir/graph/text.h"
#include "ir/overloaded.h"

namespace nnc::schedule {
namespace {

using fmt::format;

/// Names that tell a plan's buffers apart.
class BufferNames {
 public:
  explicit BufferNames(const Plan& plan) : plan_(plan), names_(plan.buffers) {}

  const std::string& operator[](BufferId id) {
    std::string& name = names_[id];
    if (!name.empty()) return name;
    const Buffer& buffer = plan_.buffers[id];
    const std::string stem = buffer.name.empty() ? "t" : buffer.name;
    const int earlier = buffer.kind == Buffer::Kind::Temporary ? taken_[stem]++ : 0;
    return name = buffer.name.empty() ? format("t{}", earlier + 1)
                  : earlier > 0       ? format("{}#{}", stem, earlier + 1)
                                      : stem;
  }

 private:
  const Plan& plan_;
  PerBuffer<std::string> names_;
  std::map<std::string, int> taken_;
};

/// Python's precedence and spelling, for the operators that have them.
std::pair<int, std::string_view> infix(op::Elementwise kind) {
  using enum op::Elementwise;
  switch (kind) {
    case Less: return {1, "<"};
    case LessEqual: return {1, "<="};
    case Equal: return {1, "=="};
    case NotEqual: return {1, "!="};
    case Add: return {2, "+"};
    case Sub: return {2, "-"};
    case Mul: return {3, "*"};
    case Div: return {3, "/"};
    default: return {};
  }
}

class KernelText {
 public:
  KernelText(const ScheduledKernel& kernel, BufferNames& buffers)
      : kernel_(kernel), buffers_(buffers), uses_(kernel.exprs.size()), known_(uses_.size()) {
    for (const Expr& expr : kernel.exprs)
      for (ExprId arg : expr.args) ++uses_[arg];
    for (const Store& store : kernel.stores) ++uses_[store.value];
  }

  [[nodiscard]] std::string var(Var var) const {
    if (var == group_var) return "g";
    if (var == block_var) return "c";
    if (var == example_var) return "b";
    if (!kernel_.find_axis(var)) return std::string(1, 't') + std::string(number_of(var), '\'');
    constexpr std::string_view letters = "ijklmnpqrsuvwxyz";
    const auto is_earlier = [&](const Axis& axis) {
      return axis.var < var && !axis.is_outer() && axis.var != example_var;
    };
    return {letters[std::ranges::count_if(kernel_.axes, is_earlier) % letters.size()]};
  }

  /// The axes in loop order, such as `i<256 b<64 sum j<784`.
  [[nodiscard]] std::string axes() const {
    std::vector<std::string> words;
    for (const Axis& axis : kernel_.axes) {
      if (axis.reduced && std::ranges::count(words, reduction_name()) == 0) words.push_back(reduction_name());
      words.push_back(format("{}<{}", var(axis.var), axis.extent));
    }
    return format("{}", fmt::join(words, " "));
  }

  std::string decisions(const Split& split) {
    const auto [term, out] = kernel_.lanes;
    std::string text = term ? "lanes " + var(*term) + (out && out != term ? " to " + var(*out) : "") : "scalar";
    std::string tile;
    for (const Axis& axis : kernel_.axes)
      if (kernel_.unroll(axis.var) > 1 && !axis.reduced && kernel_.reduction)
        tile += format(" {}{}", kernel_.unroll(axis.var), var(axis.var));
    if (!tile.empty()) text += ", tile" + tile;
    if (kernel_.panels && kernel_.panels->packed)
      text += ", packs " + buffers_[kernel_.exprs[*kernel_.panels->packed].load()->buffer];
    if (const std::optional<Var> axis = split_axis(split)) text += ", threads by " + var(*axis);
    return text + (std::holds_alternative<Replicated>(split) ? ", on every thread" : "");
  }

  std::vector<std::string> formulas() {
    for (const Store& store : kernel_.stores) {
      const std::string value = expr(store.value, 0);
      lines_.push_back(format("{} {} {}", access(store.access, store.row), store.accumulates ? "+=" : "=", value));
    }
    return lines_;
  }

 private:
  [[nodiscard]] std::string reduction_name() const {
    return std::array{"sum", "max", "min"}[static_cast<size_t>(kernel_.reduction->kind)];
  }

  [[nodiscard]] std::string affine(const Affine& index) const {
    return nnc::to_string(index, [&](Var each) { return var(each); });
  }

  std::string access(const Access& access, std::optional<ExprId> row) {
    std::vector<std::string> indices;
    for (const Affine& index : access.index) indices.push_back(affine(index));
    if (row) indices[*access.indirect] = expr(*row, 0);
    return buffers_[access.buffer] + (indices.empty() ? "" : format("[{}]", fmt::join(indices, ",")));
  }

  std::string call(std::string_view name, const std::vector<ExprId>& args, std::string_view separator = ", ") {
    std::vector<std::string> texts;
    for (ExprId arg : args) texts.push_back(expr(arg, 0));
    return format("{}({})", name, fmt::join(texts, separator));
  }

  /// An operation that is used twice gets a line and a name.
  std::string expr(ExprId id, int outer_precedence) {
    if (!known_[id].empty()) return known_[id];
    const Expr& e = kernel_.exprs[id];
    const auto* kind = std::get_if<op::Elementwise>(&e.what);
    const bool continues = e.is_total() && !e.args.empty();
    const auto [precedence, symbol] =
        kind || continues ? infix(kind ? *kind : op::Elementwise::Add) : std::pair<int, std::string_view>{};
    const auto total = [&] { return call(reduction_name(), kernel_.reduction->factors, " * "); };
    std::string text;
    if (precedence > 0) {
      text = expr(e.args[0], precedence);
      text += format(" {} {}", symbol, continues ? total() : expr(e.args[1], precedence + 1));
    } else {
      text = std::visit(
          Overloaded{[](const loop::Constant& constant) {
                       return format("{:g}", std::bit_cast<double>(constant.double_bits));
                     },
                     [&](const Affine& index) { return affine(index); },
                     [&](const Access& load) { return access(load, e.row()); },
                     [&](op::Elementwise operation) { return call(op::name(operation), e.args); },
                     [&](loop::Intrinsic) { return call("bf16", e.args); }, [&](const Total&) { return total(); }},
          e.what);
    }
    if (uses_[id] > 1 && (kind || e.is_total())) {
      known_[id] = format("v{}", ++named_);
      lines_.push_back(format("{} = {}", known_[id], text));
      return known_[id];
    }
    return precedence > 0 && precedence < outer_precedence ? "(" + text + ")" : text;
  }

  const ScheduledKernel& kernel_;
  BufferNames& buffers_;
  std::vector<int> uses_;
  std::vector<std::string> known_;
  std::vector<std::string> lines_;
  int named_ = 0;
};

std::string title_of(const ScheduledKernel& kernel) {
  const std::string& subject = kernel.origin.layer.empty() ? kernel.origin.name : kernel.origin.layer;
  const std::string_view action =
      kernel.transposes() ? "transpose" : part_names[static_cast<size_t>(kernel.origin.part)];
  return subject.empty() ? std::string(action) : format("{} {}", subject, action);
}

void print_step(const Step<ScheduledKernel>& step, const Split& split, int depth, BufferNames& buffers, int& kernels,
                std::string& out) {
  const std::string indent(2 * static_cast<size_t>(depth), ' ');
  if (const auto* repeated = std::get_if<Repeated<ScheduledKernel>>(&step)) {
    const auto& [var, length, reverse] = repeated->loop;
    out += format("{}for {}<{}{}\n", indent, KernelText({}, buffers).var(var), length, reverse ? " in reverse" : "");
    for (const Step<ScheduledKernel>& inner : repeated->body)
      print_step(inner, split, depth + 1, buffers, kernels, out);
    return;
  }
  const auto& kernel = std::get<ScheduledKernel>(step);
  KernelText text(kernel, buffers);
  out += format("{}kernel {}, {}: {}  # {}\n", indent, ++kernels, title_of(kernel), text.axes(), text.decisions(split));
  for (const std::string& formula : text.formulas()) out += format("{}  {}\n", indent, formula);
}

}  // namespace

std::string to_string(const Plan& plan) {
  std::string out = format("# groups g<{} of examples b<{}; threads: {}; arena: {} bytes\n", plan.groups.count,
                           plan.groups.size, plan.pieces, plan.arena_bytes);
  BufferNames buffers(plan);
  int kernels = 0;
  for (size_t phase = 0; phase < plan.phases.size(); ++phase) {
    out += format("phase {}\n", phase + 1);
    for (const Task& task : plan.phases[phase]) print_step(task.step, task.split, 1, buffers, kernels, out);
  }
  return out;
}

std::string to_dot(const Plan& plan) {
  std::string out =
      "digraph kernels {\n  node [shape=box, style=\"rounded,filled\", fontname=Helvetica];\n  edge [color=gray40];\n";
  BufferNames buffers(plan);
  PerBuffer<std::vector<int>> writers(plan.buffers);
  std::set<std::pair<int, int>> edges;
  int number = 0;
  for (const auto& [kernel, nest, split, phase] : calls_of(plan)) {
    std::vector<std::string> lines{format("{}. {}", ++number, title_of(kernel)), KernelText(kernel, buffers).axes()};
    if (!nest.empty() && nest.back()->var != group_var) lines.push_back(format("in a loop of {}", nest.back()->length));
    kernel.for_each_access([&](const Access& access, bool writes) {
      const Buffer& buffer = plan.buffers[access.buffer];
      if (writes) writers[access.buffer].push_back(number);
      if (writes && buffer.kind != Buffer::Kind::Temporary) lines.push_back("sets " + buffer.name);
      for (int writer : writers[access.buffer])
        if (!writes && plan.layouts[access.buffer].bytes > cache_line) edges.emplace(writer, number);
    });
    const bool updates = plan.buffers[kernel.stores.back().access.buffer].kind == Buffer::Kind::Variable;
    const drawing::Colours& colours = drawing::colours(updates ? Part::Update : kernel.origin.part);
    out += format("  k{} [label={}, color=\"{}\", fillcolor=\"{}\"];\n", number, drawing::label(lines), colours.line,
                  colours.fill);
  }
  for (const auto& [from, to] : edges) out += format("  k{} -> k{};\n", from, to);
  return out + "}\n";
}

std::vector<KernelSummary> summarize(const Plan& plan, int64_t batch) {
  std::vector<KernelSummary> summaries;
  BufferNames buffers(plan);
  for (const auto& [kernel, nest, split, phase] : calls_of(plan)) {
    double flops = 0;
    if (kernel.is_product()) {
      const bool is_packed = kernel.exprs[kernel.reduction->factors[0]].dtype == DType::Int;
      flops = (is_packed ? 4 : 2) * passes(nest);
      for (const Axis& axis : kernel.axes) flops *= static_cast<double>(axis.extent);
      if (kernel.find_axis(example_var))
        flops *= static_cast<double>(batch) / static_cast<double>(plan.groups.count * plan.groups.size);
    }
    summaries.push_back({format("{}: {}", title_of(kernel), KernelText(kernel, buffers).axes()), kernel.origin, flops});
  }
  return summaries;
}

}  // namespace nnc::schedule
