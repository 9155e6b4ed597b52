// Writing a file so that it is either whole or untouched.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>

namespace nnc::data {

/// Whether the file that is replaced stays, with `.prev` added to its name.
enum class Previous : bool { Discard, Keep };

/// Collects bytes in a temporary file beside `path`, which only `commit` replaces. Failures throw `Error`.
class OutputFile {
 public:
  /// A file that is replaced stays open to the same people. If the bytes come from `original`, to none that it is not.
  explicit OutputFile(const std::filesystem::path& path, const std::filesystem::path& original = {});
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::string_view bytes);
  int64_t seek(int64_t offset, int whence);  // as `lseek`
  void commit(Previous previous = Previous::Discard);

 private:
  bool is_stream_;  // a device or a pipe, which is written directly
  std::filesystem::path path_;
  std::filesystem::path temporary_;  // empty while the file has no name
  int descriptor_ = -1;
};

void write_file(const std::filesystem::path& path, std::string_view bytes, Previous previous = Previous::Discard);

/// The file that writing to `path` changes: the end of its chain of links, whether or not that exists.
std::filesystem::path followed(std::filesystem::path path);

std::filesystem::path previous_of(const std::filesystem::path& path);

/// Gives the file at `path`, if any, a second name, in one step.
void keep_as(const std::filesystem::path& path, const std::filesystem::path& name);

/// Throws `Error` now, before any work is done, if `path` cannot be written or is one of `inputs` by any name.
/// Also clears its folder of temporary files that killed runs left there.
void check_writable(const std::filesystem::path& path, std::span<const std::filesystem::path> inputs = {});

}  // namespace nnc::data
