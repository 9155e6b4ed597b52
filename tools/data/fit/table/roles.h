// Decides which columns of a table go to which of a model's fields.
#pragma once

#include <vector>

#include "tools/data/fit/loading.h"
#include "tools/data/table/survey.h"

namespace nnc::data {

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
};

/// Throws `Error` if a needed field has no column, or if the target would have to be guessed.
Roles assign_roles(const Loading& loading, const TableFile& file, const std::vector<Profile>& profiles);

/// By its name, or its place in a table with no header. Its values decide.
bool may_number_rows(const TableFile& file, size_t column);

std::vector<std::string> shown_columns(const TableFile& file, const std::vector<size_t>& columns);

}  // namespace nnc::data
