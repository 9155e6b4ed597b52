// What training learned about its data. It is saved with the weights, so that new rows are treated the same way.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tools/data/text/vocabulary.h"

namespace nnc::data {

/// How one column of a table becomes numbers.
struct ColumnSchema {
  enum class Kind : uint8_t {
    Number,
    Category,  // one-hot
    Label,     // a class, by the field's labels
    Truth,     // yes or no, among the columns of a `bool` field
    Sentence,  // classes, by the field's vocabulary
  };

  std::string name;
  Kind kind = Kind::Number;
  double fill = 0;  // for a missing number
  bool decimal_comma = false;
  std::vector<std::string> categories;
  std::string unit;
  bool unmarked = false;  // its numbers had no point or comma, so they do not tell what one would mean
  char separator = 0;     // of the file whose numbers had one; 0 if unknown
};

struct FieldSchema {
  bool is_target = false;
  int64_t classes = 0;                // n for `class(n)`, 2 for `bool`
  std::vector<ColumnSchema> columns;  // none unless it came from a table
  bool windowed = false;              // an example spans several rows
  std::vector<std::string> labels;    // by class; none if the classes are just their numbers
  std::optional<Vocabulary> vocabulary;
  bool keeps_missing = false;     // as NaN, since the model tests for it
  bool has_unknown = false;       // the class after the labels stands for any other value, and for none
  std::optional<double> largest;  // in size; beyond it, an imported model's 64-bit integers would not fit in 32

  /// For each number of one row, what stands for it when it is missing. Empty if nothing does.
  [[nodiscard]] std::vector<double> fills() const;

  /// What each class is called, by its label or its token.
  [[nodiscard]] const std::vector<std::string>& class_names() const { return vocabulary ? vocabulary->tokens : labels; }
};

struct Schema {
  std::map<std::string, FieldSchema> fields;
  std::vector<std::string> columns;  // all of the training table's, to match by position when there is no header
  bool header = false;
  std::vector<std::string> missing;  // as `--missing` gave them
  std::vector<std::string> not_missing;

  std::vector<std::string> id_columns;  // of a series
  std::vector<std::string> time_columns;
  std::string date_order;  // if the dates depended on it

  /// That version took a series in the file's order, filled its blanks with means, and merged labels of equal value.
  bool from_0_2 = false;
};

std::string encode_schema(const Schema& schema);

/// Empty text is an empty schema. Throws `Error` if it is damaged.
Schema decode_schema(const std::string& text);

/// A field's vocabulary in a saved `Dataset::schema`, or another's if the model that was trained had other names.
/// Throws `Error` if it was not trained on text.
Vocabulary saved_vocabulary(const std::string& schema, const std::string& field);

/// What the user called each class of a field; empty if the classes are just their numbers.
std::vector<std::string> saved_labels(const std::string& schema, const std::string& field);

}  // namespace nnc::data
