#include "tests/support/random_graph.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ir/graph/dependence.h"
#include "ir/graph/differentiate.h"
#include "tests/support/dice.h"

namespace nnc::testing {
namespace {

using enum op::Elementwise;
using op::Role;

/// Grows the top graph, or a scan's body. Every value in `pool_` is a float of magnitude at most about 2.
class Generator {
 public:
  Generator(Dice& dice, const RandomOptions& options, Generator* outer = nullptr)
      : dice_(dice), options_(options), outer_(outer) {}

  Graph whole_graph() {
    weight_ = builder_.input(":weight", Role::Weight, {});
    pool_.push_back(input({DType::Float, shape(1 + dice_.below(3), options_.largest)}, Role::Data));
    grow(options_.moves);

    const Value last = pool_.back();
    const Value other = pool_[dice_.below(std::ssize(pool_))];
    graph_.outputs = {{"value:last", last.id}, {"value:other", other.id}};
    if (dice_.one_in(4)) graph_.outputs.push_back({"value:ints", ints(last.shape()).id});
    if (dice_.one_in(4)) graph_.outputs.push_back({"value:bools", bools(last.shape()).id});
    if (options_.smooth || !dice_.one_in(3)) descend(score(last) + score(other));
    return graph_;
  }

 private:
  using Move = Value (Generator::*)(Value);

  void grow(int count) {
    static constexpr std::array<Move, 25> moves{
        &Generator::unary,      &Generator::unary,      &Generator::binary,  &Generator::binary,
        &Generator::selection,  &Generator::view,       &Generator::view,    &Generator::part,
        &Generator::pieces,     &Generator::reduction,  &Generator::product, &Generator::product,
        &Generator::product,    &Generator::windows,    &Generator::rows,    &Generator::recurrence,
        &Generator::recurrence, &Generator::derivative, &Generator::centred, &Generator::marked,
        &Generator::in_parts,   &Generator::in_parts,   &Generator::tied,    &Generator::added_products,
        &Generator::moved_on};
    for (int i = 0; i < count; ++i) {
      const Value x = dice_.one_in(5) ? pool_[dice_.below(std::ssize(pool_))] : pool_.back();
      pool_.push_back((this->*moves[dice_.below(moves.size())])(x));
    }
  }

  void descend(Value loss) {
    const Value mean = batch_sum(loss * weight_);
    graph_.outputs.push_back({":loss", mean.id});
    std::vector<Value> variables;
    for (const ValueId id : inputs_reached(graph_, mean.id, Path::Derivative)) {
      if (builder_[id].as<op::Input>()->role == Role::Variable) variables.push_back(builder_[id]);
    }
    const std::vector<Value> gradients = batch_gradients(mean, variables);
    builder_.origin.part = Part::Update;
    for (size_t i = 0; i < variables.size(); ++i) {
      graph_.outputs.push_back({variables[i].as<op::Input>()->name, (variables[i] - gradients[i]).id});
      // Beside its variable, a small gradient would not show.
      if (dice_.one_in(3)) graph_.outputs.push_back({fmt::format("gradient:{}", i), gradients[i].id});
    }
  }

  // Sizes and operands.

  int64_t size(int64_t most) {
    const int64_t size = dice_.among({1, 2, 3, 5, 5, 8, 13, 16, 17, 17, 32, 45, 64, 100});
    return size <= most ? size : 1 + dice_.below(std::clamp<int64_t>(most, 1, 5));
  }

  Shape shape(int rank, int64_t most) {
    Shape result;
    while (result.size() < rank) result.push_back(size(most / element_count(result)));
    return dice_.shuffled(result);
  }

  /// By how much a value may grow.
  [[nodiscard]] int64_t room(Value x) const {
    return x.rank() >= 4 ? 1 : std::max<int64_t>(1, options_.largest / element_count(x.shape()));
  }

  std::vector<int> some_axes(int rank) {
    std::vector<int> axes = all_axes(rank);
    std::erase_if(axes, [&](int) { return dice_.one_in(2); });
    return axes;
  }

