// What the scheduler knows of a CPU.
#pragma once

#include <cstdint>

namespace nnc {

struct Target {
  int vector_bytes = 32;
  int registers = 16;
  int accumulators = 12;  // for a product's tile: enough to keep the multipliers busy; more only lengthen its epilogue
  bool has_bf16_dot = false;

  // Typical of the instruction set rather than measured, so that one program gives the same bits on all its CPUs.
  int64_t l1_bytes = 32 << 10;
  int64_t l2_bytes = 512 << 10;
};

constexpr int64_t cache_line = 64;

}  // namespace nnc
