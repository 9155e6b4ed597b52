#include "tools/mpi/cores.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <string>

#include "runtime/machine.h"

namespace nnc::mpi {
namespace {

struct Seat {
  int machine = 0;
  cpu_set_t cores{};
};

cpu_set_t cores_of(pid_t process) {
  cpu_set_t cores{};
  sched_getaffinity(process, sizeof cores, &cores);
  return cores;
}

std::vector<Seat> seats_on_this_machine(World& world) {
  Seat seat{world.machine, cores_of(0)};
  std::vector<Seat> seats;
  for (const std::string& bytes : world.gather({reinterpret_cast<const char*>(&seat), sizeof seat})) {
    std::memcpy(&seat, bytes.data(), sizeof seat);
    if (seat.machine == world.machine) seats.push_back(seat);
  }
  return seats;
}

/// `mpirun` starts a process group for each rank, whose leader may be a script that runs nnc.
pid_t launcher() {
  std::ifstream status("/proc/" + std::to_string(getpgrp()) + "/status");
  for (std::string line; getline(status, line);)
    if (line.starts_with("PPid:")) return std::stoi(line.substr(line.find(':') + 1));
  return getppid();
}

/// `mpirun` passes its options on as variables. A plain `--map-by` says where ranks go, not how many cores each gets.
bool user_chose_cores() {
  const auto option = [](const std::string& name) { return std::getenv(("OMPI_MCA_" + name).c_str()); };
  constexpr std::array names{"hwloc_base_binding_policy", "hwloc_base_bind_to_core",
                             "hwloc_base_bind_to_socket", "hwloc_base_cpu_list",
                             "hwloc_base_cpu_set",        "hwloc_base_slot_list",
                             "rmaps_base_cpus_per_proc",  "rmaps_base_cpus_per_rank",
                             "rmaps_rank_file_path",      "orte_rankfile"};
  const char* mapping = option("rmaps_base_mapping_policy");
  return std::ranges::any_of(names, option) || (mapping != nullptr && strcasestr(mapping, "pe=") != nullptr);
}

}  // namespace

void share_cores(World& world) {
  // Unasked, `mpirun` ties each of two ranks to a single core, and each of more to one socket, however much is idle.
  const cpu_set_t own = cores_of(0);
  const cpu_set_t launchers = cores_of(launcher());
  const int neighbours = static_cast<int>(seats_on_this_machine(world).size());
  if (!user_chose_cores() && CPU_COUNT(&own) < CPU_COUNT(&launchers) / neighbours)
    sched_setaffinity(0, sizeof launchers, &launchers);

  cpu_set_t all{};
  for (const Seat& seat : seats_on_this_machine(world)) CPU_OR(&all, &all, &seat.cores);
  runtime::share_machine(neighbours, CPU_COUNT(&all));
}

}  // namespace nnc::mpi
