#include "tools/data/fit/table/roles.h"

#include <algorithm>
#include <charconv>
#include <numeric>

#include "tools/data/text/text_map.h"
#include "tools/data/text/unicode.h"
#include "tools/data/text/wording.h"

namespace nnc::data {
namespace {

using Origin = Role::Origin;

/// Finds a column by its exact name, or else by the one name that differs only in case or spacing.
class NameIndex {
 public:
  explicit NameIndex(const std::vector<std::string>& names) {
    for (size_t i = 0; i < names.size(); ++i) {
      exact_[names[i]] = i;
      auto [entry, is_new] = loose_.emplace(folded(names[i]), i);
      if (!is_new) entry->second = std::nullopt;
    }
  }

  [[nodiscard]] std::optional<size_t> find(std::string_view name) const {
    if (auto found = exact_.find(name); found != exact_.end()) return found->second;
    auto found = loose_.find(folded(name));
    return found == loose_.end() ? std::nullopt : found->second;
  }

 private:
  TextMap<size_t> exact_;
  TextMap<std::optional<size_t>> loose_;
};

class Assigner {
 public:
  Assigner(const Loading& loading, const TableFile& file, std::vector<Profile>& profiles)
      : loading_(loading),
        options_(loading.request.table),
        file_(file),
        profiles_(profiles),
        names_(file.columns),
        taken_(file.columns.size()) {}

  Roles run() {
    result_.dropped = flagged("--drop", options_.drop);
    for (size_t column : result_.dropped) taken_[column] = true;
    declare("--category", options_.categories, Profile::Kind::Text);
    declare("--number", options_.numbers, Profile::Kind::Number);
    result_.ids = keys("--id-column", options_.id_columns, loading_.schema.id_columns);
    result_.times = keys("--time-column", options_.time_columns, loading_.schema.time_columns);
    for (const Declaration& field : loading_.request.fields) {
      if (const FieldSchema* saved = saved_columns(field)) {
        if (loading_.wants(field)) assign_saved(field, *saved);
      } else {
        (field.is_target ? targets_ : inputs_).push_back(&field);
      }
    }
    // Without inputs to fill, there is no need to keep a target that will not be read out of them.
    if (inputs_.empty()) std::erase_if(targets_, [&](const Declaration* field) { return !loading_.wants(*field); });
    assign_named();
    // A key is a feature only if an input or a flag asks for it.
    for (const Columns* columns : {&result_.ids, &result_.times}) {
      for (size_t column : *columns) taken_[column] = taken_[column] || !profiles_[column].declared;
    }
    assign_sentences();
    assign_other_targets();
    assign_rest();

    std::erase_if(result_.roles, [&](const Role& role) { return !loading_.wants(*role.field); });

    if (result_.roles.empty()) fail("{} has no column for any input or target of the model", file_.name);
    result_.unused = free_columns();
    for (size_t column : result_.unused) {
      if (profiles_[column].declared && !loading_.schema.columns.empty())
        fail("the weights were trained without {}, so it cannot be a feature", shown(file_.columns[column]));
    }
    return std::move(result_);
  }

 private:
  [[nodiscard]] const FieldSchema* saved_columns(const Declaration& field) const {
    auto found = loading_.schema.fields.find(field.name);
    return found == loading_.schema.fields.end() || found->second.columns.empty() ? nullptr : &found->second;
  }

  [[nodiscard]] std::string all_columns() const {
    return file_.has_header ? "The columns are " + listed(shown(file_.columns))
                            : fmt::format("It has no header, and {}", counted(file_.columns.size(), "column"));
  }

  [[nodiscard]] Columns free_columns() const {
    Columns columns;
    for (size_t i = 0; i < taken_.size(); ++i) {
      if (!taken_[i]) columns.push_back(i);
    }
    return columns;
  }

  [[nodiscard]] Columns filled_columns() const {
    Columns columns = free_columns();
    std::erase_if(columns, [&](size_t i) { return profiles_[i].kind == Profile::Kind::Empty; });
    return columns;
  }

  [[nodiscard]] Columns usable_columns() const {
    Columns columns = filled_columns();
    std::erase_if(columns, [&](size_t i) {
      const Profile& profile = profiles_[i];
      return profile.kind == Profile::Kind::Number ? !profile.declared && file_.has_header && may_number_rows(file_, i)
                                                   : !profile.is_category();
    });
    return columns;
  }

  void assign(const Declaration& field, Columns columns, Origin origin) {
    for (size_t column : columns) taken_[column] = true;
    std::erase(field.is_target ? targets_ : inputs_, &field);
    result_.roles.insert(field.is_target ? result_.roles.begin() : result_.roles.end(),
                         {&field, std::move(columns), origin});
  }

  /// A column as a flag gives it: a name, or a number from 1.
  [[nodiscard]] std::optional<size_t> find_flagged(std::string_view text) const {
    if (auto named = names_.find(text)) return named;
    size_t number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (end != text.data() + text.size() || number < 1 || number > file_.columns.size()) return std::nullopt;
    return number - 1;
  }

