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

Learned learn_columns(const Loading& loading, const Table& table, const Role& role, const Rows& training);

/// Throws `Error` if 32-bit floats would round away much of how a column of numbers varies.
void check_precision(const Table& table, size_t column, const Rows& rows, double mean);

/// The numbers that these columns give for one row. A sentence counts as one.
int64_t width_of(const ColumnSchema& column);
int64_t width_of(const std::vector<ColumnSchema>& columns);

/// From every row, so that a rare class does not depend on the split. None if they are the classes themselves.
/// Fields that share an open number of classes share their labels.
void learn_labels(Loading& loading, const Table& table, const Role& role);

/// Also settles the field's sizes.
Vocabulary learn_vocabulary(Loading& loading, const Table& table, const Declaration& field, size_t column,
                            const Rows& training);

}  // namespace nnc::data
