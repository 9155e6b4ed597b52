// A program's ends: how its inputs reach the kernels, and how its outputs reach the caller.
#include <algorithm>

#include "compiler/schedule/lower/lowering.h"
#include "compiler/schedule/lower/sums.h"
#include "compiler/schedule/passes.h"
#include "ir/caller.h"

namespace nnc::schedule {
namespace {

using op::Elementwise;
using Kind = Buffer::Kind;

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
    to.plan.buffers[view.access.buffer].kind = kind;
    return view;
  }

  static ExprId position(Kernel& kernel) { return kernel.add({Affine::of(example_var), DType::Int}); }

  /// Padding draws what the first example does.
  ExprId place(Kernel& kernel) {
    if (!first_place) first_place = expose(caller::first_place, Kind::Control, {DType::Int}, {});
    const ExprId own = real_or_padding(kernel, position(kernel), kernel.add(number(0, DType::Int)));
    return kernel.add({Elementwise::Add, DType::Int, {to.load(kernel, *first_place), own}});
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
    DataLayout layout{input.type.dtype == DType::Bool ? Storage::U8 : to.plan.buffers.storage_of(input.type.dtype),
                      element_count(input.type.shape)};
    if (const auto found = options.data.find(input.name); found != options.data.end()) layout = found->second;
    Access access = expose(caller::field(input.name), Kind::Field, input.type, {}).access;
    Buffer& buffer = to.plan.buffers[access.buffer];
    buffer.storage = layout.storage;
    buffer.row_stride = layout.stride;
    buffer.shape.insert(buffer.shape.begin(), 1);
    buffer.dimensions.insert(buffer.dimensions.begin(), AxisKind::Feature);
    access.index.insert(access.index.begin(), 0);
    access.indirect = 0;

    const ExprId first = to.load(kernel, {{rows.access.buffer, {0}}});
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

Fused lower(const Graph& source, const Options& options, const Machine& machine) {
  const auto [graph, continued, next_parts, totals] = regroup_sums(source);
  Fused plan{Buffers(options.precision)};
  const bool hoists_products = machine.judge.pays(options.batch < machine.fusion.batch_worth_a_product);
  ProgramLowering program{{plan, options.batch, hoists_products}, options};
  const std::vector<std::string> names = buffer_names(graph);
  Views views(graph.size());
  for (size_t index = 0; index < graph.size(); ++index) {
    const ValueId id = id_at(index);
    const Node& node = graph[id];
    const auto view_of = [&](ValueId value) -> const View& { return views[index_of(value)][0]; };
    if (const auto* input = std::get_if<op::Input>(&node.op)) {
      views[index] = {program.input(*input, node.origin)};
    } else if (continued.contains(id)) {
      const Node& part = graph[node.operands[1]];
      views[index] = {program.to.sum_batch(part, names[index], view_of(part.operands[0]), &view_of(node.operands[0]))};
    } else if (!next_parts.contains(id)) {
      program.to.lower_node(graph, id, names[index], views);
    }
    if (options.has_other_ranks && totals.contains(id)) views[index] = {program.exchanged(view_of(id), node)};
  }
  program.outputs(graph, views);
  return plan;
}

}  // namespace nnc::schedule
