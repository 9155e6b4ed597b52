// `einsum` and `@`, as contractions of two tensors at a time.
#include <cctype>
#include <map>

#include "compiler/frontend/builtins/builtins.h"

namespace nnc::frontend {
namespace {

/// More than six operands of the highest rank need, even with spaces. Reading an equation is quadratic.
constexpr size_t longest_equation = 256;

/// A tensor with a letter for each axis.
struct Term {
  Value value;
  std::string letters;
};

bool has(std::string_view letters, char letter) { return letters.find(letter) != std::string_view::npos; }

/// Sums over the axes whose letters are not needed.
Term keep(const Term& term, std::string_view needed) {
  std::vector<int> axes;
  std::string letters;
  for (int axis = 0; axis < term.letters.size(); ++axis) {
    if (has(needed, term.letters[axis])) {
      letters += term.letters[axis];
    } else {
      axes.push_back(axis);
    }
  }
  return {sum(term.value, axes), letters};
}

/// A repeated letter takes a diagonal.
Term without_repeats(Term term) {
  for (int axis = static_cast<int>(term.letters.size()) - 1; axis > 0; --axis) {
    const int first = static_cast<int>(term.letters.find(term.letters[axis]));
    if (first == axis) continue;
    const Shape& shape = term.value.shape();
    const Value places = term.value.builder->add(op::Iota{shape[axis]});
    const Value diagonal = equal(broadcast(places, shape, {first}), broadcast(places, shape, {axis}));
    term.value = sum(select(diagonal, term.value, 0), {axis});
    term.letters.erase(axis, 1);
  }
  return term;
}

/// Multiplies the terms from the left, summing each letter as soon as nothing later needs it.
Value multiply(const std::vector<Term>& terms, const std::string& result) {
  Term product = without_repeats(terms[0]);
  for (size_t i = 1; i < terms.size(); ++i) {
    std::string later = result;
    for (size_t k = i + 1; k < terms.size(); ++k) later += terms[k].letters;
    const Term left = keep(product, later + terms[i].letters);
    const Term right = keep(without_repeats(terms[i]), later + left.letters);
    std::string letters;
    for (const char letter : later) {
      if (has(left.letters + right.letters, letter) && !has(letters, letter)) letters += letter;
    }
    product = {contract(left.value, right.value, {left.letters, right.letters, letters}), letters};
  }
  product = keep(product, result);
  std::vector<int> order;
  for (const char letter : result) order.push_back(static_cast<int>(product.letters.find(letter)));
  return transpose(product.value, order);
}

class Einsum {
 public:
  explicit Einsum(std::string equation) : equation_(std::move(equation)) {
    std::erase(equation_, ' ');
    for (char letter = 'a'; letter <= 'z'; ++letter) {
      for (const char spare : {letter, static_cast<char>(std::toupper(letter))}) {
        if (!has(equation_, spare)) spare_ += spare;
      }
    }
  }

  Value run(const std::vector<Value>& operands) {
    const size_t arrow = equation_.find("->");
    const std::string inputs = equation_.substr(0, arrow) + ",";
    if (std::ranges::count(inputs, ',') != operands.size()) {
      fail("\"{}\" describes {} tensors, but got {}", equation_, std::ranges::count(inputs, ','), operands.size());
    }
    size_t at = 0;
    for (const Value operand : operands) {
      const size_t comma = inputs.find(',', at);
      add(inputs.substr(at, comma - at), operand);
      at = comma + 1;
    }
    const std::string result =
        expand(arrow == std::string::npos ? implied(inputs) : equation_.substr(arrow + 2), dots_);
    for (const char letter : result) {
      if (!sizes_.contains(letter) || std::ranges::count(result, letter) > 1) {
        fail("in \"{}\", each letter of the result must come once, and from an operand", equation_);
      }
    }
    for (Term& term : terms_) drop_stretched(term);
    return multiply(terms_, result);
  }

