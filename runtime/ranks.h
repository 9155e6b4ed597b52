// The processes that share each batch of a job. This class is a process by itself, and MPI's overrides it.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "runtime/abi.h"
#include "runtime/team.h"

namespace nnc::runtime {

struct Floats {
  std::byte* data = nullptr;
  int64_t bytes = 0;
  int width = sizeof(float);  // or that of a double
};

/// All ranks must start the same sums and gathers, in the same order.
class Ranks {
 public:
  virtual ~Ranks() = default;

  /// Replaces floats by their sums over all ranks. Each rank gets the same bits.
  virtual void sum(const Floats&) {}

  /// The same in two halves, for a caller that has other work.
  virtual void start_sum(const Floats&) {}
  virtual void finish_sum(const Floats&) {}

  /// Each rank's bytes, in order.
  virtual std::vector<std::string> gather(const std::string& bytes) { return {bytes}; }

  int own = 0;
  int count = 1;
  int machines = 1;
};

inline Ranks alone;

/// Starts each of a program's exchanges as early as it may, and finishes it as late.
Team::Interlude exchanger(Ranks& ranks, std::span<const Exchange> exchanges, std::byte* arena);

}  // namespace nnc::runtime
