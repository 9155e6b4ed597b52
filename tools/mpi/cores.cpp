#include "tools/mpi/cores.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <string>

#include "runtime/machine.h"
#include "tools/mpi/binding.h"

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

std::vector<std::string> words_of_launcher() {
  std::ifstream command("/proc/" + std::to_string(launcher()) + "/cmdline");
  std::vector<std::string> words;
  for (std::string word; getline(command, word, '\0');) words.push_back(word);
  return words;
}

/// Only the ranks on `mpirun`'s own machine see its words.
bool user_chose_cores(World& world) {
  const std::vector<std::string> answers = world.gather(chooses_cores(words_of_launcher()) ? "yes" : "");
  return std::ranges::count(answers, "yes") > 0;
}

}  // namespace

void share_cores(World& world) {
  // Unasked, `mpirun` ties each of two ranks to a single core, and each of more to one socket, however much is idle.
  const cpu_set_t own = cores_of(0);
  const cpu_set_t launchers = cores_of(launcher());
  const int neighbours = static_cast<int>(seats_on_this_machine(world).size());
  if (!user_chose_cores(world) && CPU_COUNT(&own) < CPU_COUNT(&launchers) / neighbours)
    sched_setaffinity(0, sizeof launchers, &launchers);

  cpu_set_t all{};
  for (const Seat& seat : seats_on_this_machine(world)) CPU_OR(&all, &all, &seat.cores);
  runtime::share_machine(neighbours, CPU_COUNT(&all));
}

}  // namespace nnc::mpi
