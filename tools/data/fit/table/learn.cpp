#include "tools/data/fit/table/learn.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <utility>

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
constexpr double tolerated_rounding = 0.01;  // of a column's deviation

/// How often each of a column's distinct texts occurs in these rows.
std::vector<int64_t> count_values(const Table& table, size_t column, const Rows& rows) {
  std::vector<int64_t> counts(table.cells.dictionary(column).values.size());
  for (int32_t row : rows) {
    const double index = table.cells.at(row, column);
    if (!std::isnan(index)) ++counts[static_cast<size_t>(index)];
  }
  return counts;
}

using Counts = std::map<std::string, int64_t>;

void add_counts(Counts& counts, const Table& table, size_t column, const Rows& rows) {
  const std::vector<int64_t> uses = count_values(table, column, rows);
  for (size_t i = 0; i < uses.size(); ++i) {
    if (uses[i] > 0) counts[table.cells.dictionary(column).values[i]] += uses[i];
  }
}

/// In sorted order, by value if they are all numbers. A rare `Male` among many `male` is a slip, and is left out.
std::vector<std::string> spellings(const Counts& counts, char mark) {
  std::vector<std::string> kept;
  const auto value_of = [&](const std::string& text) { return parse_number(text, mark); };
  if (std::ranges::all_of(counts, [&](const auto& entry) { return value_of(entry.first).has_value(); })) {
    for (const auto& [text, count] : counts) kept.push_back(text);
    std::ranges::sort(kept, {},
                      [&](const std::string& text) { return std::pair(*value_of(text), std::string_view(text)); });
    return kept;
  }
  TextMap<std::vector<std::pair<int64_t, std::string_view>>> lookalikes;
  for (const auto& [text, count] : counts) lookalikes[folded(text)].emplace_back(count, text);
  for (auto& [key, group] : lookalikes) {
    std::ranges::sort(group, std::greater());
    if (group.size() > 1 && key.size() >= shortest_word && slip_ratio * group[1].first <= group[0].first)
      group.resize(1);
    for (const auto& [count, text] : group) kept.emplace_back(text);
  }
  std::ranges::sort(kept);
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

/// As `customerid` does, unlike `amount_paid`.
bool ends_in_id(const std::string& name) {
  const std::vector<std::string> words = words_of(name);
  if (words.empty() || !words.back().ends_with("id") || words.back().ends_with("paid")) return false;
  return !std::set<std::string_view>{"acid", "aid", "bid", "fluid", "grid", "liquid", "mid", "solid", "valid"}.contains(
      words.back());
}

bool numbers_rows(const Table& table, const Role& role, size_t column) {
  const int64_t rows = table.cells.rows();
  const bool is_named_so = may_number_rows(table.file, column);
  if ((!is_named_so && !ends_in_id(table.file.columns[column])) || rows < 2 || table.profiles[column].declared ||
      table.roles.is_target(column))
    return false;
  const int64_t columns = std::ssize(role.columns);
  if (!table.file.has_header &&
      (rows < fewest_unnamed_row_numbers || columns == 1 || elements_of(*role.field) == columns))
    return false;
  std::vector<double> values;
  for (int64_t row = 0; row < rows; ++row) {
    const double value = table.cells.at(row, column);
    if (std::isnan(value)) continue;
    if (value != std::trunc(value)) return false;
    values.push_back(value);
  }
  if (table.file.has_header && column == 0 && !table.file.named[0]) return true;  // an index, which may repeat
  if (std::ssize(values) + std::ssize(table.cells.blank_rows()) < rows) return false;
  if (!std::is_sorted(values.begin(), values.end())) std::sort(values.begin(), values.end());
  return std::ranges::adjacent_find(values, [&](double a, double b) { return is_named_so ? a == b : a + 1 != b; }) ==
         values.end();
}

/// Fills in `schema`, or gives the reason why the column is of no use.
std::string learn_column(const Loading& loading, const Table& table, const Role& role, size_t column,
                         const Rows& training, ColumnSchema& schema) {
  if (table.plans[column].mode == ColumnPlan::Mode::Empty) return "empty";
  if (schema.kind == Kind::Number) {
    if (role.origin == Role::Origin::Rest && numbers_rows(table, role, column)) return "row numbers";
    const std::optional<double> mean = mean_of(table, column, training);
    schema.fill = mean.value_or(0);
    return mean || !loading.learns() ? "" : "empty";
  }
  if (schema.kind != Kind::Category) return "";
  const Profile& profile = table.profiles[column];
  if (profile.kind == Profile::Kind::Date) return "dates";
  Counts counts;
  add_counts(counts, table, column, training);
  schema.categories = spellings(counts, table.plans[column].mark);
  if (schema.categories.empty()) return "empty";
  if (profile.declared) return "";
  if (table.cells.dictionary(column).overflowed || schema.categories.size() > category_limit)
    return fmt::format("text with over {} values", category_limit);
  const bool recurs = std::ranges::any_of(counts, [](const auto& entry) { return entry.second > 1; });
  return recurs || role.origin != Role::Origin::Rest ? "" : "text that is all different";
}

int64_t first_row_with(const Table& table, size_t column, size_t index) {
  int64_t row = 0;
  while (table.cells.at(row, column) != static_cast<double>(index)) ++row;
  return row;
}

void check_numeric_labels(const Table& table, size_t column) {
  const Profile& profile = table.profiles[column];
  if (profile.kind != Profile::Kind::Number || !profile.unit.empty()) return;
  const std::vector<std::string>& values = table.cells.dictionary(column).values;
  for (size_t i = 0; i < values.size(); ++i) {
    if (std::isfinite(parse_number(values[i], table.plans[column].mark).value_or(NAN))) continue;
    fail("{}: {} is not a finite number, as the other labels are. Correct it, or name it with --missing or --category",
         table.place_of(first_row_with(table, column, i), column), shown(values[i]));
  }
}

/// Whether each label is the number of a class, and no two are the same number.
bool are_classes(const std::vector<std::string>& sorted_labels, char mark, const Range& classes) {
  double last = -1;
  return std::ranges::all_of(sorted_labels, [&](const std::string& label) {
    const double number = parse_number(label, mark).value_or(-1);
    return std::exchange(last, number) < number && classes.contains(number);
  });
}

std::vector<const Role*> sharers_of(const Table& table, const Role& role) {
  if (classes_of(*role.field)) return {&role};
  std::vector<const Role*> sharers;
  for (const Role& other : table.roles.roles) {
    const Declaration& field = *other.field;
    if (field.classes && field.classes->open == role.field->classes->open && other.origin != Role::Origin::Saved &&
        elements_of(field) == 1 && other.columns.size() == 1)
      sharers.push_back(&other);
  }
  return sharers;
}

}  // namespace

