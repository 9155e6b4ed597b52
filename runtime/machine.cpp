#include "runtime/machine.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

namespace nnc::runtime {
namespace {

using std::filesystem::path;

size_t sharers = 1;
size_t shared_cores = SIZE_MAX;

/// The folders of this process's cgroups and of their ancestors, all of whose limits apply.
std::vector<path> cgroup_folders() {
  std::vector<path> folders;
  std::ifstream memberships("/proc/self/cgroup");
  std::string id;
  std::string controllers;  // empty in version 2
  std::string group;
  while (getline(memberships, id, ':') && getline(memberships, controllers, ':') && getline(memberships, group)) {
    folders.push_back(path("/sys/fs/cgroup") / controllers);
    for (const path& name : path(group).relative_path()) folders.push_back(folders.back() / name);
  }
  return folders;
}

/// The numbers in a file. "max" and -1, which mean no limit, give none.
std::vector<size_t> limits_in(const path& file) {
  std::vector<size_t> limits;
  std::ifstream stream(file);
  for (long long limit = 0; stream >> limit && limit > 0;) limits.push_back(limit);
  return limits;
}

}  // namespace

int available_cores() {
  cpu_set_t mask;
  const size_t own = sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask) : 1;
  size_t cores = shared_cores;
  for (const path& folder : cgroup_folders()) {
    std::vector<size_t> quota_and_period;
    for (const char* file : {"cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"})
      for (size_t limit : limits_in(folder / file)) quota_and_period.push_back(limit);
    if (quota_and_period.size() == 2) cores = std::min(cores, quota_and_period[0] / quota_and_period[1]);
  }
  return static_cast<int>(std::clamp<size_t>(cores / sharers, 1, own));
}

size_t available_memory() {
  size_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const path& folder : cgroup_folders())
    for (const char* file : {"memory.max", "memory.limit_in_bytes"})
      for (size_t limit : limits_in(folder / file)) bytes = std::min(bytes, limit);
  bytes /= sharers;
  for (auto resource : {RLIMIT_AS, RLIMIT_DATA})
    if (rlimit limit{}; getrlimit(resource, &limit) == 0) bytes = std::min<size_t>(bytes, limit.rlim_cur);
  return bytes;
}

void share_machine(int processes, int cores) {
  sharers = processes;
  shared_cores = cores;
}

}  // namespace nnc::runtime
