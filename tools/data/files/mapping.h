// Large files as memory, which keeps its contents when another program rewrites the file.
//
// A lease makes the writer wait while the contents are copied. The system grants one only to the file's owner, and
// a copy may not fit, so a long job also uses the functions below.
#pragma once

#include <memory>
#include <optional>
#include <string>

namespace nnc::data {

/// All of an open file, which the caller may then close. Throws `Error` if the system refuses.
std::shared_ptr<const char> map_file(int descriptor, size_t size, const std::string& name);

/// Copies the mapped files that have no lease, if they fit in memory with ease.
void copy_unleased_files();

/// A file that could not be copied, and whose writer waits. By default the system holds it back for 45 seconds.
std::optional<std::string> file_about_to_change();

/// Throws `Error` if what was read from a mapped file may not be what it first held.
void require_unchanged_files();

}  // namespace nnc::data
