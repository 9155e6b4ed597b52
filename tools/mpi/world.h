// All that nnc asks of MPI. The module `libnnc_mpi.so` provides it.
#pragma once

#include <chrono>
#include <optional>

#include "runtime/ranks.h"

namespace nnc::mpi {

class World : public runtime::Ranks {
 public:
  /// The least of the numbers that the ranks bring to their ends, or nothing if some have not ended in this time.
  virtual std::optional<int> least_at_end(int number, std::chrono::duration<double> patience) = 0;

  int machine = 0;  // the lowest rank that shares this one's memory
};

/// Starts MPI, which deleting the result ends.
extern "C" World* nnc_join_world();

}  // namespace nnc::mpi
