// Random numbers that are drawn outside compiled code, such as the order of the examples in an epoch.
#pragma once

#include <cstdint>
#include <span>

namespace nnc::train {

/// SplitMix64: a counter and a mixer, so it is quick and the same on every platform.
class Random {
 public:
  explicit Random(uint64_t key) : counter_(mix(key)) {}

  uint64_t bits() { return mix(counter_ += 0x9e3779b97f4a7c15U); }

  /// From 0 up to, but not including, 1.
  double uniform() { return static_cast<double>(bits() >> 11U) * 0x1p-53; }

 private:
  static uint64_t mix(uint64_t x) {
    x = (x ^ (x >> 30U)) * 0xbf58476d1ce4e5b9U;
    x = (x ^ (x >> 27U)) * 0x94d049bb133111ebU;
    return x ^ (x >> 31U);
  }

  uint64_t counter_;
};

/// Fills `order` with a permutation of `rows` that depends on `key` alone.
void permute(std::span<const int32_t> rows, std::span<int32_t> order, uint64_t key);

}  // namespace nnc::train
