#include "runtime/arena.h"

#include <sys/mman.h>

#include <memory>
#include <new>

namespace nnc::runtime {
namespace {

constexpr size_t huge_page = 2 << 20;

// Beyond this, small pages outrun the first-level TLB and scatter over the sets of the L2 cache.
constexpr size_t worth_huge_pages = 256 << 10;

}  // namespace

Arena::Arena(size_t bytes)
    : mapped_bytes_(bytes + 2 * huge_page),
      mapping_(mmap(nullptr, mapped_bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {
  if (mapping_ == MAP_FAILED) throw std::bad_alloc();
  void* start = mapping_;
  size_t room = mapped_bytes_;
  data_ = static_cast<std::byte*>(std::align(huge_page, bytes, start, room));
  madvise(mapping_, mapped_bytes_, bytes >= worth_huge_pages ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
}

Arena::~Arena() { munmap(mapping_, mapped_bytes_); }

}  // namespace nnc::runtime
