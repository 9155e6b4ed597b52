#include "tools/data/files/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstring>
#include <fstream>
#include <random>
#include <utility>

#include "ir/diagnostic.h"
#include "tools/data/files/access.h"

namespace nnc::data {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view temporary_prefix = ".nnc-";
constexpr std::string_view temporary_suffix = ".tmp";
// No run that is still alive leaves its file alone for this long, whatever the clocks of a cluster say.
constexpr std::chrono::hours age_of_abandoned{24};
constexpr int most_links = 40;  // as Linux follows

[[noreturn]] void cannot_write(const fs::path& path, int error = errno) {
  fail("cannot write {}: {}", path.string(), std::strerror(error));
}

/// Devices, pipes and open descriptors cannot be replaced.
bool is_stream(const fs::path& path) {
  std::error_code ignored;
  return fs::is_other(path, ignored) || path == "/dev/stdout" || path.parent_path() == "/dev/fd";
}

fs::path temporary_beside(const fs::path& path) {
  std::random_device random;
  return path.parent_path() / fmt::format("{}{:08x}{:08x}{}", temporary_prefix, random(), random(), temporary_suffix);
}

fs::path folder_of(const fs::path& path) { return path.parent_path() / "."; }

/// Removes the temporary files of runs that were killed.
void remove_abandoned(const fs::path& folder) {
  const auto cutoff = fs::file_time_type::clock::now() - age_of_abandoned;
  const size_t name_size = temporary_beside({}).native().size();
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name.size() != name_size || !name.starts_with(temporary_prefix) || !name.ends_with(temporary_suffix)) continue;
    // A second name for an old file may be on its way to `.prev` right now.
    std::error_code ignored;
    if (entry->hard_link_count(ignored) == 1 && entry->last_write_time(ignored) < cutoff) unlink(entry->path().c_str());
  }
}

/// A file that vanishes with the process, unless it is given a name. Negative where there are none, as on NFS.
int open_unnamed(const fs::path& folder, mode_t mode) {
  return access("/proc/self/fd", X_OK) == 0 ? open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode) : -1;
}

bool give_name(int descriptor, const fs::path& name) {
  const std::string unnamed = fmt::format("/proc/self/fd/{}", descriptor);
  return linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

void sync_folder_of(const fs::path& path) {
  int folder = open(folder_of(path).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0) return;
  fsync(folder);
  close(folder);
}

void copy_contents(const fs::path& from, const fs::path& to) {
  std::ifstream source(from, std::ios::binary);
  OutputFile copy(to, from);
  for (std::string piece(1 << 20, '\0'); source.read(piece.data(), std::ssize(piece)).gcount() > 0;)
    copy.write({piece.data(), static_cast<size_t>(source.gcount())});
  if (!source.eof()) fail("cannot read {}: {}", from.string(), std::strerror(errno));
  copy.commit();
}

}  // namespace

fs::path followed(fs::path path) {
  std::error_code error;
  for (int links = 0; links < most_links && fs::is_symlink(path, error); ++links)
    path = path.parent_path() / fs::read_symlink(path, error);
  return path;
}

fs::path previous_of(const fs::path& path) { return followed(path).string() + ".prev"; }

// The file keeps its own name throughout, so that no moment is without it.
void keep_as(const fs::path& path, const fs::path& name) {
  std::error_code error;
  if (!fs::exists(path, error)) return;
  const fs::path temporary = temporary_beside(name);
  fs::create_hard_link(followed(path), temporary, error);
  if (error) return copy_contents(path, name);  // some file systems have no links
  fs::rename(temporary, name, error);
  unlink(temporary.c_str());
  if (error) cannot_write(name, error.value());
}

OutputFile::OutputFile(const fs::path& path, const fs::path& original)
    : is_stream_(is_stream(path)), path_(is_stream_ ? path : followed(path)) {
  if (is_stream_) {
    descriptor_ = open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
    if (descriptor_ < 0) cannot_write(path);
    return;
  }
  struct stat old = {};
  const bool exists = stat(path_.c_str(), &old) == 0;
  if (exists ? access(path_.c_str(), W_OK) != 0 : errno != ENOENT) cannot_write(path);
  if (S_ISDIR(old.st_mode) || !path_.has_filename()) cannot_write(path, EISDIR);
  // Whoever opens a file keeps it open, so it starts with no more than it will have.
  struct stat limit = {};
  const bool has_original = stat(original.c_str(), &limit) == 0 && S_ISREG(limit.st_mode);
  const mode_t mode = exists ? 0600 : has_original ? 0666 & (limit.st_mode | S_IRWXU) : 0666;
  descriptor_ = open_unnamed(folder_of(path_), mode);
  if (descriptor_ < 0) {
    temporary_ = temporary_beside(path_);
    descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  }
  if (descriptor_ < 0) cannot_write(path);
  if (exists) copy_access(descriptor_, path_);
  if (has_original && !exists) adopt_group(descriptor_, original);
  if (has_original) limit_access(descriptor_, original);
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void OutputFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) cannot_write(path_);
    if (written > 0) bytes.remove_prefix(written);
  }
}

int64_t OutputFile::seek(int64_t offset, int whence) {
  const off_t place = lseek(descriptor_, offset, whence);
  if (place < 0) cannot_write(path_);
  return place;
}

void OutputFile::commit(Previous previous) {
  if (is_stream_) return;
  if (fsync(descriptor_) != 0) cannot_write(path_);
  if (previous == Previous::Keep) keep_as(path_, previous_of(path_));
  // Only a rename replaces a file in one step, so an unnamed file needs a name for a moment.
  if (temporary_.empty()) {
    temporary_ = temporary_beside(path_);
    if (!give_name(descriptor_, temporary_)) cannot_write(path_);
  }
  if (close(std::exchange(descriptor_, -1)) != 0) cannot_write(path_);
  if (rename(temporary_.c_str(), path_.c_str()) != 0) cannot_write(path_);
  temporary_.clear();
  sync_folder_of(path_);
}

void write_file(const fs::path& path, std::string_view bytes, Previous previous) {
  OutputFile file(path);
  file.write(bytes);
  file.commit(previous);
}

void check_writable(const fs::path& path, std::span<const fs::path> inputs) {
  for (const fs::path& input : inputs) {
    std::error_code ignored;
    if (fs::equivalent(path, input, ignored)) {
      fail("writing {} would replace the input {}; choose another name", path.string(), input.string());
    }
  }
  // Opening a pipe would wait for its reader, and closing it would end the reader's input.
  if (is_stream(path)) return;
  remove_abandoned(folder_of(followed(path)));
  const OutputFile trial(path);
}

}  // namespace nnc::data
