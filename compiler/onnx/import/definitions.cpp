#include "compiler/onnx/import/definitions.h"

#include <array>

namespace nnc::onnx {
namespace {

constexpr auto all = std::to_array<Definition>({
    {"Fixed",
     "# A tensor that comes from the weights file, and that training leaves alone.\n"
     "# To train one, give it a copy of this module with `param` for `state`.\n"
     "module Fixed(shape) {\n  state value = zeros(shape)\n}"},
    {"unwrap",
     "# An integer of any size as a float, from its last 32 bits and a rough value.\n"
     "fn unwrap(low, rough) = float(low) + 4294967296.0 * round((rough - float(low)) / 4294967296.0)"},
    {"flip_first",
     "# Reverses the first n rows.\n"
     "fn flip_first(x, n) = x[where(iota(len(x)) < n, n - 1 - iota(len(x)), iota(len(x)))]"},
    {"keep_first",
     "# Zeroes all but the first n rows.\n"
     "fn keep_first(x, n) = where(unsqueeze(iota(len(x)) < n, -1), x, 0)"},
    {"Recurrent",
     R"(# A recurrent layer with PyTorch's weights. `cell` takes the state, each gate's product with the input, and a
# function for a gate's product with a state. It gives the next state.
module Recurrent(input_size, n, gates, cell, bias = true) {
  param weight_ih_l0: float[gates * n, input_size] = normal(0, 0.02)
  param weight_hh_l0: float[gates * n, n] = normal(0, 0.02)
  param bias_ih_l0: float[gates * n] = 0
  param bias_hh_l0: float[gates * n] = 0
  const zero = if gates == 4 then (zeros(n), zeros(n)) else zeros(n)

  fn from_h(h, k) = linear(h, chunk(weight_hh_l0, gates)[k], if bias then chunk(bias_hh_l0, gates)[k] else none)

  fn advance(state, row) {
    let (is_live, x) = row
    let from_x = chunk(linear(x, weight_ih_l0, if bias then bias_ih_l0 else none), gates)
    let new = where(is_live, cell(state, from_x, from_h), state)
    return (new, if gates == 4 then new[0] else new)
  }

  fn run(x, length, initial) = scan(advance, initial, (iota(len(x)) < length, keep_first(x, length)))
  fn forward(x, length = len(x), initial = zero) = run(x, length, initial)[1]
  fn last(x, length = len(x), initial = zero) = run(x, length, initial)[0]
})"},
    {"rnn_cell", R"(fn rnn_cell(f) {
  fn cell(h, from_x, from_h) = f(from_x[0] + from_h(h, 0))
  return cell
})"},
    {"gru_cell", R"(fn gru_cell(f, g, resets_first = false) {
  fn cell(h, from_x, from_h) {
    let reset = f(from_x[0] + from_h(h, 0))
    let keep = f(from_x[1] + from_h(h, 1))
    let new = g(from_x[2] + (if resets_first then from_h(reset * h, 2) else reset * from_h(h, 2)))
    return new + keep * (h - new)
  }
  return cell
})"},
    {"lstm_cell", R"(fn lstm_cell(f, g, h) {
  fn cell(state, from_x, from_h) {
    fn gate(k) = from_x[k] + from_h(state[0], k)
    let c = f(gate(1)) * state[1] + f(gate(0)) * g(gate(2))
    return (f(gate(3)) * h(c), c)
  }
  return cell
})"},
    {"put",
     R"(# `x` with `rows` at `places`. Of several rows for one place, the last counts: its number, from 1, is found bit by bit.
fn put(x, places, rows) {
  const bits = int(log(len(rows) + 1.5) / log(2)) + 1
  fn search(state, _) {
    let (last, bit) = state
    let is_reached = scatter_add(iota(len(rows)) + 1 >= last[places] + bit, places, len(x)) != 0
    return ((last + bit * is_reached, bit // 2), none)
  }
  let (last, _) = scan(search, (broadcast(0, [len(x)]), 2 ** (bits - 1)), iota(bits))[0]
  return concat([x, rows])[where(last == 0, iota(len(x)), len(x) + last - 1)]
})"},
    {"put_max", R"(fn put_max(x, places, values) {
  let (ascending, order) = sort(values)
  return maximum(x, put(x, places[order], ascending))
})"},
    {"put_min", "fn put_min(x, places, values) = -put_max(-x, places, -values)"},
    {"put_add", "fn put_add(x, places, rows) = x + scatter_add(rows, places, len(x))"},
    {"bitwise", R"(# `f` of each pair of bits.
fn bitwise(f, a, b) {
  fn add_bit(state, _) {
    let (total, unit, x, y) = state
    return ((total + unit * f(x % 2 == 1, y % 2 == 1), 2 * unit, x // 2, y // 2), none)
  }
  return scan(add_bit, (0 * a * b, 1, a, b), iota(32))[0][0]
})"},
    {"both", "fn both(a, b) = a and b"},
    {"either", "fn either(a, b) = a or b"},
    {"differ", "fn differ(a, b) = a != b"},
    {"quantize",
     "# Gradients pass through the rounding.\n"
     "fn quantize(x, scale, zero, least, most) =\n"
     "  clamp(with_derivative(round(x / scale), x, 1 / scale) + zero, least, most)"},
    {"normalized",
     "fn normalized(x, axes, eps) =\n"
     "  (x - mean(x, axes, keepdims = true)) * rsqrt(var(x, axes, keepdims = true, correction = 0) + eps)"},
    {"prelu", "fn prelu(x, slope) = where(x < 0, slope * x, x)"},
    {"hard_sigmoid", "fn hard_sigmoid(x, alpha, beta) = clamp(alpha * x + beta, 0, 1)"},
    {"hard_swish", "fn hard_swish(x) = x * clamp(x / 6 + 0.5, 0, 1)"},
    {"softsign", "fn softsign(x) = x / (1 + abs(x))"},
    {"mish", "fn mish(x) = x * tanh(softplus(x))"},
    {"celu", "fn celu(x, alpha) = where(x > 0, x, alpha * expm1(x / alpha))"},
    {"threshold", "fn threshold(x, least) = where(x > least, x, 0)"},
    {"tan", "fn tan(x) = sin(x) / cos(x)"},
    {"asin", "fn asin(x) = atan2(x, sqrt((1 - x) * (1 + x)))"},
    {"acos", "fn acos(x) = atan2(sqrt((1 - x) * (1 + x)), x)"},
    {"sinh", "fn sinh(x) = (expm1(x) - expm1(-x)) / 2"},
    {"cosh", "fn cosh(x) = (exp(x) + exp(-x)) / 2"},
    {"ceil", "fn ceil(x) = -floor(-x)"},
    {"one_if_zero", "fn one_if_zero(x) = where(x == 0, 1, x)"},
    {"quotient", "# Rounds towards zero.\nfn quotient(a, b) = a // b + (a % b != 0 and (a < 0) != (b < 0))"},
    {"remainder", "# Has the sign of `a`.\nfn remainder(a, b) = sign(a) * (abs(a) % abs(b))"},
});

}  // namespace

std::span<const Definition> definitions() { return all; }

}  // namespace nnc::onnx
