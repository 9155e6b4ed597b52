#include "tools/mpi/cores.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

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

/// `mpirun` passes its options for placing ranks on in these variables.
bool user_placed_ranks() {
  constexpr std::array names{"OMPI_MCA_hwloc_base_binding_policy", "OMPI_MCA_hwloc_base_cpu_list",
                             "OMPI_MCA_hwloc_base_cpu_set", "OMPI_MCA_rmaps_base_mapping_policy",
                             "OMPI_MCA_orte_rankfile"};
  return std::ranges::any_of(names, [](const char* name) { return std::getenv(name) != nullptr; });
}

}  // namespace

void share_cores(World& world) {
  // Unasked, `mpirun` ties each of two ranks to a single core, and each of more to one socket, however much is idle.
  const cpu_set_t own = cores_of(0);
  const cpu_set_t launchers = cores_of(getppid());
  const int neighbours = static_cast<int>(seats_on_this_machine(world).size());
  if (!user_placed_ranks() && CPU_COUNT(&own) < CPU_COUNT(&launchers) / neighbours)
    sched_setaffinity(0, sizeof launchers, &launchers);

  cpu_set_t all{};
  for (const Seat& seat : seats_on_this_machine(world)) CPU_OR(&all, &all, &seat.cores);
  runtime::share_machine(neighbours, CPU_COUNT(&all));
}

}  // namespace nnc::mpi