  Value argument(Value operand, const Type& type) {
    operands_.push_back(operand);
    return builder_.input("", Role::Argument, type);
  }

  Value input(const Type& type, Role role) {
    if (outer_ != nullptr) return argument(outer_->input(type, role), type);
    return builder_.input(fmt::format("{}{}", role == Role::Data ? "x" : "w", graph_.inputs().size()), role, type);
  }

  /// `step`, or the example's position.
  Value counter(Role role) {
    if (outer_ != nullptr) return argument(outer_->counter(role), {DType::Int});
    for (const ValueId id : graph_.inputs()) {
      if (builder_[id].as<op::Input>()->role == role) return builder_[id];
    }
    return builder_.input(role == Role::Counter ? "step" : ":position", role, {DType::Int});
  }

  Value exact(const Shape& shape) { return input({DType::Float, shape}, Role::Data); }

  Value floats(const Shape& shape) {
    for (const Value x : dice_.shuffled(pool_)) {
      if (x.shape() == shape && dice_.one_in(2)) return x;
    }
    if (outer_ != nullptr && dice_.one_in(2)) return argument(outer_->floats(shape), {DType::Float, shape});
    if (dice_.one_in(8)) {
      op::Constant constant{{DType::Float, shape}, std::vector<double>(dice_.one_in(2) ? 1 : element_count(shape))};
      for (double& value : constant.values) value = dice_.fraction();
      return builder_.add(constant);
    }
    if (!shape.empty() && dice_.one_in(4)) return broadcast_to(floats({shape.begin() + 1, shape.end()}), shape);
    return input({DType::Float, shape}, dice_.one_in(4) ? Role::Data : Role::Variable);
  }

  /// Of magnitude below 20.
  Value ints(const Shape& shape) {
    const Value a = dice_.one_in(3) ? convert(exact(shape) * 6, DType::Int) : input({DType::Int, shape}, Role::Data);
    const Value places = reshape(builder_.add(op::Iota{element_count(shape)}), shape);
    const Value b = elementwise(Mod, {places + counter(dice_.among({Role::Counter, Role::Position})), 5}) - 2;
    switch (dice_.below(5)) {
      case 0: return elementwise(dice_.among({Neg, Abs, Sign}), {a});
      case 1: return elementwise(Mod, {elementwise(Hash, {a, places}), 7});
      case 2: return b + reduce(dice_.among({op::Reduction::Max, op::Reduction::Min}), a, all_axes(a.rank()));
      case 3: return elementwise(Mod, {b + sum(a), 7});
      default: return elementwise(dice_.among({Add, Sub, Mul, Max, Min, FloorDiv, Mod}), {a, b});
    }
  }

  Value bools(const Shape& shape) {
    const int choice = dice_.below(8);
    if (choice == 0) return elementwise(Not, {input({DType::Bool, shape}, Role::Data)});
    if (choice == 1) return convert(ints(shape), DType::Bool);
    const Value a = choice < 5 ? exact(shape) : ints(shape);
    const Value test = elementwise(dice_.among({Less, LessEqual, Equal, NotEqual}), {a, 0});
    return choice % 2 == 0 ? test : elementwise(dice_.among({And, Or}), {test, bools(shape)});
  }

  /// Brings a sum of `terms` values back to order 1.
  static Value squashed(Value x, int64_t terms) { return math::tanh(x * (1 / std::sqrt(static_cast<double>(terms)))); }

  /// A scalar of order 1 that depends on every element in its own way.
  Value score(Value x) {
    const Value places = convert(reshape(builder_.add(op::Iota{element_count(x.shape())}), x.shape()), DType::Float);
    return sum(math::sin(x + places * 0.03125)) / std::sqrt(static_cast<double>(element_count(x.shape())));
  }

  Value with_axis(Value x) { return x.rank() > 0 ? x : x * floats({size(options_.largest)}); }

  // The moves.

