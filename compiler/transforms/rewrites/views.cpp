// Chains of primitives that only move elements. Broadcasts drift towards their users, so that less is computed.
#include <map>

#include "compiler/transforms/rewrites/rewrites.h"
#include "ir/overloaded.h"

namespace nnc::transforms {
namespace {

std::vector<int> longer_than_one(const Shape& shape) {
  std::vector<int> axes = all_axes(shape.size());
  std::erase_if(axes, [&](int axis) { return shape[axis] == 1; });
  return axes;
}

Rewritten rewrite(const op::Broadcast& outer, Value x) {
  if (const auto* inner = x.as<op::Broadcast>())
    return broadcast(x.operand(0), outer.shape, pick(outer.axes, inner->axes));
  if (element_count(x.shape()) == element_count(outer.shape)) return reshape(x, outer.shape);
  return {};
}

Rewritten rewrite(const op::Reshape& outer, Value x) {
  if (x.shape() == outer.shape) return x;
  if (x.as<op::Reshape>()) return reshape(x.operand(0), outer.shape);
  const auto* inner = x.as<op::Broadcast>();
  if (inner == nullptr) return {};

  // A broadcast absorbs any reshape of a single element, and one that only adds or drops axes of size 1.
  const std::vector<int> before = longer_than_one(x.shape());
  const std::vector<int> after = longer_than_one(outer.shape);
  const std::vector<int> varying = pick(inner->axes, longer_than_one(x.operand(0).shape()));
  if (!varying.empty() && pick(x.shape(), before) != pick(outer.shape, after)) return {};
  const Value source = reshape(x.operand(0), pick(x.shape(), varying));
  return broadcast(source, outer.shape, pick(after, places(varying, before)));
}

Rewritten rewrite(const op::Transpose& outer, Value x, const Uses& uses) {
  if (outer.order == all_axes(x.rank())) return x;
  if (const auto* inner = x.as<op::Transpose>()) return transpose(x.operand(0), pick(inner->order, outer.order));
  if (const auto* inner = x.as<op::Broadcast>()) {
    return spread(x.operand(0), pick(x.shape(), outer.order), places(inner->axes, outer.order));
  }
  if (!uses.once(x)) return {};
  if (const auto* product = x.as<op::Contract>()) {
    return contract(x.operand(0), x.operand(1), {product->left, product->right, pick(product->result, outer.order)});
  }
  if (x.as<op::BatchSum>() && x.operand(0).as<op::Contract>() && uses.once(x.operand(0))) {
    return batch_sum(transpose(x.operand(0), outer.order));
  }
  return {};
}

/// The slice of `part`, which begins at `offset`, if all of `outer` lies in it.
Rewritten slice_within(const op::Slice& outer, Value part, int64_t offset) {
  const int64_t first = outer.start - offset;
  const int64_t last = first + (outer.size - 1) * outer.step;
  if (std::min(first, last) < 0 || std::max(first, last) >= part.shape()[outer.axis]) return {};
  return slice(part, outer.axis, first, outer.size, outer.step);
}

Rewritten slice_of_pad(Value y, const op::Slice& outer, const op::Pad& pad, Value part) {
  const int64_t size = part.shape()[pad.axis];
  if (outer.start == pad.start && outer.step == pad.step && outer.size == size) return part;
  if (pad.step != 1) return {};
  const int64_t last = outer.start + (outer.size - 1) * outer.step;
  if (std::max(outer.start, last) < pad.start || std::min(outer.start, last) >= pad.start + size) return y.filled(0);
  return slice_within(outer, part, pad.start);
}

/// A stack's final row is the last value of the carry that it records, and the stack may then not be needed.
Rewritten last_row(Value y, const op::Slice& outer, Value stack) {
  const Value node = stack.operand(0);
  const auto* loop = node.as<op::Scan>();
  if (loop == nullptr) return {};
  const auto& [body, carries, length] = loop->body;
  const int index = stack.as<op::Result>()->index;
  if (index < carries || outer.axis != 0 || outer.size != 1 || outer.start != (loop->reverse ? 0 : length - 1))
    return {};
  for (int carry = 0; carry < carries; ++carry) {
    if (body->outputs[carry].value == body->outputs[index].value) {
      return reshape(y.builder->add(op::Result{carry}, {node}), y.shape());
    }
  }
  return {};
}

Rewritten rewrite(Value y, const op::Slice& outer, Value x, PartStarts& part_starts) {
  const auto& [axis, start, step, size] = outer;
  if (size == 1 && step != 1) return slice(x, axis, start, 1);
  if (step == 1 && size == x.shape()[axis]) return x;
  if (const auto* inner = x.as<op::Slice>(); inner != nullptr && inner->axis == axis) {
    return slice(x.operand(0), axis, inner->start + start * inner->step, size, step * inner->step);
  }
  if (const auto* inner = x.as<op::Broadcast>()) {
    const int own = places({axis}, inner->axes)[0];
    const Value source = own < inner->axes.size() ? slice(x.operand(0), own, start, size, step) : x.operand(0);
    return broadcast(source, y.shape(), inner->axes);
  }
  if (const auto* inner = x.as<op::Pad>(); inner != nullptr && inner->axis == axis) {
    return slice_of_pad(y, outer, *inner, x.operand(0));
  }
  if (const auto* inner = x.as<op::Concat>(); inner != nullptr && inner->axis == axis) {
    std::vector<int64_t>& starts = part_starts[x.id];
    if (starts.empty()) starts = op::part_starts(x);
    const auto part = std::ranges::upper_bound(starts, start) - starts.begin() - 1;
    return slice_within(outer, x.operand(part), starts[part]);
  }
  return x.as<op::Result>() ? last_row(y, outer, x) : Rewritten{};
}

Rewritten rewrite(const op::Pad& outer, Value x) {
  const auto& [axis, start, step, size] = outer;
  if (x.shape()[axis] == 1 && step != 1) return x.builder->add(op::Pad{axis, start, 1, size}, {x});
  if (x.shape()[axis] == size) return slice(x, axis, start, size, step);
  if (const auto* inner = x.as<op::Pad>(); inner != nullptr && inner->axis == axis) {
    return x.builder->add(op::Pad{axis, start + inner->start * step, step * inner->step, size}, {x.operand(0)});
  }
  return {};
}

/// Neighbouring slices of one value, joined again.
Rewritten rewrite(const op::Concat& outer, const std::vector<Value>& parts) {
  if (parts.size() == 1) return parts[0];
  int64_t size = 0;
  for (const Value part : parts) {
    const auto* piece = part.as<op::Slice>();
    if (piece == nullptr || piece->axis != outer.axis || piece->step != 1) return {};
    if (part.operand(0).id != parts[0].operand(0).id || piece->start != parts[0].as<op::Slice>()->start + size)
      return {};
    size += piece->size;
  }
  return slice(parts[0].operand(0), outer.axis, parts[0].as<op::Slice>()->start, size);
}

}  // namespace

Value spread(Value x, const Shape& shape, const std::vector<int>& axes) {
  std::vector<int> ascending = axes;
  std::ranges::sort(ascending);
  return broadcast(transpose(x, places(ascending, axes)), shape, ascending);
}

Rewritten rewrite_view(Value y, const Uses& uses, PartStarts& part_starts) {
  if (y.node().operands.empty()) return {};
  const Value x = y.operand(0);
  const auto if_same_size = [&](bool holds) {
    return holds && element_count(x.shape()) == element_count(y.shape()) ? reshape(x, y.shape()) : Rewritten{};
  };
  return std::visit(Overloaded{[&](const op::Broadcast& view) { return rewrite(view, x); },
                               [&](const op::Reshape& view) { return rewrite(view, x); },
                               [&](const op::Transpose& view) { return rewrite(view, x, uses); },
                               [&](const op::Slice& view) { return rewrite(y, view, x, part_starts); },
                               [&](const op::Pad& view) { return rewrite(view, x); },
                               [&](const op::Concat& view) { return rewrite(view, y.operands()); },
                               [&](const op::Windows& view) { return if_same_size(view.size == 1); },
                               [&](const op::OverlapAdd&) { return if_same_size(x.shape().back() == 1); },
                               [](const auto&) { return Rewritten{}; }},
                    y.node().op);
}

Rewritten join_pads(Value y, const Uses& uses) {
  if (!y.is(op::Elementwise::Add)) return {};
  std::vector<Value> terms;
  for (std::vector pending = {y.operand(1), y.operand(0)}; !pending.empty();) {
    const Value term = pending.back();
    pending.pop_back();
    if (term.is(op::Elementwise::Add) && uses.once(term)) {
      pending.insert(pending.end(), {term.operand(1), term.operand(0)});
    } else {
      terms.push_back(term);
    }
  }

  for (int axis = 0; axis < y.rank(); ++axis) {
    std::map<int64_t, size_t> by_start;
    for (size_t i = 0; i < terms.size(); ++i) {
      const auto* pad = terms[i].as<op::Pad>();
      if (pad != nullptr && pad->axis == axis && pad->step == 1) by_start.emplace(pad->start, i);
    }
    std::vector<Value> parts;
    Marks joined(terms.size());
    int64_t end = 0;
    for (; by_start.contains(end); end += parts.back().shape()[axis]) {
      joined[by_start[end]] = true;
      parts.push_back(terms[by_start[end]].operand(0));
    }
    if (end != y.shape()[axis]) continue;

    Value result = concat(parts, axis);
    for (size_t i = 0; i < terms.size(); ++i) {
      if (!joined[i]) result = result + terms[i];
    }
    return result;
  }
  return {};
}

}  // namespace nnc::transforms
