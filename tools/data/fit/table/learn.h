// Learns from a table's training rows how its columns become numbers: means, categories, labels and vocabulary.
#pragma once

#include <map>

#include "tools/data/fit/table/table.h"

namespace nnc::data {

struct Learned {
  std::vector<size_t> columns;  // those kept
  std::vector<ColumnSchema> schemas;
  std::map<std::string, std::vector<size_t>> left_out;  // by reason
};

Learned learn_columns(const Table& table, const Role& role, const Rows& training);

/// The numbers that these columns give for one row. A sentence counts as one.
int64_t width_of(const ColumnSchema& column);
int64_t width_of(const std::vector<ColumnSchema>& columns);

/// From every row, so that a rare class does not depend on the split. None if they are the classes themselves.
std::vector<std::string> learn_labels(Loading& loading, const Table& table, const Declaration& field, size_t column);

/// Also settles the field's sizes.
Vocabulary learn_vocabulary(Loading& loading, const Table& table, const Declaration& field, size_t column,
                            const Rows& training);

/// Yes or no, in the usual spellings.
std::optional<bool> truth_of(std::string_view text);

}  // namespace nnc::data
