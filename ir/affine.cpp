#include "ir/affine.h"

#include <algorithm>

#include <fmt/core.h>

namespace nnc {

Affine Affine::of(Var var) {
  Affine affine;
  affine.terms = {{var, 1}};
  return affine;
}

int64_t Affine::coefficient(Var var) const {
  for (const Term& term : terms)
    if (term.var == var) return term.coefficient;
  return 0;
}

std::optional<Var> Affine::plain() const {
  if (constant != 0 || terms.size() != 1 || terms[0].coefficient != 1) return std::nullopt;
  return terms[0].var;
}

Affine& Affine::operator+=(const Affine& other) {
  constant += other.constant;
  for (const Term& term : other.terms) {
    const auto place = std::ranges::lower_bound(terms, term.var, {}, &Term::var);
    if (place == terms.end() || place->var != term.var) {
      terms.insert(place, term);
    } else if ((place->coefficient += term.coefficient) == 0) {
      terms.erase(place);
    }
  }
  return *this;
}

Affine operator*(Affine affine, int64_t factor) {
  if (factor == 0) return {};
  affine.constant *= factor;
  for (Affine::Term& term : affine.terms) term.coefficient *= factor;
  return affine;
}

Affine substitute(const Affine& affine, const Substitution& substitution) {
  Affine result = affine.constant;
  for (const auto& [var, coefficient] : affine.terms) {
    const auto found = substitution.find(var);
    result += (found == substitution.end() ? Affine::of(var) : found->second) * coefficient;
  }
  return result;
}

std::string to_string(const Affine& affine, const std::function<std::string(Var)>& name) {
  std::string text;
  const auto append = [&](int64_t factor, const std::string& what) {
    text += factor < 0 ? "-" : text.empty() ? "" : "+";
    text += std::abs(factor) == 1 && !what.empty() ? what : fmt::format("{}{}", std::abs(factor), what);
  };
  for (const auto& [var, coefficient] : affine.terms) append(coefficient, name(var));
  if (affine.constant != 0 || text.empty()) append(affine.constant, "");
  return text;
}

}  // namespace nnc