  /// A flag that training had may be repeated for a file without that column.
  [[nodiscard]] Columns flagged(std::string_view flag, const std::vector<std::string>& names) const {
    Columns columns;
    for (const std::string& name : names) {
      const std::optional<size_t> column = find_flagged(name);
      if (!column && !NameIndex(loading_.schema.columns).find(name))
        fail("{}: {} has no column {}. {}", flag, file_.name, shown(name), all_columns());
      if (column && std::ranges::count(columns, *column) == 0) columns.push_back(*column);
    }
    return columns;
  }

  void declare(std::string_view flag, const std::vector<std::string>& names, Profile::Kind kind) {
    for (size_t column : flagged(flag, names)) {
      Profile& profile = profiles_[column];
      if (profile.declared || taken_[column])
        fail("{}: --drop or --category names {} too", flag, shown(file_.columns[column]));
      if (profile.kind == Profile::Kind::Empty) continue;
      profile.kind = kind;
      profile.declared = true;
    }
  }

  /// New rows need not have training's keys: they may be one series, in order.
  [[nodiscard]] Columns keys(std::string_view flag, const std::vector<std::string>& names,
                             const std::vector<std::string>& saved) const {
    if (!names.empty() || saved.empty()) return flagged(flag, names);
    const NameIndex index = trained_names();
    Columns columns;
    for (const std::string& name : saved) {
      if (const auto column = index.find(name); column && !taken_[*column]) columns.push_back(*column);
    }
    return columns;
  }

  [[nodiscard]] Columns flagged_targets() const {
    std::string_view rest = options_.target_column;
    Columns columns;
    while (!rest.empty()) {
      const std::string_view name = find_flagged(rest) ? rest : rest.substr(0, rest.find(','));
      const std::optional<size_t> column = find_flagged(name);
      if (!column) fail("--target-column: {} has no column {}. {}", file_.name, shown(name), all_columns());
      if (taken_[*column])
        fail("{} cannot be the target: it is dropped, or is an input", shown(file_.columns[*column]));
      columns.push_back(*column);
      rest.remove_prefix(std::min(name.size() + 1, rest.size()));
    }
    return columns;
  }

  /// Without names on both sides, the columns are training's: all of them, all but the targets, or just those used.
  [[nodiscard]] std::vector<std::string> names_by_position() const {
    std::set<std::string> inputs;
    std::set<std::string> targets;
    for (const auto& [name, field] : loading_.schema.fields) {
      for (const ColumnSchema& column : field.columns) (field.is_target ? targets : inputs).insert(column.name);
    }
    std::vector<std::string> names = loading_.schema.columns;
    const size_t width = file_.columns.size();
    if (names.size() != width)
      std::erase_if(names, [&](auto& name) { return targets.contains(name) && !inputs.contains(name); });
    if (names.size() != width) std::erase_if(names, [&](auto& name) { return !inputs.contains(name); });
    if (names.size() == width) return names;
    fail("{} has {}, but the model was trained on {}; with no header, columns are matched by position", file_.name,
         counted(width, "column"), loading_.schema.columns.size());
  }

  [[nodiscard]] NameIndex trained_names() const {
    return NameIndex(file_.has_header && loading_.schema.header ? file_.columns : names_by_position());
  }

  void assign_saved(const Declaration& field, const FieldSchema& saved) {
    const NameIndex index = trained_names();
    Columns columns;
    std::vector<std::string> missing;
    for (const ColumnSchema& column : saved.columns) {
      const std::optional<size_t> found = index.find(column.name);
      if (found && std::count(result_.dropped.begin(), result_.dropped.end(), *found) > 0) {
        fail("--drop: the weights were trained with {}, so it cannot be left out", shown(column.name));
      }
      const auto other = column.kind == ColumnSchema::Kind::Number ? Profile::Kind::Text : Profile::Kind::Number;
      if (found && profiles_[*found].declared && profiles_[*found].kind == other &&
          column.kind != ColumnSchema::Kind::Label) {
        fail("the weights were trained with {} as {}", shown(column.name),
             other == Profile::Kind::Text ? "a number" : "text");
      }
      if (found) columns.push_back(*found);
      if (!found) missing.push_back(shown(column.name));
    }
    if (!missing.empty() && field.is_target && !options_.target_column.empty()) {
      columns = flagged_targets();
      if (columns.size() == saved.columns.size()) missing.clear();
    }
    if (missing.empty()) return assign(field, std::move(columns), Origin::Saved);
    if (!loading_.needs(field)) return;
    fail("{} {} missing from {}, and the {} `{}` needs {}. {}", listed(missing), missing.size() == 1 ? "is" : "are",
         file_.name, field.is_target ? "target" : "input", field.name, missing.size() == 1 ? "it" : "them",
         all_columns());
  }

