#include "tools/data/files/bytes.h"

#include <libdeflate.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "ir/diagnostic.h"
#include "runtime/machine.h"
#include "tools/data/files/mapping.h"

namespace nnc::data {
namespace {

constexpr size_t mebibyte = 1 << 20;
constexpr size_t smallest_mapped_file = 16 * mebibyte;
// Larger buffers come straight from the system, so that freeing one gives its memory back.
constexpr size_t smallest_mapped_buffer = mebibyte / 4;
constexpr size_t huge_page = 2 * mebibyte;
constexpr double largest_deflate_ratio = 1032;

std::shared_ptr<char> map_zeros(size_t size, std::string_view what) {
  void* address = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (address == MAP_FAILED) fail("{} needs {} MiB of memory, which the system refused", what, size / mebibyte + 1);
  return {static_cast<char*>(address), [size](char* begin) { munmap(begin, size); }};
}

void grow(Buffer& buffer, size_t used, double size, std::string_view what) {
  Buffer larger = allocate(size, what);
  std::copy_n(buffer.data.get(), used, larger.data.get());
  buffer = std::move(larger);
}

Bytes read_stream(std::FILE* file, size_t expected_size, const std::string& name) {
  Buffer buffer = allocate(expected_size + 1, name);
  size_t used = 0;
  while ((used += std::fread(buffer.data.get() + used, 1, buffer.size - used, file)) == buffer.size) {
    grow(buffer, used, 2.0 * used, name);
  }
  if (std::ferror(file)) fail("cannot read {}: {}", name, std::strerror(errno));
  return buffer.bytes().slice(0, used);
}

/// The third byte, which names the one method that there is, tells gzip from a safetensors header of 0x8b1f bytes.
bool is_gzip(std::string_view bytes) { return bytes.starts_with("\x1f\x8b\x08"); }

}  // namespace

void Bytes::release(size_t begin, size_t end) const {
  if (!mapped) return;
  const char* first = view.data() + begin;
  size_t into_page = reinterpret_cast<uintptr_t>(first) % getpagesize();
  madvise(const_cast<char*>(first - into_page), end - begin + into_page, MADV_DONTNEED);
}

void require_memory(double size, std::string_view what) {
  static const size_t available = runtime::available_memory();
  if (size <= static_cast<double>(available)) return;
  fail("{} needs {:.0f} MiB of memory, but there is only {} MiB", what, size / mebibyte, available / mebibyte);
}

Buffer allocate(double size, std::string_view what) {
  require_memory(size, what);
  auto count = static_cast<size_t>(size);
  if (count < smallest_mapped_buffer) return {{new char[count](), std::default_delete<char[]>()}, count};
  Buffer buffer{map_zeros(count, what), count};
  if (count >= 4 * huge_page) madvise(buffer.data.get(), count, MADV_HUGEPAGE);
  return buffer;
}

Bytes copy_bytes(std::string_view bytes) {
  Buffer buffer = allocate(bytes.size(), "a copy of the data");
  std::copy(bytes.begin(), bytes.end(), buffer.data.get());
  return buffer.bytes();
}

uint32_t checksum(std::span<const std::byte> bytes) { return libdeflate_crc32(0, bytes.data(), bytes.size()); }

Bytes gunzip(Bytes bytes, const std::string& name) {
  std::string_view rest = bytes.view;
  if (!is_gzip(rest)) return bytes;
  std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> decompressor(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!decompressor) throw std::bad_alloc();

  // The file ends with its last member's size, which is nearly always the whole size.
  uint32_t stated_size = 0;
  if (rest.size() >= 4) std::memcpy(&stated_size, rest.end() - 4, 4);
  const double largest = largest_deflate_ratio * rest.size();
  const std::string what = name + ", unless it is truncated,";
  Buffer buffer = allocate(std::min(stated_size + 1.0, largest), what);
  size_t used = 0;
  while (is_gzip(rest)) {
    size_t taken = 0;
    size_t given = 0;
    auto result = libdeflate_gzip_decompress_ex(decompressor.get(), rest.data(), rest.size(), buffer.data.get() + used,
                                                buffer.size - used, &taken, &given);
    if (result == LIBDEFLATE_SUCCESS) {
      rest.remove_prefix(taken);
      used += given;
    } else if (result == LIBDEFLATE_INSUFFICIENT_SPACE && buffer.size < largest) {
      grow(buffer, used, 2.0 * std::max(buffer.size, rest.size()), what);
    } else {
      break;
    }
  }
  if (rest.find_first_not_of('\0') != std::string_view::npos) fail("{} is a truncated or damaged gzip file", name);
  return buffer.bytes().slice(0, used);
}

Bytes read_file(const std::filesystem::path& path) {
  const std::string name = path.string();
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(name.c_str(), "rbe"), std::fclose);
  struct stat status = {};
  if (!file || fstat(fileno(file.get()), &status) != 0) fail("cannot read {}: {}", name, std::strerror(errno));
  if (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode)) fail("cannot read {}: it is a device", name);
  const auto size = static_cast<size_t>(status.st_size);
  if (!S_ISREG(status.st_mode) || size < smallest_mapped_file) return gunzip(read_stream(file.get(), size, name), name);
  const std::shared_ptr<const char> mapping = map_file(fileno(file.get()), size, name);
  return gunzip({{mapping.get(), size}, mapping, true}, name);
}

}  // namespace nnc::data
