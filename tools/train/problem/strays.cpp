#include "tools/train/problem/strays.h"

#include <set>
#include <string_view>

namespace nnc::train {
namespace {

/// `a.b` for `a.b.c`, and nothing for `a`.
std::string_view owner_of(std::string_view name) {
  const size_t dot = name.rfind('.');
  return name.substr(0, dot == std::string_view::npos ? 0 : dot);
}

}  // namespace

std::vector<std::string> strays(const Model& model, std::vector<std::string> unused) {
  std::set<std::string_view> declared;
  std::set<std::string_view> used;
  const auto use = [&](std::string_view layer) {
    for (; !layer.empty(); layer = owner_of(layer)) used.insert(layer);
  };
  for (const Variable& variable : model.variables) use(owner_of(variable.name));
  for (const Layer& layer : model.layers) {
    declared.insert(layer.name);
    declared.insert(layer.state.begin(), layer.state.end());
    if (!layer.result.empty()) use(layer.name);
  }

  // The innermost name that the model knows decides.
  std::erase_if(unused, [&](std::string_view name) {
    while (!name.empty() && !used.contains(name) && !declared.contains(name)) name = owner_of(name);
    return !used.contains(name);
  });
  return unused;
}

}  // namespace nnc::train
