#include "tools/data/fit/table/encode.h"

#include <algorithm>
#include <cmath>
#include <memory>

#include "tools/data/fit/table/learn.h"
#include "tools/data/one_hot.h"
#include "tools/data/text/number.h"
#include "tools/data/text/text_map.h"
#include "tools/data/text/tokens.h"
#include "tools/data/text/unicode.h"
#include "tools/data/text/wording.h"

namespace nnc::data {
namespace {

using Kind = ColumnSchema::Kind;

constexpr int32_t unseen = -1;

/// Equal for equal numbers, however many digits they have.
std::string canonical_number(std::string_view text, double value, char mark) {
  if (std::abs(value) < 0x1p53) return fmt::format("{}", value + 0.0);
  const size_t point = text.find(mark);
  const bool is_whole = point != text.npos && text.find_first_not_of('0', point + 1) == text.npos;
  return std::string(is_whole ? text.substr(0, point) : text);
}

/// The index in `known` of each of `values`. A value matches as written, or else as the one that it alone resembles.
/// Unless `by_value`, numbers that the file writes differently stay apart.
std::vector<int32_t> match_values(const std::vector<std::string>& values, char mark,
                                  const std::vector<std::string>& known, char known_mark, bool by_value) {
  const bool are_truths =
      std::ranges::all_of(known, [](const std::string& text) { return truth_of(text).has_value(); });
  auto likeness = [&](const std::string& text, char decimal_mark) -> std::string {
    if (const std::optional<bool> truth = are_truths ? truth_of(text) : std::nullopt) return *truth ? "1" : "0";
    const std::optional<double> number = parse_number(text, decimal_mark);
    if (!number) return folded(text);
    return by_value ? fmt::format("{}", *number + 0.0) : canonical_number(text, *number, decimal_mark);
  };
  TextMap<int32_t> exact;
  TextMap<int32_t> similar;
  for (int32_t i = 0; i < std::ssize(known); ++i) {
    exact[known[i]] = i;
    auto [entry, is_new] = similar.emplace(likeness(known[i], known_mark), i);
    if (!is_new) entry->second = unseen;
  }
  for (const std::string& value : values) {
    if (!by_value && !are_truths && exact.contains(value) && is_number(value))
      similar.erase(likeness(value, known_mark));
  }
  std::vector<int32_t> indices;
  for (const std::string& value : values) {
    auto found = exact.find(value);
    if (found != exact.end()) {
      indices.push_back(found->second);
    } else {
      found = similar.find(likeness(value, mark));
      indices.push_back(found == similar.end() ? unseen : found->second);
    }
  }
  return indices;
}

/// What all the columns of one field go by.
struct Rules {
  const Declaration& field;
  const FieldSchema& schema;
  const std::vector<bool>& used;
  const std::vector<Break>& breaks;
  Range range;
  bool passes_nan = false;
  bool has_means = false;
  bool carries_forward = false;
  bool stores_codes = false;
  bool matches_by_value = false;
};

/// Writes one column into its place in the rows of a field.
class ColumnEncoder {
 public:
  ColumnEncoder(const Table& table, const Rules& rules, const ColumnSchema& column, size_t source)
      : table_(table), rules_(rules), column_(column), source_(source), values_(table.cells.dictionary(source).values) {
    const FieldSchema& schema = rules.schema;
    const char mark = table.plans[source].mark;
    const char saved_mark = column.decimal_comma ? ',' : '.';
    if (column.kind == Kind::Category)
      indices_ = match_values(values_, mark, column.categories, saved_mark, rules.matches_by_value);
    if (column.kind == Kind::Sentence) tokens_ = std::make_unique<TokenIndex>(*schema.vocabulary);
    if (column.kind == Kind::Label && !schema.labels.empty()) {
      indices_ = match_values(values_, mark, schema.labels, saved_mark, rules.matches_by_value);
    } else if (column.kind == Kind::Label || column.kind == Kind::Truth) {
      for (const std::string& value : values_) indices_.push_back(own_class(value, mark));
    }
  }

  /// `first` is the column's place in row 0.
  template <class T>
  void encode(T* first, int64_t stride, int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const double cell = rules_.carries_forward ? last_known(row) : table_.cells.at(row, source_);
      T* place = first + row * stride;
      if (std::isnan(cell)) {
        *place = static_cast<T>(fill(row));
      } else if (column_.kind == Kind::Number) {
        *place = static_cast<T>(checked(cell, row));
      } else if (column_.kind == Kind::Sentence) {
        encode_sentence(values_[static_cast<size_t>(cell)], place, stride);
      } else if (const int32_t index = indices_[static_cast<size_t>(cell)]; index == unseen) {
        *place = static_cast<T>(meet_unseen(values_[static_cast<size_t>(cell)], row));
      } else if (column_.kind == Kind::Category && !rules_.stores_codes) {
        place[index] = 1;
      } else {
        *place = static_cast<T>(checked(index, row));
      }
    }
  }

