// Contractions and sums. Views move out of the way, so that nothing but sums lies between a product and its total.
#include <array>

#include "compiler/transforms/rewrites/rewrites.h"

namespace nnc::transforms {
namespace {

bool has(const std::string& letters, char letter) { return letters.find(letter) != std::string::npos; }

/// An operand of a contraction.
struct Factor {
  Value value;
  std::string letters;

  /// Keeps only the letters that `keep` likes, and returns the axes of the others.
  template <class Keep>
  std::vector<int> drop_letters(Keep keep) {
    std::vector<int> dropped = all_axes(letters.size());
    std::erase_if(dropped, [&](int axis) { return keep(letters[axis]); });
    std::erase_if(letters, std::not_fn(keep));
    return dropped;
  }
};

/// Reads through a transpose or a broadcast, by changing the letters.
bool look_through(Factor& factor) {
  const Value x = factor.value;
  std::string letters;
  if (const auto* view = x.as<op::Transpose>()) {
    for (const int axis : places(all_axes(x.rank()), view->order)) letters += factor.letters[axis];
  } else if (const auto* view = x.as<op::Broadcast>()) {
    for (const int axis : view->axes) letters += factor.letters[axis];
  } else if (!x.splat() || x.rank() == 0) {
    return false;
  }
  factor = {x.splat() ? x.builder->constant(*x.splat()) : x.operand(0), letters};
  return true;
}

/// The letters in order of first use, so that equal products look equal.
op::Contract renamed(op::Contract letters) {
  constexpr std::string_view alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  std::string seen;
  for (std::string* axes : {&letters.left, &letters.right, &letters.result}) {
    for (char& letter : *axes) {
      if (!has(seen, letter)) seen += letter;
      letter = alphabet[seen.find(letter)];
    }
  }
  return letters;
}

Rewritten rewrite(Value y, const op::Contract& letters) {
  std::array factors{Factor{y.operand(0), letters.left}, Factor{y.operand(1), letters.right}};
  auto& [left, right] = factors;
  if (!look_through(left) && !look_through(right)) {
    return renamed(letters) == letters ? Rewritten{} : contract(left.value, right.value, renamed(letters));
  }

  // A letter that now stands in one place only is summed beforehand, or broadcast afterwards.
  for (int side = 0; side < 2; ++side) {
    const std::string elsewhere = factors[1 - side].letters + letters.result;
    Factor& factor = factors[side];
    factor.value = sum(factor.value, factor.drop_letters([&](char letter) { return has(elsewhere, letter); }));
  }
  std::string result = letters.result;
  const std::string remaining = left.letters + right.letters;
  std::erase_if(result, [&](char letter) { return !has(remaining, letter); });
  const Value product = contract(left.value, right.value, {left.letters, right.letters, result});
  return broadcast(product, y.shape(), places(result, letters.result));
}

/// Reduces `source`, whose axis i is axis `axes[i]` of the operand of `y`.
Value reduce_through(Value y, const op::Reduce& outer, Value source, const std::vector<int>& axes) {
  const std::vector<int> kept = all_axes(y.operand(0).rank(), outer.axes);
  std::vector<int> reduced;
  std::vector<int> remaining;
  for (int axis = 0; axis < source.rank(); ++axis) {
    if (std::ranges::count(outer.axes, axes[axis]) > 0) {
      reduced.push_back(axis);
    } else {
      remaining.push_back(axes[axis]);
    }
  }
  const int64_t copies =
      element_count(pick(y.operand(0).shape(), outer.axes)) / element_count(pick(source.shape(), reduced));
  Value result = reduce(outer.kind, source, reduced);
  if (outer.kind == op::Reduction::Sum) result = result * static_cast<double>(copies);
  return spread(result, y.shape(), places(remaining, kept));
}

Rewritten rewrite(Value y, const op::Reduce& outer, Value x, const Uses& uses) {
  if (element_count(x.shape()) == element_count(y.shape())) return reshape(x, y.shape());
  if (x.dtype() != DType::Float) return {};
  if (x.splat()) return reduce_through(y, outer, y.builder->constant(*x.splat()), {});
  if (const auto* view = x.as<op::Broadcast>()) return reduce_through(y, outer, x.operand(0), view->axes);
  if (const auto* view = x.as<op::Transpose>()) {
    return reduce_through(y, outer, x.operand(0), places(all_axes(x.rank()), view->order));
  }
  if (x.as<op::Reshape>() && y.rank() == 0) return reduce(outer.kind, x.operand(0), all_axes(x.operand(0).rank()));
  if (outer.kind != op::Reduction::Sum) return {};
  if (x.is(op::Elementwise::Neg)) return -sum(x.operand(0), outer.axes);

  const Value source = x.as<op::Reshape>() ? x.operand(0) : x;
  if (!source.as<op::BatchSum>() || !uses.once(x) || !uses.once(source)) return {};
  return batch_sum(sum(reshape(source.operand(0), x.shape()), outer.axes));
}

}  // namespace

Rewritten rewrite_sum(Value y, const Uses& uses) {
  if (const auto* letters = y.as<op::Contract>()) return rewrite(y, *letters);
  if (const auto* reduction = y.as<op::Reduce>()) return rewrite(y, *reduction, y.operand(0), uses);
  if (!y.as<op::BatchSum>()) return {};
  const Value x = y.operand(0);
  const bool commutes =
      x.as<op::Transpose>() || x.as<op::Reshape>() || x.as<op::Broadcast>() || x.is(op::Elementwise::Neg);
  return commutes ? y.builder->add(x.node().op, {batch_sum(x.operand(0))}) : Rewritten{};
}

Rewritten multiply_out(Value y) {
  const auto* letters = y.as<op::Contract>();
  if (letters == nullptr) return {};
  const auto is_kept = [&](char letter) { return has(letters->result, letter); };
  if (element_count(pick(y.operand(0).shape(), Factor{y, letters->left}.drop_letters(is_kept))) > 1) return {};

  const auto spread_out = [&](Factor factor) {
    const std::vector<int> kept = all_axes(factor.value.rank(), factor.drop_letters(is_kept));
    const Value value = reshape(factor.value, pick(factor.value.shape(), kept));
    return spread(value, y.shape(), places(factor.letters, letters->result));
  };
  const Value left = spread_out({y.operand(0), letters->left});
  return left * spread_out({y.operand(1), letters->right});
}

}  // namespace nnc::transforms