Learned learn_columns(const Loading& loading, const Table& table, const Role& role, const Rows& training) {
  Learned learned;
  for (size_t column : role.columns) {
    ColumnSchema schema{table.file.columns[column], kind_of(role, table.profiles[column])};
    // The past of a series' class target was read as labels, even if they are numbers.
    if (schema.kind == Kind::Number && table.plans[column].mode == ColumnPlan::Mode::Text) schema.kind = Kind::Category;
    schema.decimal_comma = table.plans[column].mark == ',';
    schema.unit = table.plans[column].unit;
    schema.unmarked = schema.kind == Kind::Number && table.profiles[column].unmarked;
    if (schema.kind == Kind::Number && !schema.unmarked) schema.separator = table.file.dialect.separator;
    if (schema.kind == Kind::Category && role.field->is_target) {
      fail(role.field->span,
           "{} holds text, such as {}, but {} takes numbers. For classes, declare it `class(n)` or `bool`",
           table.shown_column(column), shown(table.cells.dictionary(column).values.at(0)), declared(*role.field));
    }
    const std::string reason = learn_column(loading, table, role, column, training, schema);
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

void check_precision(const Table& table, size_t column, const Rows& rows, double mean) {
  double squares = 0;
  double count = 0;
  double error = 0;
  for (int32_t row : rows) {
    const double value = table.cells.at(row, column);
    if (!(std::abs(value) <= std::numeric_limits<float>::max())) continue;
    squares += (value - mean) * (value - mean);
    ++count;
    error = std::max(error, std::abs(value - static_cast<float>(value)));
  }
  const double deviation = std::sqrt(squares / count);
  if (!(error > tolerated_rounding * deviation) || deviation < 1e-14 * std::abs(mean)) return;
  fail(
      "{} of {} varies by {:.3g} around {:.10g}, which 32-bit floats would round away. Use --precision f64, or "
      "subtract an offset",
      table.shown_column(column), table.file.name, deviation, mean);
}

int64_t width_of(const ColumnSchema& column) {
  return column.kind == Kind::Category ? std::ssize(column.categories) : 1;
}

int64_t width_of(const std::vector<ColumnSchema>& columns) {
  int64_t width = 0;
  for (const ColumnSchema& column : columns) width += width_of(column);
  return width;
}

void learn_labels(Loading& loading, const Table& table, const Role& role) {
  const Declaration& field = *role.field;
  const size_t column = role.columns[0];
  const std::vector<const Role*> sharers = sharers_of(table, role);
  Counts counts;
  bool has_unknown = false;
  for (const Role* sharer : sharers) {
    check_numeric_labels(table, sharer->columns[0]);
    add_counts(counts, table, sharer->columns[0], all_rows(table.cells.rows(), table.file.name));
    has_unknown = has_unknown || (!sharer->field->is_target && !classes_of(field));
  }
  std::vector<std::string> labels = spellings(counts, table.plans[column].mark);
  if (classes_of(field) && are_classes(labels, table.plans[column].mark, range_of(field, loading))) return;

  const int64_t count = std::ssize(labels);
  const std::string found =
      fmt::format("{} has {} ({})", table.shown_column(column), counted(count, "label"), listed(shown(labels)));
  if (!classes_of(field) && field.is_target &&
      (count < 2 || (count > category_limit && 2 * count > table.cells.rows()))) {
    fail(field.span, "{} in {}, which cannot be classes to learn. Is it the right target?", found,
         counted(table.cells.rows(), "row"));
  }
  if (field.classes) loading.settle(*field.classes, std::max<int64_t>(count + has_unknown, 1));
  if (count > *classes_of(field)) fail(field.span, "{}, more than {} has", found, declared(field));
  // Sorting puts no before yes, but not when one of them is absent or they differ in case.
  if (field.dtype == DType::Bool && count > 0 && truth_of(labels[0]) == true &&
      (count == 1 || truth_of(labels[1]) == false)) {
    labels = {count == 2 ? labels[1] : "false", labels[0]};
  }
  for (const Role* sharer : sharers) {
    loading.schema_of(*sharer->field).labels = labels;
    loading.schema_of(*sharer->field).has_unknown = has_unknown;
  }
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

}  // namespace nnc::data
