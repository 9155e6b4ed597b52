#include "tools/data/fit/table/table.h"

#include "tools/data/text/unicode.h"
#include "tools/data/text/wording.h"

namespace nnc::data {
namespace {

using Kind = ColumnSchema::Kind;
using Mode = ColumnPlan::Mode;

LayoutHints hints_for(const Loading& loading, std::optional<Dialect> dialect) {
  const TableOptions& options = loading.request.table;
  std::vector<std::string> missing = loading.schema.missing;
  missing.insert(missing.end(), options.missing.begin(), options.missing.end());
  LayoutHints hints{dialect, options.header, {}, {}, MissingCells(missing)};
  std::vector<std::string> names = options.drop;
  names.push_back(options.target_column);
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

ColumnPlan plan_column(const Loading& loading, const Role& role, const Profile& profile, const ColumnSchema* saved) {
  const Kind kind = saved ? saved->kind : kind_of(role, profile);
  if (role.origin == Role::Origin::Rest && profile.kind == Profile::Kind::Empty) return {Mode::Empty};
  const char mark = profile.mark.value_or(saved && saved->decimal_comma ? ',' : '.');
  if (kind != Kind::Number) return {Mode::Text, mark, kind == Kind::Sentence, saved || kind != Kind::Category};
  if (!saved && !profile.doubt.empty()) throw Error(profile.doubt);
  return {Mode::Number, mark, loading.request.precision == Precision::F64 || role.field->dtype != DType::Float};
}

std::vector<ColumnPlan> plan_columns(const Loading& loading, const TableFile& file, const Roles& roles,
                                     const std::vector<Profile>& profiles) {
  std::vector<ColumnPlan> plans(profiles.size());
  for (const Role& role : roles.roles) {
    for (size_t i = 0; i < role.columns.size(); ++i) {
      const size_t column = role.columns[i];
      const ColumnSchema* saved =
          role.origin == Role::Origin::Saved ? &loading.schema.fields.at(role.field->name).columns[i] : nullptr;
      ColumnPlan plan = plan_column(loading, role, profiles[column], saved);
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

Kind kind_of(const Role& role, const Profile& profile) {
  const Declaration& field = *role.field;
  const bool is_text = profile.kind == Profile::Kind::Text;
  if (takes_text(field) && role.origin == Role::Origin::Chosen) return Kind::Sentence;
  if ((field.classes || field.dtype == DType::Bool) && elements_of(field) == 1) return Kind::Label;
  if (!is_text) return Kind::Number;
  return field.dtype == DType::Bool ? Kind::Truth : Kind::Category;
}

Table read_table(const Loading& loading, const Bytes& text, const std::string& name, std::optional<Dialect> dialect) {
  TableFile file = open_table(text, name, hints_for(loading, dialect));
  // The first rows nearly always tell what the columns hold, and then one pass is enough.
  for (Depth depth = Depth::FirstRows;; depth = Depth::AllRows) {
    Survey survey = survey_table(file, depth);
    Roles roles = assign_roles(loading, file, survey.columns);
    std::vector<ColumnPlan> plans = plan_columns(loading, file, roles, survey.columns);
    if (std::optional<Cells> cells = Cells::read(file, plans, survey.complete)) {
      return {std::move(file), std::move(survey.columns), std::move(roles), std::move(plans), std::move(*cells)};
    }
  }
}

}  // namespace nnc::data