  Value unary(Value x) {
    switch (dice_.below(6)) {
      case 0: return elementwise(dice_.among({Sqrt, Log, Log1p}), {x * x + 0.5});
      case 1: return elementwise(dice_.among({Exp, Expm1}), {x * 0.25});
      case 2: return x * elementwise(dice_.among({Sign, Floor}), {exact(x.shape()) * 2}) * 0.5;
      case 3: return options_.smooth ? -x : elementwise(Abs, {x});
      default: return elementwise(dice_.among({Neg, Sin, Cos, Tanh, Sigmoid, Erf}), {x});
    }
  }

  Value binary(Value x) {
    const Value y = floats(x.shape());
    switch (dice_.below(6)) {
      case 0: return x / (y * y + 1);
      case 1: return math::pow(x * x + 1, math::sin(y) * 0.5);
      case 2:
        return math::pow(math::tanh(x) * 0.25 + 1, dice_.among({-2.0, -1.0, -0.5, 0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0}));
      case 3: return options_.smooth ? x - y : elementwise(dice_.among({Max, Min}), {x, y});
      default: return math::sin(elementwise(dice_.among({Add, Sub, Mul, Scale}), {x, y}));
    }
  }

  Value selection(Value x) {
    if (dice_.one_in(3))
      return math::sin(x + convert(dice_.one_in(2) ? ints(x.shape()) : bools(x.shape()), DType::Float));
    const Value test = bools(x.shape());
    return select(test, x, floats(x.shape()));
  }

  Value view(Value x) {
    Shape shape = x.shape();
    switch (dice_.below(4)) {
      case 0: return transpose(x, dice_.shuffled(all_axes(x.rank())));
      case 1: return reshape(x, dice_.one_in(2) ? Shape{element_count(shape)} : dice_.shuffled(shape));
      default: break;
    }
    if (x.rank() >= 4) return x;
    const int axis = dice_.below(x.rank() + 1);
    shape.insert(shape.begin() + axis, size(room(x)));
    return broadcast(x, shape, all_axes(shape.size(), {axis}));
  }

  /// A slice, or a pad.
  Value part(Value x) {
    x = with_axis(x);
    const int axis = dice_.below(x.rank());
    const int64_t length = x.shape()[axis];
    const bool pads = room(x) > 1 && dice_.one_in(2);
    const int64_t stride = dice_.among({1, 1, 2});
    const int64_t count = pads ? length : 1 + dice_.below((length - 1) / stride + 1);
    const int64_t reach = (count - 1) * stride;
    const int64_t whole = pads ? reach + 1 + dice_.below(4) : length;
    const bool flips = dice_.one_in(4);
    const int64_t start = (dice_.one_in(3) ? 0 : dice_.below(whole - reach)) + (flips ? reach : 0);
    const int64_t step = flips ? -stride : stride;
    return pads ? builder_.add(op::Pad{axis, start, step, whole}, {x}) : slice(x, axis, start, count, step);
  }

  /// Splits an axis and joins it again, or lengthens it.
  Value pieces(Value x) {
    x = with_axis(x);
    const int axis = dice_.below(x.rank());
    Shape shape = x.shape();
    const int64_t length = shape[axis];
    shape[axis] = 1 + dice_.below(length);
    if (shape[axis] == length) return concat({floats(shape), x}, axis);
    const Value head = unary(slice(x, axis, 0, shape[axis]));
    return concat(dice_.shuffled(std::vector{head, slice(x, axis, shape[axis], length - shape[axis])}), axis);
  }

  /// A product along the last axis.
  static Value dense(Value x, Value weight, bool transposed = false) {
    const std::string rest = std::string("abcdefg").substr(0, x.rank() - 1);
    return contract(x, weight, {rest + "i", transposed ? "oi" : "io", rest + "o"});
  }

  Value dense(Value x, int64_t size) { return dense(x, floats({x.shape().back(), size})); }

