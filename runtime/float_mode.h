// The floating-point mode that generated code runs in, whatever its caller's: round to nearest, no traps, and denormals
// flushed, since they are slow and an optimizer's moments decay into them.
#pragma once

#include <cstdint>

namespace nnc::runtime {

constexpr uint32_t x86_float_mode = 0x9fc0;     // of MXCSR
constexpr uint32_t x86_float_flags = 0x3f;      // those that are set stay so, since clearing them is slow
constexpr uint64_t arm_float_mode = 1U << 24U;  // of FPCR

/// Holds this thread in that mode for as long as it lives.
class OwnFloatMode {
 public:
  OwnFloatMode();
  OwnFloatMode(const OwnFloatMode&) = delete;
  ~OwnFloatMode();

 private:
  uint64_t callers_ = 0;
};

}  // namespace nnc::runtime
