// From the graph IR to one kernel for each primitive.
#include <algorithm>

#include "compiler/schedule/lower/lowering.h"
#include "ir/graph/text.h"

namespace nnc::schedule {
namespace {

using op::Elementwise;
using Kind = Buffer::Kind;

Affine feature(size_t axis) { return Affine::of(feature_var(axis)); }

/// A value seen through a change of its feature axes.
View mapped(const View& view, const Substitution& vars) { return {substitute(view.access, vars), view.context}; }

/// Feature axis i becomes axis `axes[i]`.
Substitution moved_to(const std::vector<int>& axes) {
  Substitution vars;
  for (size_t axis = 0; axis < axes.size(); ++axis) vars[feature_var(axis)] = feature(axes[axis]);
  return vars;
}

/// For a reshape, the coarsest shape that both sides split, and each side's indices into it.
struct CommonShape {
  Shape shape;
  std::vector<Affine> from, to;
};

CommonShape common_shape(const Shape& from, const Shape& to) {
  CommonShape common;
  size_t from_axis = 0;
  size_t to_axis = 0;
  const auto take = [](const Shape& shape, size_t& axis, int64_t& size, Affine& index) {
    while (shape[axis] == 1) ++axis;
    size *= shape[axis];
    index = index * shape[axis] + feature(axis);
    ++axis;
  };
  for (int64_t left = element_count(from); left > 1; left /= common.shape.back()) {
    int64_t from_size = 1;
    int64_t to_size = 1;
    Affine& from_index = common.from.emplace_back();
    Affine& to_index = common.to.emplace_back();
    do {
      if (from_size <= to_size) {
        take(from, from_axis, from_size, from_index);
      } else {
        take(to, to_axis, to_size, to_index);
      }
    } while (from_size != to_size);
    common.shape.push_back(from_size);
  }
  return common;
}

Substitution indexed_by(const std::vector<Affine>& index) {
  Substitution vars;
  for (size_t axis = 0; axis < index.size(); ++axis) vars[feature_var(axis)] = index[axis];
  return vars;
}

/// Lowers one node. Each case gives the view through which its value is read.
struct NodeLowering {
  Lowering& to;
  const Graph& graph;
  const Node& node;
  const std::string& name;
  std::vector<View> in;
  Context context = context_of(in);

  [[nodiscard]] const Shape& shape_of(size_t operand) const { return graph[node.operands[operand]].type.shape; }
  [[nodiscard]] size_t rank() const { return node.type.shape.size(); }
  [[nodiscard]] Kernel kernel_over(const Shape& shape) const { return to.kernel_over(context, shape, node.origin); }
  [[nodiscard]] View allocate() const { return to.allocate(node.type, context, name); }

  /// Stores the kernel's last expression as the node's value.
  [[nodiscard]] View finish(Kernel kernel, Expr value) const {
    View result = allocate();
    kernel.stores.push_back({result.access, kernel.add(std::move(value))});
    to.emit(kernel);
    return result;
  }

  [[nodiscard]] View zeros() const { return finish(kernel_over(node.type.shape), number(0, node.type.dtype)); }

  /// Copies an operand to the elements of `result` that `vars` picks.
  void scatter(size_t operand, const View& result, const Substitution& vars, bool accumulates = false) const {
    to.copy(in[operand], shape_of(operand), mapped(result, vars), node.origin, accumulates);
  }

  ExprId clamped_row(Kernel& kernel, int64_t rows) const {
    const ExprId row = to.load(kernel, in[1]);
    const ExprId low = kernel.add({Elementwise::Max, DType::Int, {row, kernel.add(number(0, DType::Int))}});
    const ExprId last = kernel.add(number(static_cast<double>(rows - 1), DType::Int));
    return kernel.add({Elementwise::Min, DType::Int, {low, last}});
  }

  /// A table's element at a computed row, with its other axes after those of the indices.
  [[nodiscard]] Access table_row(const View& table, size_t table_rank) const {
    Substitution vars{{feature_var(0), 0}};
    for (size_t axis = 1; axis < table_rank; ++axis) vars[feature_var(axis)] = feature(shape_of(1).size() + axis - 1);
    Access access = substitute(table.access, vars);
    access.indirect = table.access.dimension_of(feature_var(0));
    return access;
  }

  View operator()(const op::Constant& constant) {
    if (constant.values.size() == 1)
      return finish(kernel_over(node.type.shape), number(constant.values[0], node.type.dtype));
    View view = allocate();
    to.plan.buffers[view.access.buffer].kind = Kind::Constant;
    to.plan.buffers[view.access.buffer].values = constant.values;
    return view;
  }

  View operator()(const op::Iota&) { return finish(kernel_over(node.type.shape), {feature(0), DType::Int}); }

  View operator()(Elementwise kind) {
    Kernel kernel = kernel_over(node.type.shape);
    Expr value{kind, node.type.dtype};
    for (const View& operand : in) value.args.push_back(to.load(kernel, operand));
    return finish(std::move(kernel), value);
  }

