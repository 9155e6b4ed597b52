// Sums and extremes.
#include "compiler/frontend/builtins/builtins.h"

namespace nnc::frontend {
namespace {

template <op::Reduction Kind>
Object reduced(Context& context, const Arguments& a) {
  Value x = to_array(context, a[0]).value;
  const std::string_view advice =
      Kind == op::Reduction::Sum ? "" : "; to compare two values, use `maximum` or `minimum`";
  if (a[1].is<Array>() || a[1].is<double>()) fail("the second argument is an axis{}", advice);
  if (x.rank() == 0 && a[1].is_number()) {
    fail("{} is a scalar, so it has no axis {}{}", describe(a[0]), describe(a[1]), advice);
  }
  const std::vector<int> axes = to_axes(a[1], x.rank());
  Shape kept = x.shape();
  for (const int axis : axes) kept[axis] = 1;
  x = reduce(Kind, convert(x, promoted(x.dtype(), DType::Int)), axes);
  return to_bool(a[2], "`keepdims`") ? reshape(x, kept) : x;
}

}  // namespace

Builtins reduction_builtins() {
  using enum op::Reduction;
  return {{"sum", reduced<Sum>}, {"max", reduced<Max>}, {"min", reduced<Min>}};
}

}  // namespace nnc::frontend
