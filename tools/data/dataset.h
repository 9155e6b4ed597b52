// From the user's files to rows that compiled code can read.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compiler/frontend/frontend.h"
#include "ir/options.h"

namespace nnc::data {

enum class Purpose : uint8_t {
  Train,    // learns a schema unless one is given, and skips rows with no target
  Eval,     // skips rows with no target
  Predict,  // keeps every row and reads no target
};

/// The flags that say how to read a table.
struct TableOptions {
  std::string target_column;  // a name, or a number from 1
  std::vector<std::string> drop;
  std::optional<bool> header;
  std::vector<std::string> missing;
  bool words = false;
  std::vector<std::string> not_missing;
  std::vector<std::string> categories;
  std::vector<std::string> numbers;
  std::optional<char> decimal_mark;
  std::vector<std::string> id_columns;
  std::vector<std::string> time_columns;  // the largest unit first
  std::string date_order;
};

struct Request {
  Purpose purpose = Purpose::Train;
  std::vector<std::string> data;   // each `--data`: a file, a folder or NAME=FILE
  std::vector<std::string> valid;  // each `--valid`: the same, or one share such as 0.2
  TableOptions table;
  uint64_t seed = 0;
  bool resumes = false;  // so the examples must be what they were
  Precision precision = Precision::F32;

  std::vector<frontend::Declaration> fields;  // all of the model's, so that a target is never taken for a feature
  std::set<std::string> optional;             // those that the data may lack; each is supplied if it is there
  std::set<std::string> tested_for_nan;       // those whose missing values the model deals with
  std::string schema;                         // `Dataset::schema` as saved with the weights, or empty
};

/// What `Executable::bind` and `Options::data` need for one field. Classes are in range, and numbers are finite
/// unless the model tests them for NaN.
struct FieldData {
  std::shared_ptr<const void> base;  // row 0
  DataLayout layout;
  size_t size = 0;  // in bytes, from `base`

  /// If a row holds codes in the place of one-hot numbers: for each column, its categories, or 0 for a number.
  std::vector<int64_t> categories;
};

/// Examples, as row numbers over storage that sets may share.
struct Set {
  std::map<std::string, FieldData> fields;
  std::vector<int32_t> rows;  // never empty; in the file's order, or for a series in time order

  [[nodiscard]] std::map<std::string, DataLayout> layouts() const;
};

/// Text that tells whose example each one is.
struct Key {
  std::string name;
  std::vector<std::string> values;  // by example
};

struct Dataset {
  Set main;                        // the rows to train on, evaluate or predict
  std::optional<Set> valid;        // its storage and layouts may differ from those of `main`
  bool valid_is_explicit = false;  // only then may anything be chosen by it
  std::vector<Key> keys;           // of `main`, to predict from several series

  frontend::Settings sizes;         // the open sizes that the data settled
  std::vector<std::string> report;  // lines that tell the user what was understood
  std::string schema;               // JSON for the weights' metadata; the request's own, with whatever it lacked
  std::string fingerprint;          // of the examples and their split, for `--resume`; only in training
  std::vector<std::filesystem::path> files;  // all that were read, which no output may replace
};

/// Throws `Error` if the files are faulty or do not fit the fields.
Dataset load(const Request& request);

}  // namespace nnc::data
