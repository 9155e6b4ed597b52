// Blocks of memory, and files as such blocks.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace nnc::data {

/// Bytes and whatever keeps them alive.
struct Bytes {
  std::string_view view;
  std::shared_ptr<const void> owner;
  bool mapped = false;  // from a file, so that pages can be given back and read again

  [[nodiscard]] Bytes slice(size_t offset, size_t size = std::string_view::npos) const {
    return {view.substr(offset, size), owner, mapped};
  }

  /// Lets the system reclaim a part of a mapped file that will not be read again soon.
  void release(size_t begin, size_t end) const;
};

/// Zeros, aligned for any type, that take memory only as they are written.
struct Buffer {
  std::shared_ptr<char> data;
  size_t size = 0;

  template <class T>
  [[nodiscard]] T* as() const {
    return reinterpret_cast<T*>(data.get());
  }
  [[nodiscard]] Bytes bytes() const { return {{data.get(), size}, data}; }
};

/// Throws `Error`, which names `what`, if the machine or its cgroup has less. A double cannot overflow.
void require_memory(double size, std::string_view what);
Buffer allocate(double size, std::string_view what);
Bytes copy_bytes(std::string_view bytes);

/// CRC-32, which takes about as long as reading the bytes.
uint32_t checksum(std::span<const std::byte> bytes);

/// Inflates gzip; other bytes are returned as they are.
Bytes gunzip(Bytes bytes, const std::string& name);

/// A file's or a pipe's contents, inflated if gzipped. A large file is mapped, so it may exceed memory.
Bytes read_file(const std::filesystem::path& path);

}  // namespace nnc::data