  /// Adds what was changed in this column to lists that are named by what was done.
  void report(std::map<std::string, std::vector<std::string>>& changes) const {
    auto add = [&](const char* change, int64_t count, const std::string& detail = "") {
      if (count > 0) changes[change].push_back(fmt::format("{} in {}{}", count, table_.shown_column(source_), detail));
    };
    add("Blanks, filled with the value before them", carried_);
    add(column_.kind == Kind::Number  ? "Missing numbers, filled with the training mean"
        : column_.kind == Kind::Label ? "Missing labels, taken as unknown"
                                      : "Missing text, filled with zeros",
        filled_);
    add(column_.kind == Kind::Label ? "Labels that training did not have, taken as unknown"
                                    : "Categories that training did not have, taken as all zeros",
        unseen_, ", such as " + shown(first_unseen_));
    add("Sentences that were cut short", cut_);
    const std::vector<std::string>& known = column_.kind == Kind::Category ? column_.categories : schema_.labels;
    for (size_t i = 0; i < indices_.size() && !known.empty() && column_.kind != Kind::Truth; ++i) {
      if (indices_[i] == unseen || known[indices_[i]] == values_[i] || is_number(values_[i])) continue;
      changes["Taken as another spelling"].push_back(
          fmt::format("{} as {}", shown(values_[i]), shown(known[indices_[i]])));
    }
    add("Tokens that training did not have, taken as unknown", unknown_);
  }

 private:
  /// For labels that are the classes themselves.
  [[nodiscard]] int32_t own_class(const std::string& value, char mark) const {
    const std::optional<double> number = parse_number(value, mark);
    if (number && *number >= 0 && range_.whole && range_.contains(*number)) return static_cast<int32_t>(*number);
    const std::optional<bool> truth = field_.dtype == DType::Bool ? truth_of(value) : std::nullopt;
    return truth ? *truth : unseen;
  }

  [[nodiscard]] double checked(double value, int64_t row) const {
    if (value >= range_.low && value <= range_.high && (!range_.whole || range_.contains(value))) return value;
    fail("{} holds {}", table_.place_of(row, source_), range_.complaint(value, field_));
  }

  /// Rows come in order.
  double last_known(int64_t row) {
    const double cell = table_.cells.at(row, source_);
    if (!std::isnan(cell) || rules_.breaks[row] == Break::Series) return last_ = cell;
    carried_ += !std::isnan(last_);
    return last_;
  }

  [[nodiscard]] bool has_unknown() const {
    return column_.kind == Kind::Label && schema_.has_unknown && !field_.is_target;
  }

  /// What is stored for text that is none of training's.
  [[nodiscard]] double none(int64_t row) const {
    if (has_unknown()) return checked(static_cast<double>(schema_.labels.size()), row);
    return column_.kind == Kind::Category && rules_.stores_codes ? no_category : 0;
  }

  double fill(int64_t row) {
    if (column_.kind == Kind::Number && rules_.passes_nan) return NAN;
    if (field_.is_target || !rules_.used[row]) return none(row);
    if (range_.whole && column_.kind != Kind::Sentence && column_.kind != Kind::Category && !has_unknown()) {
      fail("{} is missing, and nothing can stand for it in {}", table_.place_of(row, source_), declared(field_));
    }
    ++filled_;
    if (column_.kind != Kind::Number) return none(row);
    if (!rules_.has_means)
      Loading::fail_untrained(table_.place_of(row, source_) + " is missing", "mean to fill it with");
    return checked(column_.fill, row);
  }

  double meet_unseen(const std::string& value, int64_t row) {
    if (!rules_.used[row]) return none(row);
    if (column_.kind != Kind::Category && !has_unknown()) {
      const std::string what = fmt::format("{}: {} is not one of the labels of {}", table_.place_of(row, source_),
                                           shown(value), declared(field_));
      if (!schema_.labels.empty()) fail("{}, which are {}", what, listed(shown(schema_.labels)));
      if (rules_.has_means || column_.kind == Kind::Truth) throw Error(what);
      Loading::fail_untrained(what + ", which count from 0", "list of others");
    }
    if (unseen_++ == 0) first_unseen_ = value;
    return none(row);
  }

  template <class T>
  void encode_sentence(std::string_view sentence, T* place, int64_t room) {
    int64_t length = 0;
    for_each_token(sentence, schema_.vocabulary->words, [&](std::string_view token) {
      if (length++ >= room) return;
      const std::optional<int32_t> found = tokens_->find(token);
      unknown_ += !found;
      place[length - 1] = static_cast<T>(found.value_or(TokenIndex::unknown));
    });
    cut_ += length > room;
  }

