// A program's ends: how its inputs reach the kernels, and how its outputs reach the caller.
#include <algorithm>

#include "compiler/schedule/lower/lowering.h"
#include "compiler/schedule/steps.h"
#include "ir/caller.h"

namespace nnc::schedule {
namespace {

using op::Elementwise;
using Kind = Buffer::Kind;

// With fewer examples than this, a product inside a scan reads its weights for too little work.
constexpr int64_t batch_worth_a_product = 16;

/// The sums over the batch. Where several are only added up, as a shared weight's gradients are, just their total.
std::vector<bool> sums_to_exchange(const Graph& graph) {
  std::vector<int> uses(graph.size());
  for (const Output& output : graph.outputs) ++uses[index_of(output.value)];
  for (const Node& node : graph.nodes())
    for (ValueId operand : node.operands) ++uses[index_of(operand)];

  std::vector<bool> is_sum(graph.size());
  const auto is_only_sum = [&](ValueId value) { return is_sum[index_of(value)] && uses[index_of(value)] == 1; };
  for (size_t id = 0; id < graph.size(); ++id) {
    const Node& node = graph.nodes()[id];
    const bool is_linear = node.op == Op(Elementwise::Add) || std::holds_alternative<op::Transpose>(node.op);
    const bool takes_over = is_linear && std::ranges::all_of(node.operands, is_only_sum);
    if (takes_over)
      for (ValueId operand : node.operands) is_sum[index_of(operand)] = false;
    is_sum[id] = takes_over || std::holds_alternative<op::BatchSum>(node.op);
  }
  return is_sum;
}

struct ProgramLowering {
  Lowering to;
  const Options& options;
  View rows = expose(caller::rows, Kind::Control, {DType::Int}, per_example);
  View count = expose(caller::count, Kind::Control, {DType::Int}, {});
  View whole_count = options.has_other_ranks ? expose(caller::whole_count, Kind::Control, {DType::Int}, {}) : count;
  std::optional<View> first_place;
  std::map<std::string, View> variables;

  View expose(const std::string& name, Kind kind, const Type& type, const Context& context) {
    View view = to.allocate(type, context, name);
    to.plan[view.access.buffer].kind = kind;
    return view;
  }

  /// An example's place in this run. `group_batch` keeps the group's coefficient right.
  ExprId position(Kernel& kernel) const {
    return kernel.add({Affine::of(group_var) * to.plan.members + Affine::of(member_var), DType::Int});
  }

  ExprId place(Kernel& kernel) {
    if (!first_place) first_place = expose(caller::first_place, Kind::Control, {DType::Int}, {});
    return kernel.add({Elementwise::Add, DType::Int, {to.load(kernel, *first_place), position(kernel)}});
  }

  ExprId real_or_padding(Kernel& kernel, ExprId real, ExprId padding) const {
    const ExprId is_real = kernel.add({Elementwise::Less, DType::Bool, {position(kernel), to.load(kernel, count)}});
    return kernel.add({Elementwise::Select, kernel.exprs[real].dtype, {is_real, real, padding}});
  }

  ExprId weight(Kernel& kernel) const {
    const ExprId examples = kernel.add({Elementwise::ToFloat, DType::Float, {to.load(kernel, whole_count)}});
    const ExprId share = kernel.add({Elementwise::Div, DType::Float, {kernel.add(number(1, DType::Float)), examples}});
    return real_or_padding(kernel, share, kernel.add(number(0, DType::Float)));
  }

  /// Padding repeats the first example, so it is as finite as the real ones.
  ExprId field(Kernel& kernel, const op::Input& input) {
    DataLayout layout{input.type.dtype == DType::Bool ? Storage::U8 : to.plan.storage_of(input.type.dtype),
                      element_count(input.type.shape)};
    if (const auto found = options.data.find(input.name); found != options.data.end()) layout = found->second;
    Access access = expose(caller::field(input.name), Kind::Field, input.type, {}).access;
    Buffer& buffer = to.plan[access.buffer];
    buffer.storage = layout.storage;
    buffer.row_stride = layout.stride;
    buffer.shape.insert(buffer.shape.begin(), 1);
    access.index.insert(access.index.begin(), 0);
    access.indirect = 0;

    const ExprId first = to.load(kernel, {{rows.access.buffer, {0, 0}}});
    const ExprId row = real_or_padding(kernel, to.load(kernel, rows), first);
    return kernel.add({access, input.type.dtype, {row}});
  }

  View input(const op::Input& input, Origin origin) {
    switch (input.role) {
      case op::Role::Variable: return variables[input.name] = expose(input.name, Kind::Variable, input.type, {});
      case op::Role::Counter: return expose(caller::counter(input.name), Kind::Control, input.type, {});
      case op::Role::Argument: fail(origin.span, "`{}` has no value to run with", input.name);
      default: break;
    }
    origin.name = input.name;
    Kernel kernel = to.kernel_over(per_example, input.type.shape, origin);
    const ExprId value = input.role == op::Role::Data     ? field(kernel, input)
                         : input.role == op::Role::Weight ? weight(kernel)
                                                          : place(kernel);
    View view = to.allocate(input.type, per_example, input.name);
    kernel.stores.push_back({view.access, value});
    to.emit(std::move(kernel));
    return view;
  }

  View exchanged(const View& share, const Node& node) {
    View whole = expose("", Kind::Summed, node.type, {});
    to.copy(share, node.type.shape, whole, node.origin);
    return whole;
  }

  /// Every next value is complete before any variable is overwritten. Merging later removes the copies that it can.
  void outputs(const Graph& graph, const Views& views) {
    std::vector<std::pair<const Output*, View>> next_values;
    for (const Output& output : graph.outputs) {
      const Node& node = graph[output.value];
      const bool is_next = variables.contains(output.name);
      const View destination = expose(output.name, is_next ? Kind::Temporary : Kind::Result, node.type,
                                      node.per_example ? per_example : Context{});
      to.copy(views[index_of(output.value)][0], node.type.shape, destination, node.origin);
      if (is_next) next_values.emplace_back(&output, destination);
    }
    for (const auto& [output, next] : next_values) {
      const Node& node = graph[output->value];
      to.copy(next, node.type.shape, variables.at(output->name), node.origin);
    }
  }
};

}  // namespace

Plan lower(const Graph& graph, const Options& options, const Target& target) {
  Plan plan{.target = target, .precision = options.precision};
  ProgramLowering program{{.plan = plan, .hoists_products = options.batch < batch_worth_a_product}, options};
  const std::vector<std::string> names = buffer_names(graph);
  const std::vector<bool> is_sum = sums_to_exchange(graph);
  Views views(graph.nodes().size());
  for (size_t id = 0; id < views.size(); ++id) {
    const Node& node = graph.nodes()[id];
    if (const auto* input = std::get_if<op::Input>(&node.op)) {
      views[id] = {program.input(*input, node.origin)};
    } else {
      program.to.lower_node(graph, static_cast<ValueId>(id), names[id], views);
    }
    if (options.has_other_ranks && is_sum[id]) views[id] = {program.exchanged(views[id][0], node)};
  }
  program.outputs(graph, views);
  return plan;
}

}  // namespace nnc::schedule
