#include "tools/data/one_hot.h"

#include <algorithm>
#include <span>

#include "ir/graph/copy.h"
#include "ir/graph/dependence.h"
#include "ir/graph/value.h"

namespace nnc::data {
namespace {

/// For each number of an expanded row, its stored column, and the code that makes it 1 if that is a category.
struct Expansion {
  std::vector<double> columns;
  std::vector<double> codes;

  explicit Expansion(const std::vector<int64_t>& categories) {
    for (size_t column = 0; column < categories.size(); ++column) {
      for (int64_t code = categories[column] == 0 ? no_category : 0; code < categories[column]; ++code) {
        columns.push_back(static_cast<double>(column));
        codes.push_back(static_cast<double>(code));
      }
    }
  }
};

Value expanded(Builder& builder, const op::Input& input, const std::vector<int64_t>& categories) {
  const Expansion expansion(categories);
  const int64_t width = std::ssize(expansion.codes);
  const int64_t rows = element_count(input.type.shape) / width;
  const Value stored = builder.input(input.name, input.role, {DType::Float, {rows, std::ssize(categories)}});
  const Value columns = builder.add(op::Constant{{DType::Int, {width}}, expansion.columns});
  const Value cells = transpose(builder.add(op::Gather{}, {transpose(stored, {1, 0}), columns}), {1, 0});
  const Value codes = broadcast_to(builder.add(op::Constant{{DType::Float, {width}}, expansion.codes}), cells.shape());
  return reshape(select(codes < 0, cells, convert(equal(cells, codes), DType::Float)), input.type.shape);
}

template <class T>
void expand_rows(const FieldData& field, const std::function<void(std::string_view)>& visit) {
  const std::span stored(static_cast<const T*>(field.base.get()), field.size / sizeof(T));
  std::vector<T> row;
  for (size_t i = 0; i < stored.size(); row.clear()) {
    for (const int64_t categories : field.categories) {
      const T cell = stored[i++];
      const size_t first = row.size();
      row.resize(first + categories);
      if (categories == 0) row.push_back(cell);
      if (categories > 0 && cell != no_category) row[first + static_cast<size_t>(cell)] = 1;
    }
    visit({reinterpret_cast<const char*>(row.data()), row.size() * sizeof(T)});
  }
}

}  // namespace

Graph reading_codes(const Graph& graph, const Set& set) {
  if (std::ranges::all_of(set.fields, [](const auto& field) { return field.second.categories.empty(); })) return graph;
  Graph result;
  Copier copy(graph, result);
  for (const ValueId id : graph.inputs()) {
    const auto& input = std::get<op::Input>(graph[id].op);
    const auto field = set.fields.find(input.name);
    if (input.role == op::Role::Data && field != set.fields.end() && !field->second.categories.empty()) {
      Builder builder{result, graph[id].origin};
      copy.bind(id, expanded(builder, input, field->second.categories).id);
    } else {
      copy(id);
    }
  }
  copy(output_values(graph));  // all at once, to keep their order
  for (const nnc::Output& output : graph.outputs) result.outputs.push_back({output.name, copy(output.value)});
  return result;
}

void for_each_expanded(const FieldData& field, const std::function<void(std::string_view)>& visit) {
  if (field.categories.empty()) return visit({static_cast<const char*>(field.base.get()), field.size});
  (field.layout.storage == Storage::F64 ? expand_rows<double> : expand_rows<float>)(field, visit);
}

}  // namespace nnc::data
