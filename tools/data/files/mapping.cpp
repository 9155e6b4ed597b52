#include "tools/data/files/mapping.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <csignal>
#include <cstring>
#include <list>
#include <mutex>
#include <system_error>
#include <thread>
#include <tuple>
#include <vector>

#include "ir/diagnostic.h"
#include "runtime/machine.h"

namespace nnc::data {
namespace {

constexpr std::chrono::milliseconds between_looks{50};
constexpr size_t memory_per_copied_byte = 4;  // the rest is for the model, and for other programs

auto stamp_of(int descriptor) {
  struct stat status{};
  fstat(descriptor, &status);
  return std::tuple(status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

class Mapping {
 public:
  Mapping(int descriptor, size_t size, std::string name)
      : name(std::move(name)),
        stamp_(stamp_of(descriptor)),
        size_(size),
        address_(mmap(nullptr, size_, PROT_READ, MAP_SHARED, descriptor, 0)) {
    if (address_ == MAP_FAILED) fail("cannot map {} into memory: {}", this->name, std::strerror(errno));
    descriptor_ = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    // The lease is watched, so its signal is one that processes ignore.
    if (fcntl(descriptor_, F_SETSIG, SIGURG) != 0 || fcntl(descriptor_, F_SETLEASE, F_RDLCK) != 0) return;
    state_ = State::Leased;
    try {
      watcher_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
    } catch (const std::system_error&) {
      end_lease();
      state_ = State::Unleased;
    }
  }

  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;

  ~Mapping() {
    watcher_ = {};
    end_lease();
    munmap(address_, size_);
    close(descriptor_);
  }

  [[nodiscard]] const char* data() const { return static_cast<const char*>(address_); }

  void copy_unless_leased() {
    const std::lock_guard lock(mutex_);
    if (state_ == State::Unleased && copy() && !has_new_stamp()) state_ = State::Copied;
  }

  bool is_awaited() {
    const std::lock_guard lock(mutex_);
    return state_ == State::Awaited;
  }

  bool has_changed() {
    const std::lock_guard lock(mutex_);
    const bool is_safe = state_ == State::Copied || fcntl(descriptor_, F_GETLEASE) == F_RDLCK;
    return !is_safe && has_new_stamp();
  }

  const std::string name;

 private:
  enum class State : uint8_t { Unleased, Leased, Awaited, Copied };

  [[nodiscard]] bool has_new_stamp() const { return stamp_of(descriptor_) != stamp_; }

  /// False if there was none, or the system has given up waiting for it.
  bool end_lease() { return fcntl(descriptor_, F_SETLEASE, F_UNLCK) == 0; }

  void watch(const std::stop_token& stop) {
    std::condition_variable_any stopped;
    std::unique_lock lock(mutex_);
    while (fcntl(descriptor_, F_GETLEASE) == F_RDLCK)
      if (stopped.wait_for(lock, stop, between_looks, [&] { return stop.stop_requested(); })) return;
    state_ = copy() && (end_lease() || !has_new_stamp()) ? State::Copied : State::Awaited;
  }

  /// Puts a file in memory at the same address. Other threads may read on meanwhile.
  bool copy() {
    if (size_ > runtime::available_memory() / memory_per_copied_byte) return false;
    const int memory = memfd_create("copy", MFD_CLOEXEC);
    off_t copied = 0;
    while (copied < size_ && sendfile(memory, descriptor_, &copied, size_ - copied) > 0) {
    }
    const bool is_done =
        copied == size_ && mmap(address_, size_, PROT_READ, MAP_SHARED | MAP_FIXED, memory, 0) != MAP_FAILED;
    close(memory);
    return is_done;
  }

  decltype(stamp_of(0)) stamp_;
  size_t size_;
  void* address_;
  int descriptor_ = -1;
  std::mutex mutex_;
  State state_ = State::Unleased;
  std::jthread watcher_;
};

std::mutex mappings_mutex;
std::list<std::weak_ptr<Mapping>> mappings;

std::vector<std::shared_ptr<Mapping>> live_mappings() {
  const std::lock_guard lock(mappings_mutex);
  std::vector<std::shared_ptr<Mapping>> live;
  for (const std::weak_ptr<Mapping>& mapping : mappings)
    if (auto held = mapping.lock()) live.push_back(std::move(held));
  return live;
}

}  // namespace

std::shared_ptr<const char> map_file(int descriptor, size_t size, const std::string& name) {
  const auto mapping = std::make_shared<Mapping>(descriptor, size, name);
  const std::lock_guard lock(mappings_mutex);
  mappings.remove_if([](const std::weak_ptr<Mapping>& other) { return other.expired(); });
  mappings.push_back(mapping);
  return {mapping, mapping->data()};
}

void copy_unleased_files() {
  for (const auto& mapping : live_mappings()) mapping->copy_unless_leased();
}

std::optional<std::string> file_about_to_change() {
  for (const auto& mapping : live_mappings())
    if (mapping->is_awaited()) return mapping->name;
  return std::nullopt;
}

void require_unchanged_files() {
  for (const auto& mapping : live_mappings())
    if (mapping->has_changed()) fail("{} was rewritten while it was being read", mapping->name);
}

}  // namespace nnc::data
