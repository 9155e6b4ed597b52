// Seeded draws that are the same on every system.
#pragma once

#include <cstdint>
#include <random>

namespace nnc::testing {

/// Draws without the standard distributions, which differ between libraries.
class Dice {
 public:
  explicit Dice(uint32_t seed) : engine_(seed) {}

  int below(int64_t count) { return static_cast<int>(engine_() % count); }
  bool one_in(int count) { return below(count) == 0; }
  double fraction() { return (below(129) - 64) / 64.0; }

  template <class T>
  T among(std::initializer_list<T> items) {
    return items.begin()[below(items.size())];
  }

  template <class List>
  List shuffled(List list) {
    for (size_t i = list.size(); i > 1; --i) std::swap(list[i - 1], list[below(i)]);
    return list;
  }

 private:
  std::mt19937 engine_;
};

}  // namespace nnc::testing
