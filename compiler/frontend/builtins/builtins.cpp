#include "compiler/frontend/builtins/builtins.h"

namespace nnc::frontend {

Builtin builtin(std::string_view name) {
  static const Builtins all = [] {
    Builtins table;
    for (const auto family : {elementwise_builtins, shape_builtins, reduction_builtins, product_builtins, loop_builtins,
                              derivative_builtins, random_builtins, statistic_builtins, reflection_builtins}) {
      table.merge(family());
    }
    return table;
  }();
  return all.at(name);
}

}  // namespace nnc::frontend
