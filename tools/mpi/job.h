// This process as one rank of a job that Open MPI's `mpirun` started.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "runtime/ranks.h"

namespace nnc::mpi {

/// Starts MPI, and takes this rank's part of its machine. Outside a job it loads nothing, and the rank is alone.
runtime::Ranks& join();

/// Ends MPI if it was started. Of the ranks that end with a complaint, the first writes it to standard error.
/// One that fails while the others go on does so at once, and ends the process and with it the job.
void leave(int status, const std::string& complaint);

/// Throws `Error` on every rank unless all give the same text.
void require_same(runtime::Ranks& ranks, const std::string& text, const std::string& what);

/// A path to the contents of rank 0's file, if it has one. Other machines may not see its disk.
std::optional<std::filesystem::path> file_of_first(runtime::Ranks& ranks, const std::filesystem::path& path);

}  // namespace nnc::mpi