  View operator()(const op::StopGradient&) { return in[0]; }
  View operator()(const op::WithDerivative&) { return in[0]; }
  View operator()(const op::Broadcast& broadcast) { return mapped(in[0], moved_to(broadcast.axes)); }

  View operator()(const op::Transpose& transpose) {
    std::vector<int> axes(rank());
    for (int axis = 0; axis < std::ssize(axes); ++axis) axes[transpose.order[axis]] = axis;
    return mapped(in[0], moved_to(axes));
  }

  View operator()(const op::Slice& slice) {
    return mapped(in[0], {{feature_var(slice.axis), feature(slice.axis) * slice.step + slice.start}});
  }

  View operator()(const op::Windows& windows) {
    const Affine index = feature(windows.axis) * windows.stride + feature(rank() - 1) * windows.dilation;
    return mapped(in[0], {{feature_var(windows.axis), index}});
  }

  // Splitting an axis is a map for loads, and merging axes is one for stores.
  View operator()(const op::Reshape&) {
    const CommonShape common = common_shape(shape_of(0), node.type.shape);
    if (!std::ranges::all_of(common.from, [](const Affine& index) { return index.plain().has_value(); })) {
      const View merged = to.allocate({node.type.dtype, common.shape}, context, name);
      scatter(0, merged, indexed_by(common.from));
      return mapped(merged, indexed_by(common.to));
    }
    Substitution vars = indexed_by(std::vector<Affine>(shape_of(0).size()));
    for (size_t axis = 0; axis < common.shape.size(); ++axis) vars[*common.from[axis].plain()] = common.to[axis];
    return mapped(in[0], vars);
  }

  View operator()(const op::Pad& pad) {
    if (shape_of(0)[pad.axis] > 1) {
      View result = zeros();
      scatter(0, result, {{feature_var(pad.axis), feature(pad.axis) * pad.step + pad.start}});
      return result;
    }
    // One row among zeros, such as the gradient of a sequence's last state, need never be stored.
    Kernel kernel = kernel_over(node.type.shape);
    const ExprId distance = kernel.add({feature(pad.axis) + -pad.start, DType::Int});
    const ExprId here = kernel.add({Elementwise::Equal, DType::Bool, {distance, kernel.add(number(0, DType::Int))}});
    const ExprId row = to.load(kernel, mapped(in[0], {{feature_var(pad.axis), 0}}));
    const ExprId zero = kernel.add(number(0, node.type.dtype));
    return finish(std::move(kernel), {Elementwise::Select, node.type.dtype, {here, row, zero}});
  }

  View operator()(const op::Concat& concat) {
    View result = allocate();
    int64_t start = 0;
    for (size_t part = 0; part < in.size(); start += shape_of(part++)[concat.axis])
      scatter(part, result, {{feature_var(concat.axis), feature(concat.axis) + start}});
    return result;
  }

  View operator()(const op::OverlapAdd& add) {
    const int64_t size = shape_of(0).back();
    const bool overlaps = (size - 1) * add.dilation >= add.stride;
    const bool covers = !overlaps && size * shape_of(0)[add.axis] == add.length;
    View result = covers ? allocate() : zeros();
    const Affine index = feature(add.axis) * add.stride + feature(rank()) * add.dilation;
    scatter(0, result, {{feature_var(add.axis), index}}, overlaps);
    return result;
  }

  View operator()(const op::Reduce& reduce) {
    std::vector<int> axes;
    int kept = 0;
    auto reduced = static_cast<int>(rank());
    for (int axis = 0; axis < std::ssize(shape_of(0)); ++axis)
      axes.push_back(std::ranges::binary_search(reduce.axes, axis) ? reduced++ : kept++);
    Kernel kernel = kernel_over(node.type.shape);
    for (int axis : reduce.axes) kernel.axes.push_back({feature_var(axes[axis]), shape_of(0)[axis], true});
    kernel.reduction = {reduce.kind, {to.load(kernel, mapped(in[0], moved_to(axes)))}};
    return finish(std::move(kernel), {Total{}, node.type.dtype});
  }

  View operator()(const op::BatchSum&) { return to.sum_batch(node, name, in[0]); }

  View operator()(const op::Contract& contract) {
    Kernel kernel = kernel_over(node.type.shape);
    std::string letters = contract.result;
    for (size_t axis = 0; axis < contract.left.size(); ++axis) {
      if (letters.find(contract.left[axis]) != std::string::npos) continue;
      kernel.axes.push_back({feature_var(letters.size()), shape_of(0)[axis], true});
      letters += contract.left[axis];
    }
    const auto factor = [&](const View& view, const std::string& own) {
      std::vector<int> axes;
      for (char letter : own) axes.push_back(static_cast<int>(letters.find(letter)));
      return to.load(kernel, mapped(view, moved_to(axes)));
    };
    kernel.reduction = {op::Reduction::Sum, {factor(in[0], contract.left), factor(in[1], contract.right)}};
    return finish(std::move(kernel), {Total{}, node.type.dtype});
  }

