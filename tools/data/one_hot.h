// A field with many categories is stored as codes, which become one-hot numbers only as a batch is gathered.
#pragma once

#include <functional>
#include <string_view>

#include "ir/graph/graph.h"
#include "tools/data/dataset.h"

namespace nnc::data {

/// The code of a missing or unseen category.
constexpr int no_category = -1;

/// The graph, with inputs that take the set's fields as they are stored.
Graph reading_codes(const Graph& graph, const Set& set);

/// Gives the field's bytes as they would be without codes, a part at a time.
void for_each_expanded(const FieldData& field, const std::function<void(std::string_view)>& visit);

}  // namespace nnc::data
