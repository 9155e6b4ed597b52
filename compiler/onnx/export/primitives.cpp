// Each primitive of the graph IR in ONNX's operators.
#include <algorithm>
#include <numeric>
#include <utility>

#include "compiler/onnx/export/fused.h"
#include "compiler/onnx/export/writer.h"
#include "ir/graph/value.h"

namespace nnc::onnx {
namespace {

using proto::Element;

std::vector<double> counting(int64_t size) {
  std::vector<double> numbers(size);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

bool has(const std::string& letters, char letter) { return letters.find(letter) != std::string::npos; }

/// The rules, as a visitor of `Op`.
struct Primitive {
  Writer& w;
  const Wires& x;
  const Type& type;

  /// A result that has a batch if the first operand does.
  [[nodiscard]] Wire like_first(std::string name) const { return {std::move(name), type, x[0].batched}; }
  [[nodiscard]] std::string whole(size_t index) const { return w.full(x[index]).name; }
  [[nodiscard]] Element element() const { return element_of(type.dtype); }

  Wire operator()(const op::Input& input) const {
    if (input.role == op::Role::Variable || input.role == op::Role::Counter) return {w.shared_input(input), type};
    // A draw needs an example's place only to differ from the others' draws.
    if (input.role == op::Role::Position && w.draws) {
      const std::string zeros = w.batched({w.scalar(0, Element::Float), {}}).name;
      const auto bits = [&] { return w.cast(w.random_like(zeros), Element::Int32); };
      return {w.node("Add", {w.node("Mul", {bits(), w.scalar(127, Element::Int32)}), bits()}), type, true};
    }
    const std::string count = w.cast(w.node("Squeeze", {w.batch_size}), element());
    if (input.role == op::Role::Weight) return w.batched({w.node("Reciprocal", {count}), type});
    return {w.node("Range", {w.scalar(0, element()), count, w.scalar(1, element())}), type, true};
  }

  Wire operator()(const op::Constant& constant) const {
    if (constant.values.size() > 1) return {w.constant(element(), type.shape, constant.values), type};
    return {w.scalar(constant.values[0], element()), type, false, !type.shape.empty()};
  }

  Wire operator()(const op::Iota& iota) const { return {w.constant(element(), type.shape, counting(iota.size)), type}; }
  Wire operator()(op::Elementwise kind) const { return write_elementwise(w, kind, x, type); }
  Wire operator()(const op::StopGradient&) const { return x[0]; }
  Wire operator()(const op::WithDerivative&) const { return x[0]; }
  Wire operator()(const op::Reshape& reshape) const { return w.reshape(x[0], reshape.shape); }
  Wire operator()(const op::Transpose& transpose) const { return w.transpose(x[0], transpose.order); }

  /// Only the axes are lined up. Element-wise operators stretch them, and others ask for `full`.
  Wire operator()(const op::Broadcast& broadcast) const {
    Shape shape(type.shape.size(), 1);
    for (const int axis : broadcast.axes) shape[axis] = type.shape[axis];
    if (!x[0].batched)
      shape.erase(shape.begin(), broadcast.axes.empty() ? shape.end() : shape.begin() + broadcast.axes[0]);
    return {w.reshape(x[0], shape).name, type, x[0].batched, shape != type.shape};
  }

  Wire operator()(const op::Slice& s) const {
    const int64_t last = s.start + (s.size - 1) * s.step;
    const int64_t end = s.step > 0 ? last + 1 : last > 0 ? last - 1 : INT32_MIN;
    return like_first(
        w.node("Slice", {whole(0), w.list({s.start}), w.list({end}), w.list({x[0].axis(s.axis)}), w.list({s.step})}));
  }

  [[nodiscard]] std::string padded(const Wire& value, int axis, int64_t before, int64_t after) const {
    Shape widths(2 * value.axis(value.rank()));
    widths[value.axis(axis)] = before;
    widths[widths.size() / 2 + value.axis(axis)] = after;
    return w.node("Pad", {w.full(value).name, w.list(widths)});
  }

  /// With gaps, each place takes an element or the zero that is added after them.
  [[nodiscard]] std::string placed(const Wire& value, const op::Pad& p) const {
    const int64_t count = value.type.shape[p.axis];
    if (p.step == 1) return padded(value, p.axis, p.start, p.size - p.start - count);
    Shape places(p.size, count);
    for (int64_t i = 0; i < count; ++i) places[p.start + i * p.step] = i;
    return w.node("Gather", {padded(value, p.axis, 0, 1), w.list(places)}, {{"axis", value.axis(p.axis)}});
  }

  Wire operator()(const op::Pad& pad) const { return like_first(placed(x[0], pad)); }

  Wire operator()(const op::Concat& concat) const {
    Wire result{"", type, std::ranges::any_of(x, &Wire::batched)};
    std::vector<std::string> parts;
    for (const Wire& part : x) parts.push_back((result.batched ? w.batched(part) : w.full(part)).name);
    result.name = w.node("Concat", parts, {{"axis", result.axis(concat.axis)}});
    return result;
  }

  Wire operator()(const op::Reduce& reduce) const {
    if (reduce.axes.empty()) return x[0];
    Shape axes;
    for (const int axis : reduce.axes) axes.push_back(x[0].axis(axis));
    const auto by = [&](const char* name) -> Reducer {
      return [&, name](const std::string& values) { return w.node(name, {values, w.list(axes)}, {{"keepdims", 0}}); };
    };
    if (reduce.kind == op::Reduction::Sum) return like_first(by("ReduceSum")(whole(0)));
    const Reducer extreme = by(reduce.kind == op::Reduction::Max ? "ReduceMax" : "ReduceMin");
    return like_first(type.dtype == DType::Float ? keeping_nan(w, whole(0), extreme, by("ReduceMax"))
                                                 : extreme(whole(0)));
  }

  Wire operator()(const op::BatchSum&) const {
    return {w.node("ReduceSum", {w.batched(x[0]).name, w.list({0})}, {{"keepdims", 0}}), type};
  }

  /// A matrix product, with the per-example operand on the left.
  Wire operator()(op::Contract letters) const {
    const bool swapped = x[1].batched && !x[0].batched;
    if (swapped) std::swap(letters.left, letters.right);
    const Wire& left = x[swapped ? 1 : 0];
    const Wire& right = x[swapped ? 0 : 1];
    std::string stack, rows, inner, columns;
    for (const char c : letters.left) (!has(letters.right, c) ? rows : has(letters.result, c) ? stack : inner) += c;
    for (const char c : letters.right) columns += has(letters.left, c) ? "" : std::string(1, c);

    const auto size = [&](char c) {
      return has(letters.left, c) ? left.type.shape[letters.left.find(c)] : right.type.shape[letters.right.find(c)];
    };
    // `own` become `apart`, each with its axis, then an axis for each group of `merged`.
    const auto arranged = [&](const Wire& value, const std::string& own, std::string apart,
                              const std::vector<std::string>& merged) {
      Shape shape;
      for (const char c : apart) shape.push_back(size(c));
      for (const std::string& group : merged) {
        shape.push_back(1);
        for (const char c : group) shape.back() *= size(c);
        apart += group;
      }
      std::vector<int> order;
      for (const char c : apart) order.push_back(static_cast<int>(own.find(c)));
      return w.reshape(w.transpose(value, order), shape);
    };
    const bool by_one_matrix = stack.empty() && !right.batched;
    Wire product = by_one_matrix ? arranged(left, letters.left, rows, {inner})
                                 : arranged(left, letters.left, stack, {rows, inner});
    const Wire other = arranged(right, letters.right, stack, {inner, columns});
    product.name = w.node("MatMul", {product.name, other.name});
    product.type.shape.back() = other.type.shape.back();

    const std::string produced = stack + rows + columns;
    Shape shape;
    for (const char c : produced) shape.push_back(size(c));
    return arranged(w.reshape(product, shape), produced, letters.result, {});
  }

  Wire operator()(const op::Windows& cut) const {
    const int64_t count = type.shape[cut.axis];
    std::vector<double> places;
    for (int64_t i = 0; i < count; ++i) {
      for (int64_t k = 0; k < cut.size; ++k) places.push_back(static_cast<double>(i * cut.stride + k * cut.dilation));
    }
    Wire windows = like_first(w.node("Gather", {whole(0), w.constant(Element::Int64, {count, cut.size}, places)},
                                     {{"axis", x[0].axis(cut.axis)}}));
    std::rotate(windows.type.shape.begin() + cut.axis + 1, windows.type.shape.end() - 1, windows.type.shape.end());
    std::vector<int> order = all_axes(windows.rank(), {cut.axis + 1});
    order.push_back(cut.axis + 1);
    return w.transpose(windows, order);
  }

  Wire operator()(const op::OverlapAdd& add) const {
    const std::string windows = whole(0);
    Wire part = like_first("");
    part.type.shape.assign(x[0].type.shape.begin(), x[0].type.shape.end() - 1);
    std::string total;
    for (int64_t k = 0; k < x[0].type.shape.back(); ++k) {
      part.name = w.node("Gather", {windows, w.scalar(static_cast<double>(k), Element::Int64)}, {{"axis", -1}});
      const std::string spread = placed(part, {add.axis, k * add.dilation, add.stride, add.length});
      total = total.empty() ? spread : w.node("Add", {total, spread});
    }
    return like_first(total);
  }

  [[nodiscard]] Wire clamped(const Wire& indices, int64_t rows) const {
    Wire result = w.full(indices);
    result.name = w.node("Clip", {w.cast(result.name, Element::Int64), w.scalar(0, Element::Int64),
                                  w.scalar(static_cast<double>(rows - 1), Element::Int64)});
    return result;
  }

  Wire operator()(const op::Gather&) const {
    const Wire indices = clamped(x[1], x[0].type.shape[0]);
    if (!x[0].batched || !indices.batched) {
      return {w.node("Gather", {whole(0), indices.name}, {{"axis", x[0].axis(0)}}), type,
              x[0].batched || indices.batched};
    }
    return like_first(
        w.node("GatherND", {whole(0), w.node("Unsqueeze", {indices.name, w.list({-1})})}, {{"batch_dims", 1}}));
  }

  Wire operator()(const op::ScatterAdd& scatter) const {
    const int64_t count = element_count(x[1].type.shape);
    const int64_t width = element_count(type.shape) / scatter.rows;
    const Wire column = w.reshape(clamped(x[1], scatter.rows), {count, 1});
    Wire table{w.scalar(0, element()), {type.dtype, {scatter.rows, width}}, false, true};
    const Wire places{column.name, {DType::Int, {count, width}}, column.batched, true};
    const bool batched = x[0].batched || x[1].batched;
    const auto complete = [&](const Wire& value) { return (batched ? w.batched(value) : w.full(value)).name; };
    table = {w.node("ScatterElements", {complete(table), complete(places), complete(w.reshape(x[0], {count, width}))},
                    {{"axis", batched ? 1 : 0}, {"reduction", "add"}}),
             table.type, batched};
    return w.reshape(table, type.shape);
  }

  Wire operator()(const op::Scan&) const { throw std::logic_error("a scan has several results"); }
  Wire operator()(const op::Result& result) const { return x[result.index]; }
};

/// The body sees invariants by their names outside. If any operand has a batch, every result gets one.
Wires write_scan(Writer& w, const op::Scan& scan, const Wires& operands) {
  const bool batched = std::ranges::any_of(operands, &Wire::batched);
  const auto complete = [&](const Wire& value) { return batched ? w.batched(value) : w.full(value); };
  proto::Graph body{w.fresh("body")};
  proto::Node node{.op = "Scan", .name = w.fresh("Scan")};
  Shape input_axes;
  const auto take = [&](Wire value, bool by_rows) {
    node.inputs.push_back(value.name);
    if (by_rows) {
      input_axes.push_back(value.axis(0));
      value.type.shape.erase(value.type.shape.begin());
    }
    value.name = w.fresh("argument");
    body.inputs.push_back(port_of(value));
    return value;
  };
  std::map<ValueId, Wire> arguments;
  for (int i = 0; i < operands.size(); ++i) {
    arguments[scan.body.graph->inputs()[i]] = i < scan.body.carries ? take(complete(operands[i]), false)
                                              : i < scan.body.carries + scan.sequences ? take(w.full(operands[i]), true)
                                                                                       : operands[i];
  }
  // ONNX takes the length from a sequence.
  if (scan.sequences == 0)
    take({w.constant(Element::Int32, {scan.body.passes}, counting(scan.body.passes)), {DType::Int, {scan.body.passes}}},
         true);

  proto::Graph* outside = std::exchange(w.graph, &body);
  Wires results = write_graph(w, *scan.body.graph, arguments);
  for (int i = 0; i < results.size(); ++i) {
    Wire& result = results[i];
    result = complete(result);
    result.name = w.node("Identity", {result.name});
    body.outputs.push_back(port_of(result));
    result.name = node.outputs.emplace_back(w.fresh("result"));
    if (i >= scan.body.carries) result.type.shape.insert(result.type.shape.begin(), scan.body.passes);
  }
  w.graph = outside;

  const size_t stacks = results.size() - scan.body.carries;
  node.attributes = {{"body", std::make_shared<const proto::Graph>(std::move(body))},
                     {"num_scan_inputs", std::ssize(input_axes)},
                     {"scan_input_axes", input_axes},
                     {"scan_input_directions", Shape(input_axes.size(), scan.reverse ? 1 : 0)}};
  if (stacks > 0) {
    node.attributes["scan_output_axes"] = Shape(stacks, batched ? 1 : 0);
    node.attributes["scan_output_directions"] = Shape(stacks, scan.reverse ? 1 : 0);
  }
  w.graph->nodes.push_back(std::move(node));
  return results;
}

}  // namespace

Wires write_graph(Writer& writer, const Graph& graph, const std::map<ValueId, Wire>& inputs) {
  std::vector<std::optional<Fused>> fused(graph.size());
  std::vector<bool> needed(graph.size());
  const auto operands_of = [&](size_t i) { return fused[i] ? fused[i]->operands : graph[id_at(i)].operands; };
  for (const Output& output : graph.outputs) needed[index_of(output.value)] = true;
  for (size_t i = graph.size(); i-- > 0;) {
    if (!needed[i]) continue;
    fused[i] = fuse(graph, id_at(i), writer.repeats_draws);
    for (const ValueId id : operands_of(i)) needed[index_of(id)] = true;
  }

  std::vector<Wires> wires(graph.size());  // several for a scan
  for (const auto& [id, wire] : inputs) wires[index_of(id)] = {wire};
  for (size_t i = 0; i < graph.size(); ++i) {
    if (!needed[i] || !wires[i].empty()) continue;
    const Node& node = graph[id_at(i)];
    Wires operands;
    for (const ValueId id : operands_of(i))
      operands.insert(operands.end(), wires[index_of(id)].begin(), wires[index_of(id)].end());
    writer.layer = node.origin.layer;
    const auto* scan = std::get_if<op::Scan>(&node.op);
    wires[i] = fused[i]          ? Wires{fused[i]->write(writer, operands)}
               : scan != nullptr ? write_scan(writer, *scan, operands)
                                 : Wires{std::visit(Primitive{writer, operands, node.type}, node.op)};
  }
  Wires outputs;
  for (const Output& output : graph.outputs) outputs.push_back(wires[index_of(output.value)][0]);
  return outputs;
}

}  // namespace nnc::onnx
