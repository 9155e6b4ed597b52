// The cache of object code. An entry starts with a digest of its key and its code, so a damaged one is never run.
#include <utime.h>

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/BLAKE3.h>
#include <llvm/Support/CachePruning.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/raw_ostream.h>

#include "compiler/codegen/codegen.h"

namespace nnc::codegen {
namespace {

constexpr uint64_t most_bytes = 256 << 20;
constexpr uint64_t most_entries = 2000;

std::string digest(llvm::StringRef key, llvm::StringRef object = {}) {
  llvm::BLAKE3 hasher;
  hasher.update(key);
  hasher.update(object);
  return llvm::toHex(hasher.final<16>());
}

/// Empty if the user has no cache folder.
std::string cache_folder() {
  if (const char* chosen = std::getenv("NNC_CACHE_DIR")) return chosen;
  // A relative path would leave a cache in every working folder.
  if (const char* caches = std::getenv("XDG_CACHE_HOME"); caches && *caches == '/') return std::string(caches) + "/nnc";
  llvm::SmallString<0> home;
  return llvm::sys::path::home_directory(home) && home.starts_with("/") ? std::string(home) + "/.cache/nnc" : "";
}

// LLVM prunes only the files whose names start like this.
std::string entry_path(const std::string& folder, const std::string& key) {
  return folder + "/llvmcache-" + digest(key);
}

}  // namespace

std::optional<std::string> find_cached(const std::string& key) {
  const std::string folder = cache_folder();
  if (folder.empty()) return std::nullopt;
  const std::string path = entry_path(folder, key);
  const auto entry = llvm::MemoryBuffer::getFile(path, false, false, true);
  if (!entry) return std::nullopt;
  const auto [stated, object] = (*entry)->getBuffer().split('\n');
  if (stated != digest(key, object)) return std::nullopt;
  utime(path.c_str(), nullptr);  // the least recently used go first
  return object.str();
}

void add_to_cache(const std::string& key, const std::string& object) {
  const std::string folder = cache_folder();
  if (folder.empty() || llvm::sys::fs::create_directories(folder, true, llvm::sys::fs::owner_all)) return;
  const std::string path = entry_path(folder, key);
  int descriptor = 0;
  llvm::SmallString<0> temporary;
  if (llvm::sys::fs::createUniqueFile(path + "-%%%%%%%%", descriptor, temporary)) return;
  {
    llvm::raw_fd_ostream stream(descriptor, true);
    stream << digest(key, object) << '\n' << object;
    stream.close();
    stream.clear_error();  // a short entry fails its digest
  }
  if (llvm::sys::fs::rename(temporary, path)) return;
  llvm::CachePruningPolicy policy;
  policy.Interval = policy.Expiration = std::chrono::seconds(0);
  policy.MaxSizePercentageOfAvailableSpace = 0;
  policy.MaxSizeBytes = most_bytes;
  policy.MaxSizeFiles = most_entries;
  llvm::pruneCache(folder, policy);
}

}  // namespace nnc::codegen
