#include "tools/mpi/job.h"

#include <dlfcn.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <memory>

#include "ir/diagnostic.h"
#include "tools/data/files/bytes.h"
#include "tools/mpi/cores.h"
#include "tools/mpi/world.h"

namespace nnc::mpi {
namespace {

// Ranks that meet the same fault meet it within this time of each other.
constexpr std::chrono::duration<double> failing_together{2};
constexpr std::chrono::duration<double> for_ever{std::numeric_limits<double>::infinity()};

// A file travels in pieces, so that its sender holds no second copy of it.
constexpr size_t piece_bytes = 1 << 20;

World* world = nullptr;

int count_in(const char* variable) {
  const char* count = std::getenv(variable);
  return count != nullptr ? std::atoi(count) : 0;
}

int job_size() { return count_in("OMPI_COMM_WORLD_SIZE"); }

/// Each task would repeat all the work, and write the same files. `SLURM_NTASKS` is set in a batch script too.
void refuse_other_launchers() {
  for (const auto& [variable, launcher] :
       {std::pair{"SLURM_STEP_NUM_TASKS", "Slurm's srun"}, {"PMI_SIZE", "another MPI's launcher"}}) {
    if (const int tasks = count_in(variable); tasks > 1) {
      throw Error(
          fmt::format("this is one of {} tasks that {} started, and they cannot share the work", tasks, launcher), {},
          {{{},
            fmt::format("start one task, or use Open MPI's mpirun; for separate runs, start each as "
                        "`env -u {} nnc ...`",
                        variable)}});
    }
  }
}

void send_file(runtime::Ranks& ranks, const std::filesystem::path& path) {
  const data::Bytes file = data::read_file(path);
  for (size_t first = 0; first < file.view.size(); first += piece_bytes) {
    const std::string piece(file.view.substr(first, piece_bytes));
    file.release(first, first + piece.size());
    ranks.gather(piece);
  }
  ranks.gather("");
}

using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

/// The copy is in memory, until it is closed.
File receive_file(runtime::Ranks& ranks, const std::filesystem::path& path) {
  File copy(fdopen(memfd_create("copy", MFD_CLOEXEC), "w"), std::fclose);
  for (std::string piece; copy && !(piece = ranks.gather("").front()).empty();)
    std::fwrite(piece.data(), 1, piece.size(), copy.get());
  if (!copy || std::fflush(copy.get()) != 0 || std::ferror(copy.get()) != 0)
    fail("cannot keep a copy of {}", path.string());
  return copy;
}

}  // namespace

bool is_under_mpirun() { return job_size() > 0; }

void join() {
  if (!is_under_mpirun()) refuse_other_launchers();
  if (job_size() < 2) return;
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
}

runtime::Ranks& ranks() { return world != nullptr ? *world : runtime::alone; }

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

void read_file_of_first(runtime::Ranks& ranks, const std::filesystem::path& path,
                        const std::function<void(const std::filesystem::path&)>& read) {
  if (ranks.gather(ranks.own == 0 && std::filesystem::exists(path) ? "exists" : "").front().empty()) return;
  if (ranks.own == 0) {
    if (ranks.count > 1) send_file(ranks, path);
    read(path);
  } else {
    const File copy = receive_file(ranks, path);
    read(fmt::format("/proc/self/fd/{}", fileno(copy.get())));
  }
}

}  // namespace nnc::mpi
