#include "tools/train/files/lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <fstream>
#include <iterator>
#include <sstream>
#include <vector>

#include "ir/diagnostic.h"
#include "tools/data/files/output_file.h"

namespace nnc::train {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> words_of(std::istream&& text) { return {std::istream_iterator<std::string>(text), {}}; }

std::string first_word(const fs::path& file) {
  const std::vector<std::string> words = words_of(std::ifstream(file));
  return words.empty() ? "?" : words.front();
}

/// What tells a process from a later one with its number. Empty if it is hidden.
std::string birth_of(pid_t process) {
  constexpr size_t state = 0, start_time = 19;  // among the words after the name, which may hold anything
  std::string status;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", process)), status, '\0');
  const std::vector<std::string> words = words_of(std::istringstream(status.substr(status.rfind(')') + 1)));
  if (words.size() <= start_time) return "";
  return words[state] == "Z" ? "ended" : first_word("/proc/sys/kernel/random/boot_id") + "+" + words[start_time];
}

/// A line of the file. The first claim whose process may still run holds the lock.
struct Claim {
  bool has_flock = false;
  std::string host;
  std::string container;  // within which processes are numbered
  pid_t process = 0;
  std::string birth;

  static Claim own(bool has_flock) {
    std::error_code ignored;
    return {has_flock, first_word("/proc/sys/kernel/hostname"),
            "@" + fs::read_symlink("/proc/self/ns/pid", ignored).string(), getpid(), "@" + birth_of(getpid())};
  }

  [[nodiscard]] std::string line() const {
    return fmt::format("nnc {:d} {} {} {} {}\n", has_flock, host, container, process, birth);
  }

  [[nodiscard]] bool is_near(const Claim& own) const { return host == own.host && container == own.container; }

  [[nodiscard]] bool may_run(const Claim& own) const {
    if (has_flock && own.has_flock) return false;
    if (!is_near(own)) return true;
    const std::string seen = birth_of(process);
    return seen.empty() ? kill(process, 0) == 0 || errno == EPERM : "@" + seen == birth;
  }

  bool operator==(const Claim&) const = default;
};

std::vector<Claim> read_claims(int descriptor, const fs::path& path) {
  std::string text;
  std::array<char, 4096> piece{};
  for (ssize_t size = 0; (size = pread(descriptor, piece.data(), piece.size(), std::ssize(text))) > 0;)
    text.append(piece.data(), size);
  if (!text.empty() && !text.starts_with("nnc "))
    fail("{} is not nnc's lock, but is in its place: move it, or choose another -o", path.string());
  std::vector<Claim> claims;
  std::istringstream words(text);
  std::string nnc;
  for (Claim claim; words >> nnc >> claim.has_flock >> claim.host >> claim.container >> claim.process >> claim.birth;)
    claims.push_back(claim);
  return claims;
}

[[noreturn]] void refuse(const fs::path& weights) {
  fail("another run is writing {}: wait for it, or choose another -o", weights.string());
}

}  // namespace

Lock::Lock(const fs::path& weights) : path_(data::followed(weights).string() + ".lock") {
  try {
    while (!take(weights)) close(descriptor_);
  } catch (const Error&) {
    close(descriptor_);
    throw;
  }
}

bool Lock::take(const fs::path& weights) {
  descriptor_ = open(path_.c_str(), O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
  if (descriptor_ < 0) fail("cannot write {}: {}", path_.string(), std::strerror(errno));
  const bool has_flock = flock(descriptor_, LOCK_EX | LOCK_NB) == 0;
  if (!has_flock && errno == EWOULDBLOCK) refuse(weights);

  const Claim own = Claim::own(has_flock);
  const auto require_first = [&] {
    for (const Claim& claim : read_claims(descriptor_, path_)) {
      if (claim == own) return;
      if (!claim.may_run(own)) continue;
      if (claim.is_near(own)) refuse(weights);
      fail("another run may be writing {}: process {} on {}. If it has ended, remove {}", weights.string(),
           claim.process, claim.host, path_.string());
    }
  };
  require_first();
  const std::string line = own.line();
  if (write(descriptor_, line.data(), line.size()) != std::ssize(line) || fsync(descriptor_) != 0)
    fail("cannot write {}: {}", path_.string(), std::strerror(errno));
  require_first();  // of those that came at the same moment

  // The last holder may have removed the file after we opened it.
  struct stat opened{};
  struct stat named{};
  return fstat(descriptor_, &opened) != 0 || (stat(path_.c_str(), &named) == 0 && named.st_ino == opened.st_ino);
}

Lock::~Lock() {
  unlink(path_.c_str());
  close(descriptor_);
}

}  // namespace nnc::train
