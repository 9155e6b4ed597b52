// Keeps two runs from writing the same weights.
#pragma once

#include <filesystem>

namespace nnc::train {

/// An advisory lock on a file beside `weights`, which ends however the process does. The file also names its holder,
/// which is all that there is to go by on a file system without locks.
class Lock {
 public:
  /// Throws `Error` if another process holds it.
  explicit Lock(const std::filesystem::path& weights);
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock();

 private:
  bool take(const std::filesystem::path& weights);

  std::filesystem::path path_;
  int descriptor_ = -1;
};

}  // namespace nnc::train
