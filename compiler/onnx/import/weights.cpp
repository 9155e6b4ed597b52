#include "compiler/onnx/import/weights.h"

#include <algorithm>
#include <cmath>

namespace nnc::onnx {
namespace {

bool is_uniform(const std::vector<double>& values) {
  return std::ranges::adjacent_find(values, std::not_equal_to()) == values.end();
}

bool is_transpose(const proto::Array& a, const proto::Array& b) {
  const int64_t rows = a.shape[0];
  const int64_t columns = a.shape[1];
  if (b.shape != Shape{columns, rows}) return false;
  for (int64_t i = 0; i < rows * columns; ++i) {
    if ((*a.values)[i] != (*b.values)[i % columns * rows + i / columns]) return false;
  }
  return *a.values != *b.values;
}

}  // namespace

bool is_mask(const Term& x) {
  const std::vector<double>& values = *x.values;
  const auto other = std::ranges::find_if(values, [](double value) { return value != 0; });
  if (other == values.end() || (*other != 1 && (*other > 0 || *other != std::trunc(*other)))) return false;
  return std::ranges::all_of(values, [&](double value) { return value == 0 || value == *other; }) &&
         !is_uniform(values);
}

Term stored(Term x, const std::string& name) {
  Script& script = *x.script;
  x.source = name;
  if (x.dtype != DType::Float) return x;
  x.fixed =
      script.declares_weights ? name.find('/') != std::string::npos : script.told.fixed.contains(name) || is_mask(x);
  x.learned = x.derived = false;
  x.origins.clear();
  if (!script.declares_weights && (x.fixed || x.values->size() == 1)) script.doubted.insert(name);
  if (x.fixed || !is_finite(x)) return x;

  Numbers& earlier = script.initializers[name];
  if (earlier && (earlier == x.values || *earlier == *x.values)) x.values = earlier;
  earlier = x.values;
  x.origins = {{name, {x.shape, x.values}}};
  // Exporters also keep scalar factors among the initializers.
  x.learned = x.values->size() > 1 || script.declares_weights;
  if (!script.told.whole.contains(name)) return x;
  Term parameter = computed(x, x.shape, parameter_code(x, x.shape));
  parameter.narrow = x.narrow;
  return parameter;
}

Term fixed(Term x) {
  for (const Initializer& origin : x.origins) x.script->found.fixed.insert(origin.name);
  x.origins.clear();
  x.learned = false;
  x.fixed = x.known();
  return x;
}

Term fixed_if_statistic(Term constant, const Term& x, bool is_removed) {
  const bool is_declared =
      x.script->declares_weights || constant.source.ends_with(".weight") || constant.source.ends_with(".bias");
  const bool has_one_axis = std::ranges::count_if(constant.shape, [](int64_t size) { return size > 1; }) <= 1;
  const bool standardises =
      !x.known() && (is_removed || (x.from_input && has_one_axis)) && joint_shape(x.shape, constant.shape) == x.shape;
  return constant.learned && standardises && !is_declared ? fixed(std::move(constant)) : constant;
}

void keep_whole(const Term& x) {
  for (const Initializer& origin : x.origins) x.script->found.whole.insert(origin.name);
}

void note_saved(const Term& x, const std::string& home) {
  if (x.derived) keep_whole(x);
  for (const Initializer& origin : x.origins) {
    x.script->trained.insert(origin.name);
    // Exporters store equal tensors once, such as the zeros that biases start from.
    if (is_uniform(*origin.weight.values)) continue;
    if (x.script->homes.try_emplace(origin.name, home).first->second != home) x.script->found.whole.insert(origin.name);
  }
}

std::string parameter_code(const Term& x, const Shape& shape) {
  const bool is_as_stored = x.origins.size() == 1 && x.origins[0].weight.values == x.values;
  if (!is_as_stored) keep_whole(x);
  note_saved(x, "");
  return x.script->tensor(x.source, is_as_stored ? x.origins[0].weight : Weight{shape, x.values}, true, shape);
}

std::map<std::string, std::string> transposed_copies(const proto::Graph& graph) {
  std::map<std::string, std::string> copies;
  // Transposing moves neither corner.
  std::map<std::pair<double, double>, const proto::Array*> by_corners;
  for (const proto::Array& array : graph.initializers) {
    if (!array.values || array.shape.size() != 2 || array.values->empty()) continue;
    const std::pair corners{array.values->front(), array.values->back()};
    if (std::isnan(corners.first + corners.second)) continue;
    const proto::Array& first = *by_corners.try_emplace(corners, &array).first->second;
    if (first.name != array.name && first.element == array.element && is_transpose(first, array))
      copies[array.name] = first.name;
  }
  return copies;
}

}  // namespace nnc::onnx
