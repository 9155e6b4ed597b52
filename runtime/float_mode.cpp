#include "runtime/float_mode.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace nnc::runtime {

#if defined(__x86_64__)
OwnFloatMode::OwnFloatMode() : callers_(_mm_getcsr()) { _mm_setcsr((callers_ & x86_float_flags) | x86_float_mode); }
OwnFloatMode::~OwnFloatMode() { _mm_setcsr(callers_); }
#else
OwnFloatMode::OwnFloatMode() {
  asm volatile("mrs %0, fpcr" : "=r"(callers_));
  asm volatile("msr fpcr, %0" : : "r"(arm_float_mode));
}
OwnFloatMode::~OwnFloatMode() { asm volatile("msr fpcr, %0" : : "r"(callers_)); }
#endif

}  // namespace nnc::runtime
