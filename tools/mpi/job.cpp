#include "tools/mpi/job.h"

#include <dlfcn.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <limits>

#include "ir/diagnostic.h"
#include "tools/data/files/bytes.h"
#include "tools/mpi/cores.h"
#include "tools/mpi/world.h"

namespace nnc::mpi {
namespace {

// Ranks that meet the same fault meet it within this time of each other.
constexpr std::chrono::duration<double> failing_together{2};
constexpr std::chrono::duration<double> for_ever{std::numeric_limits<double>::infinity()};

World* world = nullptr;

bool has_other_ranks() {
  const char* size = std::getenv("OMPI_COMM_WORLD_SIZE");
  return size != nullptr && std::atoi(size) > 1;
}

}  // namespace

runtime::Ranks& join() {
  if (!has_other_ranks()) return runtime::alone;
  // Global, since Open MPI's own plug-ins may look for its symbols.
  void* module = dlopen("libnnc_mpi.so", RTLD_NOW | RTLD_GLOBAL);
  if (module == nullptr) {
    throw Error(fmt::format("this nnc cannot join an MPI job: {}", dlerror()), {},
                {{{}, "install the package nnc-mpi, or build nnc again with Open MPI's headers installed"}});
  }
  world = reinterpret_cast<decltype(&nnc_join_world)>(dlsym(module, "nnc_join_world"))();
  share_cores(*world);
  require_same(*world, std::to_string(std::hash<std::string_view>{}(data::read_file("/proc/self/exe").view)),
               "builds of nnc");
  return *world;
}

void leave(int status, const std::string& complaint) {
  if (world == nullptr) {
    std::fputs(complaint.c_str(), stderr);
    return;
  }
  const std::optional<int> first = complaint.empty() ? world->least_at_end(world->count, for_ever)
                                                     : world->least_at_end(world->own, failing_together);
  if (first.value_or(world->own) == world->own)
    fmt::print(stderr, "{}{}", world->own == 0 ? "" : fmt::format("rank {}: ", world->own), complaint);
  if (!first) std::_Exit(status);
  delete world;
}

void require_same(runtime::Ranks& ranks, const std::string& text, const std::string& what) {
  const std::vector<std::string> texts = ranks.gather(text);
  const auto odd = std::ranges::find_if(texts, [&](const std::string& each) { return each != texts.front(); });
  if (odd != texts.end()) fail("ranks 0 and {} have different {}", odd - texts.begin(), what);
}

std::optional<std::filesystem::path> file_of_first(runtime::Ranks& ranks, const std::filesystem::path& path) {
  const bool exists = ranks.gather(ranks.own == 0 && std::filesystem::exists(path) ? "yes" : "").front() == "yes";
  if (!exists) return std::nullopt;
  if (ranks.count == 1) return path;
  const std::string contents = ranks.gather(ranks.own == 0 ? std::string(data::read_file(path).view) : "").front();
  if (ranks.own == 0) return path;
  const std::string copy = fmt::format("/proc/self/fd/{}", memfd_create("copy", MFD_CLOEXEC));
  if (!(std::ofstream(copy, std::ios::binary) << contents << std::flush))
    fail("cannot keep a copy of {}", path.string());
  return copy;
}

}  // namespace nnc::mpi