  /// A buffer with several writers, whose readers each take a part. They also read an older value, and merging with
  /// its kernel draws them up between the writers.
  Value in_parts(Value x) {
    x = with_axis(x);
    if (x.rank() == 1 && room(x) > 1) x = contract(floats({1 + size(room(x) - 1)}), x, {"a", "b", "ab"});
    const int last = x.rank() - 1;
    const int64_t terms = x.shape().back();
    const int64_t width = size(terms * room(x) / 2);
    const int count = dice_.among({2, 2, 3});
    const int64_t skipped = x.rank() > 1 && x.shape()[0] > 1 && !dice_.one_in(3) ? 1 : 0;
    Shape shape = x.shape();
    shape[0] -= skipped;
    shape.back() = dice_.one_in(2) ? width : size(terms * room(x));
    const Value older = math::sin(input({DType::Float, shape}, Role::Variable) * score(x));

    std::vector<Value> parts;
    while (parts.size() < count) parts.push_back(dice_.one_in(2) ? dense(x, width) : squashed(dense(x, width), terms));
    const int axis = x.rank() > 1 && skipped == 0 && dice_.one_in(3) ? 0 : last;
    Value whole = concat(parts, axis);
    if (skipped > 0) whole = slice(whole, 0, skipped, shape[0]);

    std::vector<Value> readers;
    const int64_t length = parts[0].shape()[axis];
    for (const int part : dice_.shuffled(all_axes(count))) {
      const int64_t start = part * length - (part > 0 && dice_.one_in(5) ? 1 : 0);
      const Value taken = slice(whole, axis, start, length);
      const bool is_elementwise = shape.back() == width && dice_.one_in(3);
      const Value reader = squashed((is_elementwise ? taken : dense(taken, shape.back())) + older, terms * width);
      readers.push_back(dense(reader, std::min<int64_t>(shape.back(), 3)));
    }
    return squashed(*total(readers), count * shape.back());
  }

  /// A value whose only reader copies or sums all of it or its start, as pads, concats and reshapes do.
  Value moved_on(Value x) {
    x = with_axis(x);
    x = dice_.one_in(2) ? math::sin(x) : dense(x / static_cast<double>(x.shape().back()), size(x.shape().back()));
    for (int moves = dice_.among({1, 2, 3}); moves > 0 && x.rank() > 0; --moves) {
      const int axis = dice_.below(x.rank());
      const int64_t length = x.shape()[axis] - (x.shape()[axis] > 2 && dice_.one_in(3) ? 1 : 0);
      x = slice(x, axis, 0, length);
      switch (dice_.below(4)) {
        case 0: x = builder_.add(op::Pad{axis, 1, 1, length + 2}, {x}); break;
        case 1: x = concat(dice_.shuffled(std::vector{x, slice(floats(x.shape()), axis, 0, 1)}), axis); break;
        case 2: x = reshape(x, {element_count(x.shape())}); break;
        default: return squashed(sum(x, {axis}), length);
      }
    }
    return x;
  }

  /// One weight, used several times and in several ways.
  Value tied(Value x) {
    x = with_axis(x);
    const int64_t length = x.shape().back();
    if (length * length > 4 * options_.largest) return unary(x);
    const Value weight = input({DType::Float, {length, length}}, Role::Variable);
    for (int use = dice_.among({2, 3, 4}); use > 0; --use) {
      const Shape rows(x.shape().begin(), x.shape().end() - 1);
      x = dice_.one_in(4)   ? math::sin(x + builder_.add(op::Gather{}, {weight, ints(rows)}))
          : dice_.one_in(3) ? squashed(dense(x, transpose(weight, {1, 0})), length)
                            : squashed(dense(x, weight, dice_.one_in(2)), length);
    }
    return x;
  }

  Value added_products(Value x) {
    x = with_axis(x);
    const int64_t terms = x.shape().back();
    const int64_t width = size(terms * room(x));
    const Value first = dense(x, width);
    const Value added = first + (dice_.one_in(2) ? dense(unary(x), width) : floats(first.shape()));
    const Value y = sum(added, some_axes(x.rank()));
    return squashed(y, terms * element_count(added.shape()) / element_count(y.shape()));
  }

