// Whether the user told `mpirun` which cores each rank gets.
#pragma once

#include <string>
#include <vector>

namespace nnc::mpi {

/// By the words of its command, and by this process's environment. Open MPI 4 turns each option into a variable.
/// Open MPI 5 does not, and has other names for the variables.
bool chooses_cores(const std::vector<std::string>& words);

}  // namespace nnc::mpi
