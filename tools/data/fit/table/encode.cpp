#include "tools/data/fit/table/encode.h"

#include <algorithm>
#include <cmath>
#include <memory>

#include "tools/data/fit/table/learn.h"
#include "tools/data/text/number.h"
#include "tools/data/text/text_map.h"
#include "tools/data/text/tokens.h"
#include "tools/data/text/unicode.h"
#include "tools/data/text/wording.h"

namespace nnc::data {
namespace {

using Kind = ColumnSchema::Kind;

constexpr int32_t unseen = -1;

/// The index in `known` of each of `values`. A value matches as written, or else as the one that it alone resembles.
std::vector<int32_t> match_values(const std::vector<std::string>& values, char mark,
                                  const std::vector<std::string>& known, char known_mark) {
  auto likeness = [](const std::string& text, char decimal_mark) {
    const std::optional<double> number = parse_number(text, decimal_mark);
    return number ? fmt::format("{}", *number + 0.0) : folded(text);
  };
  TextMap<int32_t> exact;
  TextMap<int32_t> similar;
  for (int32_t i = 0; i < std::ssize(known); ++i) {
    exact[known[i]] = i;
    auto [entry, is_new] = similar.emplace(likeness(known[i], known_mark), i);
    if (!is_new) entry->second = unseen;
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

/// Writes one column into its place in the rows of a field.
class ColumnEncoder {
 public:
  ColumnEncoder(const Table& table, const Declaration& field, const FieldSchema& schema, const ColumnSchema& column,
                size_t source, Range range)
      : table_(table),
        field_(field),
        schema_(schema),
        column_(column),
        source_(source),
        range_(range),
        values_(table.cells.dictionary(source).values) {
    const char mark = table.plans[source].mark;
    const char saved_mark = column.decimal_comma ? ',' : '.';
    if (column.kind == Kind::Category) indices_ = match_values(values_, mark, column.categories, saved_mark);
    if (column.kind == Kind::Sentence) tokens_ = std::make_unique<TokenIndex>(*schema.vocabulary);
    if (column.kind == Kind::Label && !schema.labels.empty()) {
      indices_ = match_values(values_, mark, schema.labels, saved_mark);
    } else if (column.kind == Kind::Label || column.kind == Kind::Truth) {
      for (const std::string& value : values_) indices_.push_back(own_class(value, mark));
    }
  }

  /// `first` is the column's place in row 0.
  template <class T>
  void encode(T* first, int64_t stride, int64_t begin, int64_t end, const std::vector<bool>& used) {
    for (int64_t row = begin; row < end; ++row) {
      const double cell = table_.cells.at(row, source_);
      T* place = first + row * stride;
      if (std::isnan(cell)) {
        *place = static_cast<T>(fill(row, used[row]));
      } else if (column_.kind == Kind::Number) {
        *place = static_cast<T>(checked(cell, row));
      } else if (column_.kind == Kind::Sentence) {
        encode_sentence(values_[static_cast<size_t>(cell)], place, stride);
      } else if (const int32_t index = indices_[static_cast<size_t>(cell)]; index == unseen) {
        meet_unseen(values_[static_cast<size_t>(cell)], row, used[row]);
      } else if (column_.kind == Kind::Category) {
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
    add(column_.kind == Kind::Number ? "Missing numbers, filled with the training mean"
                                     : "Missing text, filled with zeros",
        filled_);
    add("Categories that training did not have, taken as all zeros", unseen_, ", such as " + shown(first_unseen_));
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

  double fill(int64_t row, bool used) {
    if (!used) return 0;
    if (range_.takes_nan && column_.kind == Kind::Number && (field_.is_target || schema_.keeps_missing)) return NAN;
    if (field_.is_target) return 0;
    if (range_.whole && column_.kind != Kind::Sentence && column_.kind != Kind::Category) {
      fail("{} is missing, and nothing can stand for it in {}", table_.place_of(row, source_), declared(field_));
    }
    ++filled_;
    return checked(column_.kind == Kind::Number ? column_.fill : 0, row);
  }

  void meet_unseen(const std::string& value, int64_t row, bool used) {
    if (!used) return;
    if (column_.kind != Kind::Category) {
      fail("{}: {} is not one of the labels of {}{}", table_.place_of(row, source_), shown(value), declared(field_),
           schema_.labels.empty() ? "" : ", which are " + listed(shown(schema_.labels)));
    }
    if (unseen_++ == 0) first_unseen_ = value;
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
  const Declaration& field_;
  const FieldSchema& schema_;
  const ColumnSchema& column_;
  size_t source_;
  Range range_;
  const std::vector<std::string>& values_;
  std::vector<int32_t> indices_;  // of each value, as a category or class
  std::unique_ptr<TokenIndex> tokens_;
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
  std::vector<std::pair<int64_t, ColumnEncoder>> columns;  // each with its offset in a row

  void encode(int64_t begin, int64_t end, const std::vector<bool>& used) {
    for (auto& [offset, column] : columns) {
      switch (storage) {
        case Storage::F32: column.encode(buffer.as<float>() + offset, width, begin, end, used); break;
        case Storage::F64: column.encode(buffer.as<double>() + offset, width, begin, end, used); break;
        case Storage::U8: column.encode(buffer.as<uint8_t>() + offset, width, begin, end, used); break;
        default: column.encode(buffer.as<int32_t>() + offset, width, begin, end, used);
      }
    }
  }
};

FieldEncoder encoder_for(Loading& loading, const Table& table, const Role& role) {
  const Declaration& field = *role.field;
  const FieldSchema& schema = loading.schema_of(field);
  const Range range = range_of(field, loading);
  FieldEncoder encoder{.storage = storage_of(field, loading.request.precision)};
  encoder.columns.reserve(role.columns.size());
  for (size_t i = 0; i < role.columns.size(); ++i) {
    const ColumnSchema& column = schema.columns[i];
    encoder.columns.emplace_back(encoder.width, ColumnEncoder(table, field, schema, column, role.columns[i], range));
    encoder.width += column.kind == Kind::Sentence ? *elements_of(field) : width_of(column);
    if (column.kind == Kind::Category && !range.contains(1))
      fail(field.span, "{} cannot take categories", declared(field));
  }
  encoder.buffer =
      allocate(static_cast<double>(table.cells.rows()) * encoder.width * byte_size(encoder.storage), table.file.name);
  return encoder;
}

}  // namespace

std::vector<Matrix> encode_table(Loading& loading, Table& table, const std::vector<bool>& used) {
  std::vector<FieldEncoder> encoders;
  double memory = 0;
  for (const Role& role : table.roles.roles) {
    encoders.push_back(encoder_for(loading, table, role));
    require_memory(memory += encoders.back().buffer.size, table.file.name);
  }
  for (int64_t begin = 0; begin < table.cells.rows(); begin += table.cells.tile_rows()) {
    const int64_t end = std::min(begin + table.cells.tile_rows(), table.cells.rows());
    for (FieldEncoder& encoder : encoders) encoder.encode(begin, end, used);
    table.cells.release_tile(begin);
  }

  std::vector<Matrix> matrices;
  std::map<std::string, std::vector<std::string>> changes;
  for (const FieldEncoder& encoder : encoders) {
    matrices.push_back({encoder.buffer.bytes(), encoder.storage, encoder.width});
    for (const auto& [offset, column] : encoder.columns) column.report(changes);
  }
  for (const auto& [change, columns] : changes) loading.note("{}: {}", change, listed(columns));
  return matrices;
}

}  // namespace nnc::data