  Value reduction(Value x) {
    const std::vector<int> axes = some_axes(x.rank());
    const bool sums = options_.smooth || dice_.one_in(2);
    Value y = reduce(sums ? op::Reduction::Sum : dice_.among({op::Reduction::Max, op::Reduction::Min}), x, axes);
    if (sums) y = squashed(y, element_count(x.shape()) / element_count(y.shape()));
    return dice_.one_in(2) ? y : math::sin(x - broadcast(y, x.shape(), all_axes(x.rank(), axes)));
  }

  /// Each axis of `x` is summed, kept, or shared with the other operand, which may bring an axis of its own.
  Value product(Value x) {
    op::Contract letters;
    Shape sizes = x.shape();
    int64_t terms = 1;
    int64_t right_size = 1;
    for (const int64_t length : x.shape()) {
      const auto letter = static_cast<char>('a' + letters.left.size());
      const int role = dice_.below(5);
      letters.left += letter;
      if (role < 3) letters.right += letter;
      if (role >= 2) letters.result += letter;
      if (role < 3) right_size *= length;
      if (role < 2) terms *= length;
    }
    if (letters.result.size() < 4 && !dice_.one_in(4)) {
      const auto letter = static_cast<char>('a' + sizes.size());
      sizes.push_back(size(std::min(room(x) * terms, 4 * options_.largest / right_size)));
      letters.right += letter;
      letters.result += letter;
    }
    letters.right = dice_.shuffled(letters.right);
    letters.result = dice_.shuffled(letters.result);

    Shape shape;
    for (const char letter : letters.right) shape.push_back(sizes[letter - 'a']);
    const Value y = floats(shape);
    if (dice_.one_in(2)) return squashed(contract(x, y, letters), terms);
    return squashed(contract(y, x, {letters.right, letters.left, letters.result}), terms);
  }

  Value windows(Value x) {
    x = with_axis(x);
    const int axis = dice_.below(x.rank());
    const int64_t length = x.shape()[axis];
    const int64_t stride = 1 + dice_.below(3);
    const int64_t dilation = dice_.among({1, 1, 2});
    const int64_t size = 1 + dice_.below(std::min<int64_t>(4, (length - 1) / dilation + 1));
    const Value y = builder_.add(op::Windows{axis, size, stride, dilation}, {x});
    switch (dice_.below(3)) {
      case 0: return squashed(builder_.add(op::OverlapAdd{axis, length, stride, dilation}, {unary(y)}), size);
      case 1: return options_.smooth ? squashed(sum(y, {x.rank()}), size) : reduce(op::Reduction::Max, y, {x.rank()});
      default: break;
    }
    const std::string letters = std::string("abcdefg").substr(0, x.rank());
    return squashed(contract(y, floats({size}), {letters + "k", "k", letters}), size);
  }

  /// A gather or a scatter. Some indices are out of range.
  Value rows(Value x) {
    x = with_axis(x);
    const int64_t length = x.shape()[0];
    const int64_t most = room(x) * length;
    if (dice_.one_in(2)) {
      const int64_t rows = size(most);
      return squashed(builder_.add(op::ScatterAdd{rows}, {x, ints({length})}), length);
    }
    const Value table = dice_.one_in(2) ? x : input(x.type(), Role::Variable);
    const Value y = builder_.add(op::Gather{}, {table, ints(shape(dice_.below(x.rank() < 3 ? 3 : 2), most))});
    return table.id == x.id ? y : math::sin(y + score(x));
  }

