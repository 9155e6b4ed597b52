// How the ranks on one machine divide its cores.
#pragma once

#include "tools/mpi/world.h"

namespace nnc::mpi {

/// After this, `runtime::available_cores` and `available_memory` give this rank's equal part.
void share_cores(World& world);

}  // namespace nnc::mpi
