// The one block of memory that a compiled program works in.
#pragma once

#include <cstddef>

namespace nnc::runtime {

class Arena {
 public:
  /// Zeroed and aligned to a page. Throws `std::bad_alloc`.
  explicit Arena(size_t bytes);
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena();

  [[nodiscard]] std::byte* data() const { return data_; }

 private:
  size_t mapped_bytes_;
  void* mapping_;
  std::byte* data_;
};

}  // namespace nnc::runtime