  View operator()(const op::Gather&) {
    // A computed row needs a dimension to itself, which a view may not have.
    View table = to.allocate(graph[node.operands[0]].type, in[0].context);
    const bool is_whole = in[0].access.index == table.access.index &&
                          to.plan.buffers[in[0].access.buffer].shape == to.plan.buffers[table.access.buffer].shape;
    if (is_whole) {
      table = in[0];
    } else {
      scatter(0, table, {});
    }

    Kernel kernel = kernel_over(node.type.shape);
    const ExprId row = clamped_row(kernel, shape_of(0)[0]);
    return finish(std::move(kernel), {table_row(table, shape_of(0).size()), node.type.dtype, {row}});
  }

  View operator()(const op::ScatterAdd& scatter) {
    View result = zeros();
    Kernel kernel = kernel_over(shape_of(0));
    kernel.stores.push_back(
        {table_row(result, rank()), to.load(kernel, in[0]), clamped_row(kernel, scatter.rows), true});
    to.emit(kernel);
    return result;
  }

  View operator()(const op::Input&) { throw std::logic_error("inputs are bound before their graph is lowered"); }
  View operator()(const op::Result&) { throw std::logic_error("a result is picked, not computed"); }
  std::vector<View> operator()(const op::Scan& scan) { return to.lower_scan(scan, in, node.origin); }
};

}  // namespace

Context context_of(const std::vector<View>& views) {
  Context context;
  for (const View& view : views) context.insert(view.context.begin(), view.context.end());
  return context;
}

std::vector<std::string> buffer_names(const Graph& graph) {
  std::vector<std::string> names = shown_names(graph);
  for (size_t id = 0; id < names.size(); ++id)
    if (graph.nodes()[id].origin.part != Part::Forward) names[id].clear();
  return names;
}

std::vector<Axis> Lowering::axes_of(const Context& context, const Shape& shape) const {
  std::vector<Axis> axes;
  for (Var var : context) axes.push_back({var, extents.at(var)});
  for (size_t axis = 0; axis < shape.size(); ++axis) axes.push_back({feature_var(axis), shape[axis]});
  return axes;
}

View Lowering::allocate(const Type& type, const Context& context, const std::string& name) {
  return {plan.buffers.allocate(name, type.dtype, axes_of(context, type.shape)), context};
}

Kernel Lowering::kernel_over(const Context& context, const Shape& shape, const Origin& origin) const {
  Kernel kernel{.axes = axes_of(context, shape), .origin = origin};
  std::erase_if(kernel.axes, [&](const Axis& axis) { return open_loops.contains(axis.var); });
  return kernel;
}

ExprId Lowering::load(Kernel& kernel, const View& view) const {
  return kernel.add({view.access, plan.buffers[view.access.buffer].dtype});
}

Steps<Kernel>& Lowering::steps_for(const std::function<bool(Var)>& changes_with) {
  Steps<Kernel>* steps = &plan.steps;
  for (const auto& [time, body] : open_loops)
    if (changes_with(time)) steps = body;
  return *steps;
}

void Lowering::emit(Kernel kernel) {
  Substitution units;
  for (const Axis& axis : kernel.axes)
    if (axis.extent == 1 && axis.kind() != AxisKind::Example) units[axis.var] = 0;
  std::erase_if(kernel.axes, [&](const Axis& axis) { return units.contains(axis.var); });
  Steps<Kernel>& steps = steps_for([&](Var time) { return kernel.stores[0].access.uses(time); });
  steps.emplace_back(units.empty() ? std::move(kernel) : rewrite(kernel, units));
}

View Lowering::sum_batch(const Node& node, const std::string& name, const View& term, const View* earlier) {
  Kernel kernel = kernel_over(per_example, node.type.shape, node.origin);
  kernel.axes.front().reduced = true;
  kernel.reduction = {op::Reduction::Sum, {load(kernel, term)}};
  Expr total{Total{}, node.type.dtype};
  if (earlier) total.args = {load(kernel, *earlier)};
  View result = allocate(node.type, {}, name);
  kernel.stores.push_back({result.access, kernel.add(std::move(total))});
  emit(std::move(kernel));
  return result;
}

void Lowering::copy(const View& from, const Shape& shape, const View& to, const Origin& origin, bool accumulates) {
  Kernel kernel = kernel_over(to.context, shape, origin);
  kernel.stores.push_back({.access = to.access, .value = load(kernel, from), .accumulates = accumulates});
  emit(std::move(kernel));
}

void Lowering::lower_node(const Graph& graph, ValueId id, const std::string& name, Views& views) {
  const Node& node = graph[id];
  if (const auto* result = std::get_if<op::Result>(&node.op)) {
    views[index_of(id)] = {views[index_of(node.operands[0])][result->index]};
    return;
  }
  std::vector<View> operands;
  for (ValueId operand : node.operands) operands.push_back(views[index_of(operand)][0]);
  NodeLowering lowering{*this, graph, node, name, std::move(operands)};
  views[index_of(id)] =
      std::visit([&](const auto& primitive) { return std::vector<View>{lowering(primitive)}; }, node.op);
}

}  // namespace nnc::schedule
