#include "tools/data/fit/table/examples.h"

#include <algorithm>
#include <cmath>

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
  int64_t future = 0;  // the rows after those that the targets come from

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
  const int64_t width = width_of(learn_columns(table, role, all_rows(table.cells.rows(), table.file.name)).schemas);
  // `float[12]` is a window only when there is nothing but the target to fill it.
  return field.shape.size() == 2 ? width < *elements_of(field) : width == 0;
}

void check_order(const Table& table) {
  const std::vector<size_t>& dropped = table.roles.dropped;
  for (size_t column = 0; column < table.profiles.size(); ++column) {
    if (!table.profiles[column].newest_first || std::count(dropped.begin(), dropped.end(), column) > 0) continue;
    fail(
        "the dates in {} of {} run from newest to oldest, so the model would forecast the past. Sort the rows, or "
        "--drop that column if this is meant",
        table.shown_column(column), table.file.name);
  }
}

Window window_of(Loading& loading, Table& table) {
  std::vector<Role>& roles = table.roles.roles;
  auto series =
      std::find_if(roles.begin(), roles.end(), [&](const Role& role) { return is_series(loading, table, role); });
  if (series == roles.end()) return {};
  const frontend::Size& time = series->field->shape[0];
  if (!time.open.empty())
    fail(series->field->span, "a series does not settle the length of a window; give it with --set {}=N", time.open);
  check_order(table);
  Window window{series->field, time.value};
  for (const Role& role : roles) {
    if (!role.field->is_target) continue;
    window.future = std::max(window.future, window.rows_of(role));
    if (series->origin == Origin::Rest)
      series->columns.insert(series->columns.end(), role.columns.begin(), role.columns.end());
  }
  if (series->origin == Origin::Rest) std::sort(series->columns.begin(), series->columns.end());
  if (table.cells.rows() < window.span()) {
    fail("{} has {}, but one example of {} needs {}", table.file.name, counted(table.cells.rows(), "row"),
         declared(*window.input), window.span());
  }
  return window;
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

void split(const Loading& loading, const Window& window, Examples& examples) {
  Rows& rows = examples.set.rows;
  examples.valid_rows = window.input ? loading.take_final_share(rows) : loading.take_random_share(rows);
  // No row may be a target both in training and in validation.
  while (window.input && loading.share > 0 && rows.size() > 1 && rows.back() + window.future > examples.valid_rows[0])
    rows.pop_back();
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
    loading.settle(*field.classes, schema.class_names().size());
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
  Learned learned = learn_columns(table, role, training);
  role.columns = learned.columns;
  const Declaration& field = *role.field;
  FieldSchema& schema = loading.schema_of(field);
  schema.columns = std::move(learned.schemas);
  schema.windowed = role.field == window.input;
  schema.keeps_missing = loading.request.tested_for_nan.contains(field.name);
  if (schema.columns.size() != 1) return learned;
  if (schema.columns[0].kind == Kind::Label && schema.labels.empty())
    schema.labels = learn_labels(loading, table, field, role.columns[0]);
  if (schema.columns[0].kind == Kind::Sentence && !schema.vocabulary) {
    schema.vocabulary = learn_vocabulary(loading, table, field, role.columns[0], training);
  }
  return learned;
}

/// Gives the lines that say which columns were left out.
std::vector<std::string> complete_schema(Loading& loading, Table& table, const Window& window, const Rows& examples) {
  const Rows series_rows = window.input ? all_rows(examples.back() + window.span(), table.file.name) : Rows();
  std::vector<std::string> left_out;
  for (Role& role : table.roles.roles) {
    Learned learned;
    if (role.origin != Origin::Saved) {
      learned = learn_role(loading, table, role, window, window.input ? series_rows : examples);
      if (left_out.empty() || role.origin == Origin::Rest) left_out = left_out_columns(table, learned);
    }
    check_fit(loading, table, role, window, learned);
  }
  if (loading.schema.columns.empty()) {
    loading.schema.columns = table.file.columns;
    loading.schema.header = table.file.has_header;
    loading.schema.missing = loading.request.table.missing;
  }
  return left_out;
}

}  // namespace

Examples table_examples(Loading& loading, const Bytes& text, const std::string& name, std::optional<Dialect> dialect) {
  Table table = read_table(loading, text, name, dialect);
  const bool is_new = loading.schema.columns.empty();
  const Window window = window_of(loading, table);
  Examples examples{{.rows = all_rows(table.cells.rows() - window.span() + 1, name)}};
  const size_t skipped = skip_missing_targets(loading, table, window, examples.set.rows);
  const size_t count = examples.set.rows.size();
  std::vector<bool> used(table.cells.rows(), window.input != nullptr);
  for (int32_t row : examples.set.rows) used[row] = true;

  split(loading, window, examples);
  const std::vector<std::string> left_out = complete_schema(loading, table, window, examples.set.rows);
  report_table(loading, table, count, window.past);
  if (skipped > 0) loading.note("Skipped {} with no target", counted(skipped, window.input ? "window" : "row"));
  loading.report.insert(loading.report.end(), left_out.begin(), left_out.end());
  if (is_new && loading.request.purpose != Purpose::Train) {
    loading.note("The weights describe no table, so categories, labels and means come from this one");
  }

  const std::vector<Matrix> matrices = encode_table(loading, table, used);
  for (size_t i = 0; i < matrices.size(); ++i) {
    const Declaration& field = *table.roles.roles[i].field;
    const Matrix& matrix = matrices[i];
    const Bytes bytes = matrix.bytes.slice(window.offset(field) * matrix.width * byte_size(matrix.storage));
    examples.set.fields[field.name] = field_data(bytes, matrix.storage, matrix.width);
  }
  return examples;
}

}  // namespace nnc::data
