#include "compiler/codegen/math/polynomial.h"

#include <cmath>
#include <numbers>

namespace nnc::codegen {

std::vector<double> fit_polynomial(const std::function<long double(long double)>& function, long double low,
                                   long double high, int degree) {
  std::vector<long double> nodes;
  std::vector<long double> terms;
  for (int node = 0; node <= degree; ++node) {
    const long double angle = std::numbers::pi_v<long double> * (node + 0.5L) / (degree + 1);
    nodes.push_back((low + high) / 2 - (high - low) / 2 * std::cos(angle));
    terms.push_back(function(nodes.back()));
  }
  // Newton's divided differences, then his form multiplied out.
  for (int order = 1; order <= degree; ++order)
    for (int term = degree; term >= order; --term)
      terms[term] = (terms[term] - terms[term - 1]) / (nodes[term] - nodes[term - order]);
  for (int node = degree - 1; node >= 0; --node)
    for (int term = node; term < degree; ++term) terms[term] -= nodes[node] * terms[term + 1];
  return {terms.begin(), terms.end()};
}

}  // namespace nnc::codegen
