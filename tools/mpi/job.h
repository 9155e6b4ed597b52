// This process as one rank of a job that Open MPI's `mpirun` started.
#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "runtime/ranks.h"

namespace nnc::mpi {

/// Whether `mpirun` started this process, even as its only rank.
bool is_under_mpirun();

/// Starts MPI, and takes this rank's part of its machine. Outside a job it loads nothing.
/// Throws `Error` in one of several tasks that something else than `mpirun` started.
void join();

/// Those of the job that was joined, or else this process alone.
runtime::Ranks& ranks();

/// Ends MPI if it was started. Of the ranks that end with a complaint, the first writes it to standard error.
/// One that fails while the others go on does so at once, and ends the process and with it the job.
void leave(int status, const std::string& complaint);

/// Throws `Error` on every rank unless all give the same text.
void require_same(runtime::Ranks& ranks, const std::string& text, const std::string& what);

/// If rank 0 has the file, every rank calls `read` with a path to its contents. Other machines may not see its disk.
void read_file_of_first(runtime::Ranks& ranks, const std::filesystem::path& path,
                        const std::function<void(const std::filesystem::path&)>& read);

}  // namespace nnc::mpi
