// Decides which columns of a table go to which of a model's fields.
#pragma once

#include <vector>

#include "tools/data/fit/loading.h"
#include "tools/data/table/survey.h"

namespace nnc::data {

using Columns = std::vector<size_t>;

struct Role {
  enum class Origin : uint8_t {
    Saved,   // the schema has the columns, in this order
    Chosen,  // by name, by a flag or by position
    Rest,    // all that remain; the unusable ones are left out later
  };

  const Declaration* field = nullptr;
  std::vector<size_t> columns;
  Origin origin = Origin::Chosen;
};

struct Roles {
  std::vector<Role> roles;  // targets first
  std::vector<size_t> dropped;
  std::vector<size_t> unused;
  Columns ids;    // that tell series apart
  Columns times;  // as a flag or the weights give them

  [[nodiscard]] bool is_target(size_t column) const;
};

/// Throws `Error` if a needed field has no column, or if the target would have to be guessed.
/// It changes the profiles of the columns that flags declare.
Roles assign_roles(const Loading& loading, const TableFile& file, std::vector<Profile>& profiles);

/// By its name, or its place in a table with no header. Its values decide.
bool may_number_rows(const TableFile& file, size_t column);

/// Whether training's table had a column of this name.
bool was_in_training(const Loading& loading, const TableFile& file, size_t column);

std::vector<std::string> shown_columns(const TableFile& file, const std::vector<size_t>& columns);

}  // namespace nnc::data