  /// A scan along the first axis of `x`.
  Value recurrence(Value x) {
    if (outer_ != nullptr && outer_->outer_ != nullptr) return unary(x);
    x = with_axis(x);
    const int64_t length = x.shape()[0];
    const Type row{DType::Float, {x.shape().begin() + 1, x.shape().end()}};
    RandomOptions smaller = options_;
    smaller.largest = std::max<int64_t>(options_.largest / length, 2);

    Generator body(dice_, smaller, this);
    const Value state = body.argument(dice_.one_in(3) ? builder_.constant(0, row) : floats(row.shape), row);
    const bool counts = dice_.one_in(2);
    const Value second =
        counts ? body.argument(builder_.constant(0, {DType::Int}), {DType::Int}) : body.argument(floats({}), {});
    const Value item = body.argument(x, row);
    // A small recurrent gain keeps rounding errors from growing with the length.
    const Value mixed = math::tanh(state * 0.25 + item + math::sin(convert(second, DType::Float)) * 0.125);
    body.pool_ = {item, mixed};
    body.grow(1 + dice_.below(3));

    const Value last = body.pool_.back();
    const Value summary = body.score(last) * (0.25 / std::sqrt(static_cast<double>(element_count(last.shape()))));
    const Value next = math::tanh(mixed + (last.shape() == row.shape ? last * 0.25 : summary));
    body.graph_.outputs = {
        {"", next.id}, {"", (counts ? second + 1 : second * 0.5 + summary).id}, {"", next.id}, {"", last.id}};

    const op::Scan loop{{std::make_shared<Graph>(body.graph_), 2, length}, 1, dice_.one_in(3)};
    const std::vector<Value> results = builder_.add_several(loop, body.operands_);
    pool_.push_back(results[0]);
    if (dice_.one_in(6)) return slice(results[2], 0, length - 1, 1);
    return results[dice_.among({0, 2, 2, 3})];
  }

  /// A first or second derivative, by an earlier value.
  Value derivative(Value y) {
    if (looks_across_ || derivatives() >= 2) return binary(y);
    const Value x = dice_.shuffled(pool_)[0];
    for (int order = dice_.among({1, 1, 2}); order > 0 && derivatives() < 2; --order, ++derivatives()) {
      y = math::tanh(grad(score(y) + score(x), x));
    }
    return y;
  }

  /// Each one multiplies the graph's size.
  int& derivatives() { return outer_ != nullptr ? outer_->derivatives() : derivatives_; }

  Value centred(Value x) {
    if (outer_ != nullptr) return unary(x);
    looks_across_ = true;
    return math::sin(x - batch_sum(x * weight_) * 0.5);
  }

  Value marked(Value x) {
    if (!options_.markers) return binary(x);
    const Value stopped = stop_gradient(math::sin(x));
    return dice_.one_in(2) ? stopped * x : builder_.add(op::WithDerivative{}, {stopped, x, math::cos(x)});
  }

  Dice& dice_;
  RandomOptions options_;
  Generator* outer_;
  Graph graph_;
  Builder builder_{graph_};
  Value weight_;
  std::vector<Value> pool_;
  std::vector<Value> operands_;  // of the scan whose body this is
  bool looks_across_ = false;
  int derivatives_ = 0;
};

}  // namespace

Graph random_graph(uint32_t seed, const RandomOptions& options) {
  Dice dice(seed);
  return Generator(dice, options).whole_graph();
}

Batch random_inputs(const Graph& graph, size_t examples, uint32_t seed) {
  Dice dice(seed);
  Batch inputs;
  for (const ValueId id : graph.inputs()) {
    const auto& [name, role, type] = std::get<op::Input>(graph[id].op);
    if (role == Role::Weight || role == Role::Position) continue;
    for (size_t e = 0; e < (role == Role::Data ? examples : 1); ++e) {
      Tensor tensor{type.shape, std::vector<double>(element_count(type.shape))};
      for (double& value : tensor.values) {
        if (type.dtype == DType::Float) value = dice.fraction();
        if (type.dtype == DType::Int) value = dice.below(9) + (role == Role::Counter ? 1 : -2);
        if (type.dtype == DType::Bool) value = dice.below(2);
      }
      inputs[name].push_back(std::move(tensor));
    }
  }
  return inputs;
}

}  // namespace nnc::testing
