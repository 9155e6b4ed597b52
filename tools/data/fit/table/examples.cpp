#include "tools/data/fit/table/examples.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "tools/data/fit/table/encode.h"
#include "tools/data/fit/table/report.h"
#include "tools/data/text/wording.h"

namespace nnc::data {
namespace {

using Kind = ColumnSchema::Kind;
using Origin = Role::Origin;

/// Example i starts at row i. An ordinary table is the case where its targets lie in that row too.
struct Window {
  const Declaration* input = nullptr;  // that takes the past rows, in a series
  int64_t past = 0;
  int64_t future = 0;         // the rows after those that the targets come from
  std::vector<Break> breaks;  // by row

  [[nodiscard]] int64_t span() const { return std::max<int64_t>(past + future, 1); }

  /// A field's first row. Other inputs come from the last of the past rows.
  [[nodiscard]] int64_t offset(const Declaration& field) const {
    return !input || &field == input ? 0 : field.is_target ? past : past - 1;
  }

  /// In a series, `float[6]` of one column is its next six values.
  [[nodiscard]] int64_t rows_of(const Role& role) const {
    if (role.field == input) return past;
    if (!input || !role.field->is_target || role.field->dtype != DType::Float) return 1;
    return std::max<int64_t>(elements_of(*role.field).value_or(1) / std::ssize(role.columns), 1);
  }
};

bool is_series(Loading& loading, const Table& table, const Role& role) {
  const Declaration& field = *role.field;
  if (field.is_target || field.dtype != DType::Float || field.shape.empty() || field.shape.size() > 2) return false;
  if (role.origin == Origin::Saved) return loading.schema_of(field).windowed;
  if (role.origin != Origin::Rest || field.shape[0].value == 1) return false;
  if (!elements_of(field)) return field.shape.size() == 2;
  if (field.shape.size() == 1 && std::ssize(role.columns) >= *elements_of(field)) return false;
  Role features = role;
  if (field.shape.size() == 1 && !table.times.empty()) std::erase(features.columns, table.times[0].columns[0]);
  const Rows rows = all_rows(table.cells.rows(), table.file.name);
  const int64_t width = width_of(learn_columns(loading, table, features, rows).schemas);
  // `float[12]` is a window only when there is nothing but the time and the target to fill it.
  return field.shape.size() == 2 ? width < *elements_of(field) : width == 0;
}

/// A number that counts the time is no feature: new rows lie beyond all that training saw of it.
void leave_out_time(const Table& table, Role& role) {
  const Columns& times = table.roles.times;
  if (role.origin == Origin::Rest && !times.empty() && !table.profiles[times[0]].declared)
    std::erase(role.columns, times[0]);
}

Window window_of(Loading& loading, Table& table) {
  std::vector<Role>& roles = table.roles.roles;
  auto series =
      std::find_if(roles.begin(), roles.end(), [&](const Role& role) { return is_series(loading, table, role); });
  if (series == roles.end()) {
    const TableOptions& options = loading.request.table;
    if (!options.id_columns.empty() || !options.time_columns.empty()) {
      fail(
          "--id-column and --time-column are for a series, but no input takes several rows of {}, as a `float[12, "
          "features]` would",
          table.file.name);
    }
    // Only a prediction must keep its row's place.
    if (loading.request.purpose != Purpose::Predict && !table.cells.blank_rows().empty())
      table.cells.choose(filled_rows(table));
    return {};
  }
  const frontend::Size& time = series->field->shape[0];
  if (!time.open.empty())
    fail(series->field->span, "a series does not settle the length of a window; give it with --set {}=N", time.open);
  Window window{series->field, time.value};
  for (const Role& role : roles) {
    if (!role.field->is_target) continue;
    window.future = std::max(window.future, window.rows_of(role));
    if (series->origin == Origin::Rest)
      series->columns.insert(series->columns.end(), role.columns.begin(), role.columns.end());
  }
  if (series->origin == Origin::Rest) std::sort(series->columns.begin(), series->columns.end());
  window.breaks = arrange_series(loading, table, window.span());
  leave_out_time(table, *series);
  return window;
}

/// The first row of each example.
Rows starts_of(Loading& loading, const Table& table, const Window& window) {
  const int64_t rows = table.cells.rows();
  if (!window.input) return all_rows(rows, table.file.name);
  Rows starts;
  int64_t longest = 0;
  std::vector<std::string> too_short;
  for (int64_t row = 0, length = 0; row < rows; ++row) {
    length = window.breaks[row] == Break::None ? length + 1 : 1;
    longest = std::max(longest, length);
    if (length >= window.span()) {
      starts.push_back(static_cast<int32_t>(row + 1 - window.span()));
    } else if (row + 1 == rows || window.breaks[row + 1] != Break::None) {
      too_short.push_back(std::to_string(table.cells.line(row)));
    }
  }
  if (starts.empty()) {
    fail("{} has {}{}, but one example of {} needs {}", table.file.name, counted(longest, "row"),
         longest < rows ? " at most in one series without a gap" : "", declared(*window.input), window.span());
  }
  if (!too_short.empty()) loading.note("Too few rows for a window, up to line: {}", listed(too_short));
  return starts;
}

/// Gives the number of examples that were removed.
size_t skip_missing_targets(const Loading& loading, const Table& table, const Window& window, Rows& examples) {
  size_t skipped = 0;
  for (const Role& role : table.roles.roles) {
    if (!role.field->is_target || loading.request.tested_for_nan.contains(role.field->name)) continue;
    const int64_t rows = window.rows_of(role);
    for (size_t column : role.columns) {
      skipped += std::erase_if(examples, [&](int32_t example) {
        for (int64_t row = 0; row < rows; ++row) {
          if (std::isnan(table.cells.at(example + window.past + row, column))) return true;
        }
        return false;
      });
      if (examples.empty())
        fail("the target {} is missing from every row of {}", table.shown_column(column), table.file.name);
    }
  }
  return skipped;
}

/// Holds out the end of each series. Gives the rows before those ends, which are all that may be learned from.
Rows split_series(const Loading& loading, const Window& window, Examples& examples) {
  const Rows all = std::exchange(examples.set.rows, {});
  const auto rows = static_cast<int32_t>(window.breaks.size());
  Rows training;
  for (int32_t begin = 0, end = 0; begin < rows; begin = end) {
    for (++end; end < rows && window.breaks[end] != Break::Series;) ++end;
    Rows own(std::ranges::lower_bound(all, begin), std::ranges::lower_bound(all, end));
    if (own.empty()) continue;
    const Rows held = own.size() > 1 ? loading.take_final_share(own) : Rows();
    // No row may be a target both in training and in validation.
    while (!held.empty() && !own.empty() && own.back() + window.future > held[0]) own.pop_back();
    examples.set.rows.insert(examples.set.rows.end(), own.begin(), own.end());
    examples.valid_rows.insert(examples.valid_rows.end(), held.begin(), held.end());
    for (int32_t row = begin; !own.empty() && row < own.back() + window.span(); ++row) training.push_back(row);
  }
  if (examples.set.rows.empty() || (loading.share > 0 && examples.valid_rows.empty()))
    fail("--valid cannot take a share of so few windows");
  return training;
}

/// Each window's series, and the time of its last row.
std::vector<Key> keys_of(const Table& table, const Window& window, const Rows& examples) {
  std::vector<Key> keys;
  const auto add = [&](size_t column, const std::string& prefix) {
    Key& key = keys.emplace_back(Key{prefix + table.file.columns[column]});
    for (const int32_t first : examples) key.values.push_back(table.text_at(first + window.past - 1, column));
  };
  for (const size_t column : table.roles.ids) add(column, "");
  for (const size_t column : table.roles.times) add(column, "after.");
  return keys;
}

/// The shape that a role's columns give to one example.
Shape shape_of(const Role& role, const FieldSchema& schema, const Window& window) {
  const int64_t width = width_of(schema.columns);
  const int64_t rows = window.rows_of(role);
  return rows > 1 || role.field == window.input ? Shape{rows, width} : Shape{width};
}

void check_fit(Loading& loading, const Table& table, const Role& role, const Window& window, const Learned& learned) {
  const Declaration& field = *role.field;
  const FieldSchema& schema = loading.schema_of(field);
  const bool is_sentence = !schema.columns.empty() && schema.columns[0].kind == Kind::Sentence;
  const std::string wanted = declared(field);
  if (field.classes && !classes_of(field)) {
    if (schema.class_names().empty())
      fail(field.span, "{} does not settle the classes of {}; give them with --set", table.file.name, wanted);
    loading.settle(*field.classes, schema.class_names().size() + schema.has_unknown);
  }
  if (is_sentence) {
    if (takes_text(field) && elements_of(field) && std::ssize(schema.class_names()) <= *classes_of(field)) return;
    fail(field.span, "{} cannot take text with a vocabulary of {}", wanted, schema.class_names().size());
  }
  const Shape shape = shape_of(role, schema, window);
  const bool keeps_rows = role.field != window.input || field.shape.size() == 2 || shape[1] == 1;
  if (keeps_rows && loading.fit(field, shape)) return;
  std::string message = fmt::format("{} gives {} in each row, which does not fit {}. The columns for it are: {}",
                                    table.file.name, counted(shape.back(), field.is_target ? "value" : "feature"),
                                    wanted, listed(shown_columns(table.file, role.columns)));
  if (!field.is_target) {
    for (const std::string& line : left_out_columns(table, learned)) message += ". " + line;
  }
  throw Error(message, field.span);
}

/// Adds the role's columns to the schema, and keeps only those of use.
Learned learn_role(Loading& loading, const Table& table, Role& role, const Window& window, const Rows& training) {
  Learned learned = learn_columns(loading, table, role, training);
  role.columns = learned.columns;
  const Declaration& field = *role.field;
  FieldSchema& schema = loading.schema_of(field);
  schema.columns = std::move(learned.schemas);
  schema.windowed = role.field == window.input;
  schema.keeps_missing = loading.request.tested_for_nan.contains(field.name);
  const bool rounds = loading.request.precision != Precision::F64 && field.dtype == DType::Float;
  for (size_t i = 0; i < role.columns.size(); ++i) {
    const size_t column = role.columns[i];
    const Kind kind = schema.columns[i].kind;
    if (loading.learns()) {
      if (rounds && kind == Kind::Number && table.plans[column].exact)
        check_precision(table, column, training, schema.columns[i].fill);
    } else if (kind == Kind::Category || (kind == Kind::Sentence && !schema.vocabulary)) {
      Loading::fail_untrained(fmt::format("{} of {} is text", table.shown_column(column), table.file.name),
                              kind == Kind::Category ? "list of its categories" : "vocabulary");
    }
  }
  if (schema.columns.size() != 1 || !loading.learns()) return learned;
  if (schema.columns[0].kind == Kind::Label && schema.labels.empty()) learn_labels(loading, table, role);
  if (schema.columns[0].kind == Kind::Sentence && !schema.vocabulary) {
    schema.vocabulary = learn_vocabulary(loading, table, field, role.columns[0], training);
  }
  return learned;
}

/// Gives the lines that say which columns were left out.
std::vector<std::string> complete_schema(Loading& loading, Table& table, const Window& window, const Rows& training) {
  std::vector<std::string> left_out;
  for (Role& role : table.roles.roles) {
    Learned learned;
    if (role.origin != Origin::Saved) {
      learned = learn_role(loading, table, role, window, training);
      if (left_out.empty() || role.origin == Origin::Rest) left_out = left_out_columns(table, learned);
    }
    check_fit(loading, table, role, window, learned);
  }
  if (loading.schema.columns.empty()) {
    loading.schema.columns = table.file.columns;
    loading.schema.header = table.file.has_header;
    loading.schema.missing = loading.request.table.missing;
    loading.schema.not_missing = loading.request.table.not_missing;
  }
  if (loading.learns() && !loading.keeps_old_rules()) loading.schema.from_0_2 = false;
  return left_out;
}

}  // namespace

Examples table_examples(Loading& loading, const Bytes& text, const std::string& name, std::optional<Dialect> dialect) {
  Table table = read_table(loading, text, name, dialect);
  const Window window = window_of(loading, table);
  Examples examples{{.rows = starts_of(loading, table, window)}};
  const size_t skipped = skip_missing_targets(loading, table, window, examples.set.rows);
  const size_t count = examples.set.rows.size();
  std::vector<bool> used(table.cells.rows(), window.input != nullptr);
  for (int32_t row : examples.set.rows) used[row] = true;

  if (loading.request.purpose == Purpose::Predict && window.input && !table.roles.ids.empty())
    examples.keys = keys_of(table, window, examples.set.rows);
  if (!window.input) examples.valid_rows = loading.take_random_share(examples.set.rows);
  const Rows training = window.input ? split_series(loading, window, examples) : examples.set.rows;
  const std::vector<std::string> left_out = complete_schema(loading, table, window, training);
  report_table(loading, table, count, window.past);
  if (skipped > 0) loading.note("Skipped {} with no target", counted(skipped, window.input ? "window" : "row"));
  loading.report.insert(loading.report.end(), left_out.begin(), left_out.end());

  const std::vector<Matrix> matrices = encode_table(loading, table, used, window.breaks);
  for (size_t i = 0; i < matrices.size(); ++i) {
    const Declaration& field = *table.roles.roles[i].field;
    const Matrix& matrix = matrices[i];
    const Bytes bytes = matrix.bytes.slice(window.offset(field) * matrix.width * byte_size(matrix.storage));
    examples.set.fields[field.name] = field_data(bytes, matrix.storage, matrix.width);
    examples.set.fields[field.name].categories = matrix.categories;
  }
  return examples;
}

}  // namespace nnc::data
