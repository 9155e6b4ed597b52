#include "tools/train/files/lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "ir/diagnostic.h"

namespace nnc::train {

Lock::Lock(const std::filesystem::path& weights) : path_(weights.string() + ".lock") {
  while (true) {
    descriptor_ = open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (descriptor_ < 0) fail("cannot write {}: {}", path_.string(), std::strerror(errno));
    if (flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      close(descriptor_);
      fail("another run is writing {}: wait for it, or choose another -o", weights.string());
    }
    // The last holder may have removed the file after we opened it.
    struct stat status{};
    if (fstat(descriptor_, &status) != 0 || status.st_nlink > 0) return;
    close(descriptor_);
  }
}

Lock::~Lock() {
  unlink(path_.c_str());
  close(descriptor_);
}

}  // namespace nnc::train