  void assign_named() {
    auto named = [&](const Declaration* field) {
      const std::optional<size_t> column = file_.has_header ? names_.find(field->name) : std::nullopt;
      return column && !taken_[*column] ? column : std::nullopt;
    };
    if (!options_.target_column.empty() && (!targets_.empty() || (!inputs_.empty() && result_.roles.empty()))) {
      const Columns columns = flagged_targets();
      auto unnamed = std::find_if(targets_.begin(), targets_.end(), [&](auto* field) { return !named(field); });
      // A model with no target, such as an autoencoder, still must not learn from that column.
      for (size_t column : columns) taken_[column] = true;
      if (!targets_.empty()) assign(unnamed == targets_.end() ? *targets_[0] : **unnamed, columns, Origin::Chosen);
    }
    for (const Declaration* field : std::vector(targets_)) {
      if (const auto column = named(field)) assign(*field, {*column}, Origin::Chosen);
    }
    // A column `x` among others is just one of the features of a lone `x: float[features]`.
    const bool lone = inputs_.size() == 1;
    for (const Declaration* field : std::vector(inputs_)) {
      const auto column = named(field);
      if (column && (!lone || elements_of(*field) == 1 || takes_text(*field)))
        assign(*field, {*column}, Origin::Chosen);
    }
  }

  /// Text with no column of its name takes the column with the longest text.
  void assign_sentences() {
    for (const Declaration* field : std::vector(inputs_)) {
      Columns columns = free_columns();
      std::erase_if(columns,
                    [&](size_t i) { return profiles_[i].kind != Profile::Kind::Text || profiles_[i].declared; });
      if (!takes_text(*field) || columns.empty() ||
          std::ssize(filled_columns()) > elements_of(*field).value_or(column_limit))
        continue;
      auto is_shorter = [&](size_t a, size_t b) { return profiles_[a].mean_length < profiles_[b].mean_length; };
      assign(*field, {*std::max_element(columns.begin(), columns.end(), is_shorter)}, Origin::Chosen);
    }
  }

  /// Whether the inputs need every column, so that a table with no header has no target.
  [[nodiscard]] bool inputs_take_all(const Columns& columns) const {
    int64_t size = 0;
    for (const Declaration* field : inputs_) size += elements_of(*field).value_or(0);
    return size == std::ssize(columns);
  }

  void assign_other_targets() {
    const Columns usable = usable_columns();
    while (!targets_.empty()) {
      const Declaration& field = *targets_.back();
      const Columns filled = filled_columns();
      const auto count = static_cast<size_t>(elements_of(field).value_or(1));
      if (!loading_.needs(field) && (file_.has_header || inputs_take_all(filled))) {
        targets_.pop_back();
      } else if (usable.size() == 1 && !taken_[usable[0]] && (file_.has_header || filled.size() <= 2)) {
        assign(field, usable, Origin::Chosen);
      } else if (!file_.has_header && count <= filled.size()) {
        assign(field, {filled.end() - count, filled.end()}, Origin::Chosen);
      } else {
        fail(field.span, "which column of {} is the target `{}`? Say with --target-column. {}", file_.name, field.name,
             all_columns());
      }
    }
  }

  void assign_rest() {
    const bool has_input =
        std::any_of(result_.roles.begin(), result_.roles.end(), [](auto& role) { return !role.field->is_target; });
    if (inputs_.size() > 1 || has_input) std::erase_if(inputs_, [&](auto* field) { return !loading_.needs(*field); });
    if (inputs_.size() > 1) {
      fail(inputs_[0]->span, "{} has no column named `{}` or `{}`, and its other columns can fill only one input. {}",
           file_.name, inputs_[0]->name, inputs_[1]->name, all_columns());
    }
    if (!inputs_.empty()) assign(*inputs_[0], free_columns(), Origin::Rest);
  }

  const Loading& loading_;
  const TableOptions& options_;
  const TableFile& file_;
  std::vector<Profile>& profiles_;
  NameIndex names_;
  std::vector<bool> taken_;
  std::vector<const Declaration*> inputs_;  // that have no columns yet
  std::vector<const Declaration*> targets_;
  Roles result_;
};

}  // namespace

bool Roles::is_target(size_t column) const {
  return std::ranges::any_of(
      roles, [&](const Role& role) { return role.field->is_target && std::ranges::count(role.columns, column) > 0; });
}

Roles assign_roles(const Loading& loading, const TableFile& file, std::vector<Profile>& profiles) {
  return Assigner(loading, file, profiles).run();
}

bool may_number_rows(const TableFile& file, size_t column) {
  if (!file.has_header) return column == 0;
  const std::string name = folded(file.columns[column]);
  return !file.named[column] || std::ranges::count(words_of(file.columns[column]), "id") > 0 || name == "rownames" ||
         name == "rownumber";
}

bool was_in_training(const Loading& loading, const TableFile& file, size_t column) {
  const Schema& schema = loading.schema;
  if (!file.has_header || !schema.header) return !schema.columns.empty();
  const std::string name = folded(file.columns[column]);
  return std::ranges::any_of(schema.columns, [&](const std::string& known) { return folded(known) == name; });
}

std::vector<std::string> shown_columns(const TableFile& file, const std::vector<size_t>& columns) {
  std::vector<std::string> names;
  for (size_t column : columns)
    names.push_back(file.named[column] ? shown(file.columns[column]) : fmt::format("column {}", column + 1));
  return names;
}

}  // namespace nnc::data