 private:
  /// Without an arrow, the result has the letters that come once, in alphabetical order.
  static std::string implied(const std::string& inputs) {
    std::string once;
    for (const char letter : inputs) {
      if (letter != ',' && letter != '.' && std::ranges::count(inputs, letter) == 1) once += letter;
    }
    std::ranges::sort(once);
    return "..." + once;
  }

  /// Replaces `...` by `count` spare letters. They line up from the right, as in broadcasting.
  [[nodiscard]] std::string expand(std::string letters, size_t count) const {
    if (count > spare_.size()) fail("\"{}\" has too many letters", equation_);
    const size_t dots = letters.find("...");
    if (dots != std::string::npos) letters.replace(dots, 3, {spare_.rend() - static_cast<int>(count), spare_.rend()});
    if (!std::ranges::all_of(letters, [](unsigned char c) { return std::isalpha(c) != 0; })) {
      fail("\"{}\" is not an equation such as \"ij,jk->ik\"", equation_);
    }
    return letters;
  }

  void add(const std::string& written, Value operand) {
    const size_t named = expand(written, 0).size();
    const Shape& shape = operand.shape();
    const size_t dots = shape.size() - std::min(named, shape.size());
    const std::string letters = expand(written, dots);
    if (letters.size() != shape.size()) fail("\"{}\" does not suit the shape {}", written, to_string(shape));
    dots_ = std::max(dots_, dots);
    terms_.push_back({operand, letters});
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      int64_t& size = sizes_.emplace(letters[axis], shape[axis]).first->second;
      if (size != shape[axis] && !(has(spare_, letters[axis]) && std::min(size, shape[axis]) == 1)) {
        const Term& earlier =
            *std::ranges::find_if(terms_, [&](Term& term) { return has(term.letters, letters[axis]); });
        fail("the shapes {} and {} do not suit \"{}\": one axis is both {} and {} long",
             to_string(earlier.value.shape()), to_string(shape), equation_, size, shape[axis]);
      }
      size = std::max(size, shape[axis]);
    }
  }

  void drop_stretched(Term& term) const {
    Shape shape;
    std::string letters;
    for (size_t axis = 0; axis < term.letters.size(); ++axis) {
      if (term.value.shape()[axis] != sizes_.at(term.letters[axis])) continue;
      shape.push_back(term.value.shape()[axis]);
      letters += term.letters[axis];
    }
    term = {reshape(term.value, shape), letters};
  }

  std::string equation_;
  std::string spare_;  // letters that the equation does not use
  size_t dots_ = 0;    // the most axes that a `...` stands for
  std::vector<Term> terms_;
  std::map<char, int64_t> sizes_;
};

Object einsum(Context& context, const Arguments& a) {
  const auto* equation = a[0].as<std::string_view>();
  if (equation == nullptr || equation->size() > longest_equation)
    fail("the first argument is an equation such as \"ij,jk->ik\"");
  std::vector<Value> operands;
  for (size_t i = 1; i < a.size() && (i == 1 || !a[i].is<None>()); ++i) operands.push_back(to_floats(context, a[i]));
  return Einsum(std::string(*equation)).run(operands);
}

}  // namespace

Value matrix_product(Context& context, const Object& a, const Object& b) {
  const Value x = to_floats(context, a);
  const Value y = to_floats(context, b);
  if (x.rank() == 0 || y.rank() == 0 || x.shape().back() != y.shape()[std::max(y.rank() - 2, 0)]) {
    fail("`@` cannot multiply {}, of shape {}, by {}, of shape {}", describe(a), to_string(x.shape()), describe(b),
         to_string(y.shape()));
  }
  const auto equation = fmt::format("...{0}k,...k{1}->...{0}{1}", x.rank() > 1 ? "i" : "", y.rank() > 1 ? "j" : "");
  return Einsum(equation).run({x, y});
}

Builtins product_builtins() { return {{"einsum", einsum}}; }

}  // namespace nnc::frontend