  const Table& table_;
  Rules rules_;
  const Declaration& field_ = rules_.field;
  const FieldSchema& schema_ = rules_.schema;
  Range range_ = rules_.range;
  const ColumnSchema& column_;
  size_t source_;
  const std::vector<std::string>& values_;
  std::vector<int32_t> indices_;  // of each value, as a category or class
  std::unique_ptr<TokenIndex> tokens_;
  double last_ = NAN;
  int64_t carried_ = 0;
  int64_t filled_ = 0;
  int64_t unseen_ = 0;
  int64_t cut_ = 0;
  int64_t unknown_ = 0;
  std::string_view first_unseen_;
};

Storage storage_of(const Declaration& field, Precision precision) {
  if (field.dtype == DType::Float) return precision == Precision::F64 ? Storage::F64 : Storage::F32;
  return classes_of(field).value_or(INT32_MAX) <= 256 ? Storage::U8 : Storage::I32;
}

struct FieldEncoder {
  Buffer buffer;
  Storage storage = Storage::F32;
  int64_t width = 0;
  std::vector<int64_t> categories;
  std::vector<std::pair<int64_t, ColumnEncoder>> columns;  // each with its offset in a row

  void encode(int64_t begin, int64_t end) {
    for (auto& [offset, column] : columns) {
      switch (storage) {
        case Storage::F32: column.encode(buffer.as<float>() + offset, width, begin, end); break;
        case Storage::F64: column.encode(buffer.as<double>() + offset, width, begin, end); break;
        case Storage::U8: column.encode(buffer.as<uint8_t>() + offset, width, begin, end); break;
        default: column.encode(buffer.as<int32_t>() + offset, width, begin, end);
      }
    }
  }
};

Rules rules_for(Loading& loading, const Role& role, const std::vector<bool>& used, const std::vector<Break>& breaks) {
  const Declaration& field = *role.field;
  Rules rules{field, loading.schema_of(field), used, breaks, range_of(field, loading)};
  rules.passes_nan = rules.range.takes_nan && (field.is_target || rules.schema.keeps_missing);
  rules.has_means = loading.learns() || role.origin == Role::Origin::Saved;
  rules.carries_forward =
      !breaks.empty() && !field.is_target && !rules.passes_nan && rules.has_means && !loading.keeps_old_rules();
  // A few categories cost less to store than to expand in every batch.
  rules.stores_codes = field.dtype == DType::Float && width_of(rules.schema.columns) > 2 * std::ssize(role.columns);
  rules.matches_by_value = loading.schema.from_0_2;
  return rules;
}

FieldEncoder encoder_for(const Rules& rules, const Table& table, const Role& role, Precision precision) {
  const Declaration& field = rules.field;
  FieldEncoder encoder{.storage = storage_of(field, precision)};
  encoder.columns.reserve(role.columns.size());
  for (size_t i = 0; i < role.columns.size(); ++i) {
    const ColumnSchema& column = rules.schema.columns[i];
    encoder.columns.emplace_back(encoder.width, ColumnEncoder(table, rules, column, role.columns[i]));
    if (rules.stores_codes) encoder.categories.push_back(column.kind == Kind::Category ? width_of(column) : 0);
    encoder.width += rules.stores_codes ? 1 : column.kind == Kind::Sentence ? *elements_of(field) : width_of(column);
    if (column.kind == Kind::Category && !rules.range.contains(1))
      fail(field.span, "{} cannot take categories", declared(field));
  }
  encoder.buffer =
      allocate(static_cast<double>(table.cells.rows()) * encoder.width * byte_size(encoder.storage), table.file.name);
  return encoder;
}

}  // namespace

std::vector<Matrix> encode_table(Loading& loading, Table& table, const std::vector<bool>& used,
                                 const std::vector<Break>& breaks) {
  std::vector<FieldEncoder> encoders;
  double memory = 0;
  for (const Role& role : table.roles.roles) {
    encoders.push_back(encoder_for(rules_for(loading, role, used, breaks), table, role, loading.request.precision));
    require_memory(memory += encoders.back().buffer.size, table.file.name);
  }
  for (int64_t begin = 0; begin < table.cells.rows(); begin += table.cells.tile_rows()) {
    const int64_t end = std::min(begin + table.cells.tile_rows(), table.cells.rows());
    for (FieldEncoder& encoder : encoders) encoder.encode(begin, end);
    table.cells.release_tile(begin);
  }

  std::vector<Matrix> matrices;
  std::map<std::string, std::vector<std::string>> changes;
  for (const FieldEncoder& encoder : encoders) {
    matrices.push_back({encoder.buffer.bytes(), encoder.storage, encoder.width, encoder.categories});
    for (const auto& [offset, column] : encoder.columns) column.report(changes);
  }
  for (const auto& [change, columns] : changes) loading.note("{}: {}", change, listed(columns));
  return matrices;
}

}  // namespace nnc::data
