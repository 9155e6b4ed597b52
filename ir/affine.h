// Integer expressions that are linear in loop variables: how kernels and loops say where an element lies.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace nnc {

using Var = int;

struct Affine {
  struct Term {
    Var var = 0;
    int64_t coefficient = 0;
    auto operator<=>(const Term&) const = default;
  };

  int64_t constant = 0;
  std::vector<Term> terms;  // sorted, and none is 0

  Affine(int64_t constant = 0) : constant(constant) {}
  static Affine of(Var var);

  [[nodiscard]] int64_t coefficient(Var var) const;

  /// The variable, if the expression is nothing but one.
  [[nodiscard]] std::optional<Var> plain() const;

  Affine& operator+=(const Affine& other);
  auto operator<=>(const Affine&) const = default;
};

Affine operator*(Affine affine, int64_t factor);
inline Affine operator+(Affine left, const Affine& right) { return left += right; }

/// Variables that it does not hold stay as they are.
using Substitution = std::map<Var, Affine>;

Affine substitute(const Affine& affine, const Substitution& substitution);

std::string to_string(const Affine& affine, const std::function<std::string(Var)>& name);

constexpr int64_t ceil_div(int64_t count, int64_t unit) { return (count + unit - 1) / unit; }
constexpr int64_t round_up(int64_t count, int64_t unit) { return ceil_div(count, unit) * unit; }

}  // namespace nnc
