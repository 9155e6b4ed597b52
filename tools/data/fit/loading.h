// The state that the readers of arrays, tables and running text share while they fit files to a model's fields.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/diagnostic.h"
#include "tools/data/dataset.h"
#include "tools/data/files/bytes.h"
#include "tools/data/schema.h"

namespace nnc::data {

using frontend::Declaration;
using Rows = std::vector<int32_t>;

struct Loading {
  Request request;   // its fields' open sizes close as the data settles them
  double share = 0;  // of the examples, to validate on
  Schema schema;
  frontend::Settings sizes;
  std::vector<std::string> report;

  /// Whether to supply the field if the data has it, and whether the data must have it.
  [[nodiscard]] bool wants(const Declaration& field) const;
  [[nodiscard]] bool needs(const Declaration& field) const;

  /// Only training learns from data. Else a row's result would depend on the rows beside it.
  [[nodiscard]] bool learns() const { return request.purpose == Purpose::Train; }

  /// Throws `Error`: `what` needs something that only training would have saved.
  [[noreturn]] static void fail_untrained(const std::string& what, std::string_view lacking);

  /// Whether weights from 0.2.0 get their examples as they did. A new run from them follows today's rules.
  [[nodiscard]] bool keeps_old_rules() const;

  /// Closes `size`, and every size of the same name, if it is open.
  void settle(const frontend::Size& size, int64_t value);

  /// Settles the field's open sizes so that it takes values of this shape. False if it cannot take them.
  bool fit(const Declaration& field, const Shape& shape);

  /// The field's entry in the schema, made if need be.
  FieldSchema& schema_of(const Declaration& field);

  /// Moves the validation share out of `rows`: a random one, or their end.
  Rows take_random_share(Rows& rows) const;
  Rows take_final_share(Rows& rows) const;

  template <class... Args>
  void note(fmt::format_string<Args...> format, Args&&... args) {
    report.push_back(fmt::format(format, std::forward<Args>(args)...));
  }
};

/// What one source of data gave.
struct Examples {
  Set set;
  Rows valid_rows;  // over the same storage
  std::vector<Key> keys;
};

/// The numbers that an element of a field can hold.
struct Range {
  double low = 0;
  double high = 0;
  bool whole = false;
  bool takes_nan = false;
  bool is_narrowed = false;  // by `FieldSchema::largest`

  [[nodiscard]] bool contains(double value) const;
  /// Why `value` does not fit: "3.5, but `y` takes whole numbers from 0 to 9".
  [[nodiscard]] std::string complaint(double value, const Declaration& field) const;
};

Range range_of(const Declaration& field, const Loading& loading);

/// Nothing while a size is open.
std::optional<int64_t> elements_of(const Declaration& field);
std::optional<int64_t> classes_of(const Declaration& field);  // 2 for a `bool`

/// A `class(n)[time]` input, which text can fill.
bool takes_text(const Declaration& field);

/// "`x: float[12, features]`"
std::string declared(const Declaration& field);

/// 0 to `count` − 1. Throws `Error` if there are none, or too many to number.
Rows all_rows(int64_t count, const std::string& source);

FieldData field_data(const Bytes& bytes, Storage storage, int64_t stride);

}  // namespace nnc::data
