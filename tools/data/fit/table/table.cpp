#include "tools/data/fit/table/table.h"

#include <algorithm>
#include <cmath>

#include "tools/data/text/unicode.h"
#include "tools/data/text/wording.h"

namespace nnc::data {
namespace {

using Kind = ColumnSchema::Kind;
using Mode = ColumnPlan::Mode;

LayoutHints hints_for(const Loading& loading, std::optional<Dialect> dialect) {
  const TableOptions& options = loading.request.table;
  std::vector<std::string> missing = loading.schema.missing;
  std::erase_if(missing, [&](const std::string& text) { return std::ranges::count(options.not_missing, text) > 0; });
  missing.insert(missing.end(), options.missing.begin(), options.missing.end());
  std::vector<std::string> ordinary = loading.schema.not_missing;
  ordinary.insert(ordinary.end(), options.not_missing.begin(), options.not_missing.end());
  LayoutHints hints{dialect, options.header, {}, {}, MissingCells(missing, ordinary)};
  std::vector<std::string> names = {options.target_column};
  for (const auto* flag :
       {&options.drop, &options.categories, &options.numbers, &options.id_columns, &options.time_columns})
    names.insert(names.end(), flag->begin(), flag->end());
  // Single letters, as in `x` and `y`, are also the values of many categories.
  for (const Declaration& field : loading.request.fields) {
    if (field.name.size() > 1) names.push_back(field.name);
  }
  if (!loading.schema.columns.empty()) hints.usual_header = loading.schema.header;
  if (loading.schema.header) names.insert(names.end(), loading.schema.columns.begin(), loading.schema.columns.end());
  for (const std::string& name : names) {
    if (name.find_first_not_of("0123456789") != std::string::npos) hints.names.insert(folded(name));
  }
  return hints;
}

/// Whether 32-bit floats might hide how the numbers differ.
bool has_large_offset(const Profile& profile) {
  return profile.high - profile.low < 1e-3 * std::abs(profile.high) && profile.high != profile.low;
}

ColumnPlan plan_column(const Loading& loading, const Role& role, const Profile& profile, const ColumnSchema* saved,
                       char separator) {
  const Kind kind = saved ? saved->kind : kind_of(role, profile);
  // To weights that describe no table, a column that happens to be empty is one of missing numbers.
  const bool takes_empty = !loading.learns() && loading.request.tested_for_nan.contains(role.field->name);
  if (role.origin == Role::Origin::Rest && profile.kind == Profile::Kind::Empty && !takes_empty) return {Mode::Empty};
  // Another separator means another writer, of whose decimal mark training says nothing.
  const bool is_like_training = saved && (saved->separator == 0 || saved->separator == separator);
  const char mark = profile.mark.value_or(is_like_training && saved->decimal_comma ? ',' : '.');
  if (kind != Kind::Number)
    return {Mode::Text, mark, kind == Kind::Sentence, saved || kind != Kind::Category || profile.declared};
  const bool knows_mark = is_like_training && !saved->unmarked;
  if (!knows_mark && !profile.doubt.empty()) throw Error(profile.doubt);
  return {.mode = Mode::Number,
          .mark = mark,
          .exact = loading.request.precision == Precision::F64 || role.field->dtype != DType::Float ||
                   (!saved && has_large_offset(profile)),
          .unmarked = !knows_mark && !profile.mark && profile.unmarked,
          .takes_truths = saved && saved->unmarked && saved->fill >= 0 && saved->fill <= 1,  // as if of 0 and 1
          .unit = saved ? saved->unit : profile.unit};
}

/// Only the cells can tell for sure.
bool may_be_series(const Loading& loading, const Role& role) {
  const Declaration& field = *role.field;
  if (role.origin == Role::Origin::Saved) return loading.schema.fields.at(field.name).windowed;
  return role.origin == Role::Origin::Rest &&
         (field.shape.size() == 2 || std::ssize(role.columns) < elements_of(field).value_or(0));
}

/// Reads the columns that order a series, or that may show it to be several, even if no field takes them.
void plan_keys(const Loading& loading, Table& table) {
  const auto read_whole = [&](size_t column, bool is_time) {
    ColumnPlan& plan = table.plans[column];
    const Profile& profile = table.profiles[column];
    if (!plan.has_cells()) {
      const bool is_number = is_time && profile.kind == Profile::Kind::Number;
      plan = {.mode = is_number ? Mode::Number : Mode::Text, .mark = profile.mark.value_or('.'), .unit = profile.unit};
    }
    plan.exact = plan.keeps_all_text = true;
  };
  for (size_t column : table.roles.ids) read_whole(column, false);
  table.times = time_columns(loading, table.file, table.profiles, table.roles);
  for (const TimeColumns& time : table.times) {
    for (size_t column : time.columns) read_whole(column, true);
  }
  for (size_t column : table.roles.unused) {
    if (!table.plans[column].has_cells() && !was_in_training(loading, table.file, column))
      table.plans[column] = {Mode::Text};
  }
}

std::vector<ColumnPlan> plan_columns(const Loading& loading, const TableFile& file, const Roles& roles,
                                     const std::vector<Profile>& profiles) {
  std::vector<ColumnPlan> plans(profiles.size());
  for (const Role& role : roles.roles) {
    for (size_t i = 0; i < role.columns.size(); ++i) {
      const size_t column = role.columns[i];
      const ColumnSchema* saved =
          role.origin == Role::Origin::Saved ? &loading.schema.fields.at(role.field->name).columns[i] : nullptr;
      ColumnPlan plan = plan_column(loading, role, profiles[column], saved, file.dialect.separator);
      // Large row numbers would collide as floats.
      if (role.origin == Role::Origin::Rest && plan.mode == Mode::Number && may_number_rows(file, column))
        plan.exact = true;
      // A series' target is also a feature. The two always agree, unless the weights file is damaged.
      if (plans[column].mode != Mode::Skip && plans[column].mode != plan.mode) {
        fail("{} cannot be read both as numbers and as text", shown(file.columns[column]));
      }
      plan.exact = plan.exact || plans[column].exact;
      plans[column] = plan;
    }
  }
  return plans;
}

}  // namespace

std::string Table::text_at(int64_t row, size_t column) const {
  const double cell = cells.at(row, column);
  if (std::isnan(cell)) return "";
  if (plans[column].mode == Mode::Number) return fmt::format("{}", cell);
  return cells.dictionary(column).values[static_cast<size_t>(cell)];
}

Kind kind_of(const Role& role, const Profile& profile) {
  const Declaration& field = *role.field;
  const bool is_text = profile.kind == Profile::Kind::Text || profile.kind == Profile::Kind::Date;
  if (takes_text(field) && role.origin == Role::Origin::Chosen) return Kind::Sentence;
  if ((field.classes || field.dtype == DType::Bool) && elements_of(field) == 1) return Kind::Label;
  if (!is_text) return Kind::Number;
  return field.dtype == DType::Bool ? Kind::Truth : Kind::Category;
}

Table read_table(const Loading& loading, const Bytes& text, const std::string& name, std::optional<Dialect> dialect) {
  Table table{open_table(text, name, hints_for(loading, dialect))};
  // The first rows nearly always tell what the columns hold, and then one pass is enough.
  for (Depth depth = Depth::FirstRows;; depth = Depth::AllRows) {
    Survey survey = survey_table(table.file, depth, loading.request.table.decimal_mark);
    const auto is_in_doubt = [](const Profile& profile) { return !profile.doubt.empty(); };
    if (!survey.complete && std::ranges::any_of(survey.columns, is_in_doubt)) continue;
    table.profiles = std::move(survey.columns);
    table.roles = assign_roles(loading, table.file, table.profiles);
    table.plans = plan_columns(loading, table.file, table.roles, table.profiles);
    if (std::ranges::any_of(table.roles.roles, [&](const Role& role) { return may_be_series(loading, role); }))
      plan_keys(loading, table);
    if (std::optional<Cells> cells = Cells::read(table.file, table.plans, survey.complete)) {
      if (cells->rows() == 0) fail("{} has no rows of data", name);
      table.cells = std::move(*cells);
      return table;
    }
  }
}

}  // namespace nnc::data
