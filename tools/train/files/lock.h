// Keeps two runs from writing the same weights.
#pragma once

#include <filesystem>

namespace nnc::train {

/// An advisory lock on a file beside `weights`. The system releases it however the process ends.
class Lock {
 public:
  /// Throws `Error` if another process holds it.
  explicit Lock(const std::filesystem::path& weights);
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock();

 private:
  std::filesystem::path path_;
  int descriptor_ = -1;
};

}  // namespace nnc::train
