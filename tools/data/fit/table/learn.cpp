#include "tools/data/fit/table/learn.h"

#include <algorithm>
#include <cmath>

#include "tools/data/text/number.h"
#include "tools/data/text/text_map.h"
#include "tools/data/text/tokens.h"
#include "tools/data/text/unicode.h"
#include "tools/data/text/wording.h"

namespace nnc::data {
namespace {

using Kind = ColumnSchema::Kind;

// With no header to go by, fewer different integers than this may well be measurements.
constexpr size_t fewest_unnamed_row_numbers = 50;
// Case may matter in short codes, such as `mW` and `MW`, and where both spellings are common.
constexpr size_t shortest_word = 3;
constexpr int64_t slip_ratio = 10;

/// How often each of a column's distinct texts occurs in these rows.
std::vector<int64_t> count_values(const Table& table, size_t column, const Rows& rows) {
  std::vector<int64_t> counts(table.cells.dictionary(column).values.size());
  for (int32_t row : rows) {
    const double index = table.cells.at(row, column);
    if (!std::isnan(index)) ++counts[static_cast<size_t>(index)];
  }
  return counts;
}

/// The texts that occur at all, in sorted order. A rare `Male` among many `male` is a slip, and is left out.
std::vector<std::string> spellings(const std::vector<std::string>& values, const std::vector<int64_t>& counts) {
  TextMap<std::vector<size_t>> lookalikes;
  for (size_t i = 0; i < values.size(); ++i) {
    if (counts[i] > 0) lookalikes[folded(values[i])].push_back(i);
  }
  std::vector<std::string> kept;
  for (auto& [key, group] : lookalikes) {
    std::sort(group.begin(), group.end(), [&](size_t a, size_t b) { return counts[a] > counts[b]; });
    if (group.size() > 1 && key.size() >= shortest_word && slip_ratio * counts[group[1]] <= counts[group[0]])
      group.resize(1);
    for (size_t i : group) kept.push_back(values[i]);
  }
  std::sort(kept.begin(), kept.end());
  return kept;
}

std::optional<double> mean_of(const Table& table, size_t column, const Rows& rows) {
  long double sum = 0;  // which the largest doubles cannot overflow
  int64_t count = 0;
  for (int32_t row : rows) {
    const double value = table.cells.at(row, column);
    if (std::isnan(value)) continue;
    sum += value;
    ++count;
  }
  return count == 0 ? std::nullopt : std::optional<double>(sum / count);
}

bool numbers_rows(const Table& table, const Role& role, size_t column) {
  const int64_t rows = table.cells.rows();
  if (!may_number_rows(table.file, column) || rows < 2) return false;
  for (const Role& other : table.roles.roles) {
    if (other.field->is_target && std::count(other.columns.begin(), other.columns.end(), column) > 0) return false;
  }
  const int64_t columns = std::ssize(role.columns);
  if (!table.file.has_header &&
      (rows < fewest_unnamed_row_numbers || columns == 1 || elements_of(*role.field) == columns))
    return false;
  std::vector<double> values;
  for (int64_t row = 0; row < rows; ++row) {
    const double value = table.cells.at(row, column);
    if (value != std::trunc(value)) return false;
    values.push_back(value);
  }
  if (!std::is_sorted(values.begin(), values.end())) std::sort(values.begin(), values.end());
  return std::adjacent_find(values.begin(), values.end()) == values.end();
}

/// Fills in `schema`, or gives the reason why the column is of no use.
std::string learn_column(const Table& table, const Role& role, size_t column, const Rows& training,
                         ColumnSchema& schema) {
  if (table.plans[column].mode == ColumnPlan::Mode::Empty) return "empty";
  if (schema.kind == Kind::Number) {
    if (role.origin == Role::Origin::Rest && numbers_rows(table, role, column)) return "row numbers";
    const std::optional<double> mean = mean_of(table, column, training);
    schema.fill = mean.value_or(0);
    return mean ? "" : "empty";
  }
  if (schema.kind != Kind::Category) return "";
  const Dictionary& dictionary = table.cells.dictionary(column);
  const std::vector<int64_t> counts = count_values(table, column, training);
  schema.categories = spellings(dictionary.values, counts);
  if (dictionary.overflowed || schema.categories.size() > category_limit)
    return fmt::format("text with over {} values", category_limit);
  if (schema.categories.empty()) return "empty";
  return *std::max_element(counts.begin(), counts.end()) == 1 && role.origin == Role::Origin::Rest
             ? "text that is all different"
             : "";
}

int64_t first_row_with(const Table& table, size_t column, size_t index) {
  int64_t row = 0;
  while (table.cells.at(row, column) != static_cast<double>(index)) ++row;
  return row;
}

/// The labels of a column of numbers by their values, so that 1 and 1.0 are one label.
std::map<double, std::string> numeric_labels(const Table& table, size_t column) {
  const std::vector<std::string>& values = table.cells.dictionary(column).values;
  std::map<double, std::string> labels;
  for (size_t i = 0; i < values.size(); ++i) {
    const std::optional<double> number = parse_number(values[i], table.plans[column].mark);
    if (!number || !std::isfinite(*number)) {
      fail("{}: {} is not a finite number, as the other labels are. Correct it, or name it with --missing",
           table.place_of(first_row_with(table, column, i), column), shown(values[i]));
    }
    labels.emplace(*number, values[i]);
  }
  return labels;
}

}  // namespace

Learned learn_columns(const Table& table, const Role& role, const Rows& training) {
  Learned learned;
  for (size_t column : role.columns) {
    ColumnSchema schema{table.file.columns[column], kind_of(role, table.profiles[column])};
    // The past of a series' class target was read as labels, even if they are numbers.
    if (schema.kind == Kind::Number && table.plans[column].mode == ColumnPlan::Mode::Text) schema.kind = Kind::Category;
    schema.decimal_comma = table.plans[column].mark == ',';
    if (schema.kind == Kind::Category && role.field->is_target) {
      fail(role.field->span,
           "{} holds text, such as {}, but {} takes numbers. For classes, declare it `class(n)` or `bool`",
           table.shown_column(column), shown(table.cells.dictionary(column).values.at(0)), declared(*role.field));
    }
    const std::string reason = learn_column(table, role, column, training, schema);
    if (reason.empty()) {
      learned.columns.push_back(column);
      learned.schemas.push_back(std::move(schema));
    } else if (role.origin == Role::Origin::Rest) {
      learned.left_out[reason].push_back(column);
    } else {
      fail(role.field->span, "{} cannot fill {}: it is {}", table.shown_column(column), declared(*role.field), reason);
    }
  }
  return learned;
}

int64_t width_of(const ColumnSchema& column) {
  return column.kind == Kind::Category ? std::ssize(column.categories) : 1;
}

int64_t width_of(const std::vector<ColumnSchema>& columns) {
  int64_t width = 0;
  for (const ColumnSchema& column : columns) width += width_of(column);
  return width;
}

std::vector<std::string> learn_labels(Loading& loading, const Table& table, const Declaration& field, size_t column) {
  std::vector<std::string> labels;
  if (table.profiles[column].kind == Profile::Kind::Number) {
    const std::map<double, std::string> numbers = numeric_labels(table, column);
    const Range range = range_of(field, loading);
    if (classes_of(field) &&
        std::all_of(numbers.begin(), numbers.end(), [&](auto& label) { return range.contains(label.first); }))
      return {};
    for (const auto& [number, label] : numbers) labels.push_back(label);
  } else {
    labels = spellings(table.cells.dictionary(column).values,
                       count_values(table, column, all_rows(table.cells.rows(), table.file.name)));
  }

  const int64_t count = std::ssize(labels);
  const std::string found =
      fmt::format("{} has {} ({})", table.shown_column(column), counted(count, "label"), listed(shown(labels)));
  if (!classes_of(field) && field.is_target &&
      (count < 2 || (count > category_limit && 2 * count > table.cells.rows()))) {
    fail(field.span, "{} in {}, which cannot be classes to learn. Is it the right target?", found,
         counted(table.cells.rows(), "row"));
  }
  if (field.classes) loading.settle(*field.classes, std::max<int64_t>(count, 1));
  if (count > *classes_of(field)) fail(field.span, "{}, more than {} has", found, declared(field));
  // Sorting puts no before yes, but not when one of them is absent or they differ in case.
  if (field.dtype == DType::Bool && count > 0 && truth_of(labels[0]) == true &&
      (count == 1 || truth_of(labels[1]) == false)) {
    labels = {count == 2 ? labels[1] : "false", labels[0]};
  }
  return labels;
}

Vocabulary learn_vocabulary(Loading& loading, const Table& table, const Declaration& field, size_t column,
                            const Rows& training) {
  const bool words = loading.request.table.words;
  const std::vector<int64_t> uses = count_values(table, column, training);
  TokenCounts counts;
  int64_t longest = 2;
  for (size_t i = 0; i < uses.size(); ++i) {
    if (uses[i] == 0) continue;
    int64_t length = 0;
    for_each_token(table.cells.dictionary(column).values[i], words, [&](std::string_view token) {
      counts.add(token, uses[i]);
      longest = std::max(longest, ++length);
    });
  }
  Vocabulary vocabulary = counts.vocabulary(words, /*padded=*/true, classes_of(field));
  loading.settle(*field.classes, vocabulary.tokens.size());
  loading.settle(field.shape[0], longest);
  return vocabulary;
}

std::optional<bool> truth_of(std::string_view text) {
  const std::string word = folded(text);
  if (word == "true" || word == "yes" || word == "t" || word == "y" || word == "1") return true;
  if (word == "false" || word == "no" || word == "f" || word == "n" || word == "0") return false;
  return std::nullopt;
}

}  // namespace nnc::data
