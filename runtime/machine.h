// How much of this machine the process may use.
#pragma once

#include <cstddef>

namespace nnc::runtime {

/// The cores in the affinity mask, or fewer if a cgroup's quota pays for fewer.
int available_cores();

/// Bytes: the least of the machine's memory, its cgroups' limits and the process's own.
size_t available_memory();

/// From now on those two give this process's part of what several have between them, on this many cores.
void share_machine(int processes, int cores);

}  // namespace nnc::runtime
