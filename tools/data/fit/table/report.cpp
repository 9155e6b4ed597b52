#include "tools/data/fit/table/report.h"

#include "tools/data/text/text_map.h"
#include "tools/data/text/unicode.h"
#include "tools/data/text/wording.h"

namespace nnc::data {
namespace {

void report_summary(Loading& loading, const Table& table, size_t examples, int64_t window) {
  std::vector<std::string> facts = {counted(table.cells.rows(), "row")};
  if (window > 0) facts.push_back(fmt::format("{} of {}", counted(examples, "window"), window));
  int64_t features = 0;
  for (const Role& role : table.roles.roles) {
    const FieldSchema& schema = loading.schema_of(*role.field);
    if (!schema.is_target && !schema.vocabulary) features += width_of(schema.columns);
  }
  if (features > 0) facts.push_back(counted(features, "feature"));
  for (const Role& role : table.roles.roles) {
    if (role.field->is_target && role.field->classes) facts.push_back(counted(*classes_of(*role.field), "class"));
  }
  if (!table.file.has_header) facts.emplace_back("no header");
  loading.note("{}: {}", table.file.name, listed(facts));
}

void report_lines(Loading& loading, const std::vector<int64_t>& lines, std::string_view reason) {
  std::vector<std::string> numbers;
  for (int64_t line : lines) numbers.push_back(std::to_string(line));
  if (!lines.empty()) loading.note("Skipped, {}: line{} {}", reason, lines.size() == 1 ? "" : "s", listed(numbers));
}

void report_lookalikes(Loading& loading, const std::string& column, const std::vector<std::string>& values) {
  TextMap<std::string_view> seen;
  for (const std::string& value : values) {
    const auto [entry, is_new] = seen.emplace(folded(value), value);
    if (is_new) continue;
    return loading.note("{} has both {} and {}, which differ only in case or spelling but are kept apart", column,
                        shown(entry->second), shown(value));
  }
}

void report_role(Loading& loading, const Table& table, const Role& role) {
  const FieldSchema& schema = loading.schema_of(*role.field);
  const std::vector<std::string> names = shown_columns(table.file, role.columns);
  std::vector<std::string> items = names;
  for (size_t i = 0; i < items.size(); ++i) {
    const size_t categories = schema.columns[i].categories.size();
    if (categories > 0) items[i] += fmt::format(" (one-hot, {})", categories);
  }
  std::string detail;
  if (!schema.labels.empty()) detail = ", labelled " + listed(shown(schema.labels));
  if (const auto& vocabulary = schema.vocabulary) {
    detail = fmt::format(", up to {} of a vocabulary of {}",
                         counted(*elements_of(*role.field), vocabulary->words ? "word" : "character"),
                         vocabulary->tokens.size());
  }
  loading.note("{} `{}`: {}{}", schema.is_target ? "Target" : "Input", role.field->name, listed(items), detail);
  for (size_t i = 0; i < names.size(); ++i) {
    const ColumnSchema& column = schema.columns[i];
    report_lookalikes(loading, names[i], column.kind == ColumnSchema::Kind::Label ? schema.labels : column.categories);
  }
}

}  // namespace

void report_table(Loading& loading, const Table& table, size_t examples, int64_t window) {
  report_summary(loading, table, examples, window);
  report_lines(loading, table.file.skipped_lines, "as titles or units");
  report_lines(loading, table.cells.skipped_lines(), "as notes, totals or repeated headers");
  for (const Role& role : table.roles.roles) {
    if (role.origin != Role::Origin::Saved) report_role(loading, table, role);
  }
}

std::vector<std::string> left_out_columns(const Table& table, const Learned& learned) {
  std::vector<std::string> lines;
  auto add = [&](const std::vector<size_t>& columns, std::string_view reason) {
    if (!columns.empty())
      lines.push_back(fmt::format("Left out, {}: {}", reason, listed(shown_columns(table.file, columns))));
  };
  add(table.roles.dropped, "by --drop");
  add(table.roles.unused, "as no input is left to fill");
  for (const auto& [reason, columns] : learned.left_out) add(columns, "as " + reason);
  return lines;
}

}  // namespace nnc::data
