// Who may open a file: its owner, its group, its mode and its access control list.
#pragma once

#include <filesystem>

namespace nnc::data {

/// Opens the file to the same people as `other`. Where only root could, it opens it to fewer.
void copy_access(int descriptor, const std::filesystem::path& other);

/// Gives the file the group of `other`, if that group has rights of its own there and the user is in it.
void adopt_group(int descriptor, const std::filesystem::path& other);

/// Closes the file to everyone but its owner who may not open `original`, if that exists.
void limit_access(int descriptor, const std::filesystem::path& original);
void limit_access(const std::filesystem::path& copy, const std::filesystem::path& original);

}  // namespace nnc::data
