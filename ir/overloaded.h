// Builds a visitor for `std::visit` out of lambdas.
#pragma once

namespace nnc {

template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};

template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

}  // namespace nnc
