#include "compiler/schedule/machine.h"

#include <cmath>

#include "ir/graph/op.h"

namespace nnc::schedule {

double Judge::draw() const { return op::hash(noise_->seed, draws_++) * 0x1p-32; }

double Judge::scrambled(double cycles) const { return cycles * std::exp2((2 * draw() - 1) * noise_->doublings); }

double read_cycles(const Machine& machine, double bytes, double since) {
  const Machine::Memory& memory = machine.memory;
  const auto l2 = static_cast<double>(machine.l2_bytes);
  const double vectors_per_cycle = since <= static_cast<double>(machine.l1_bytes) ? memory.l1_vectors_per_cycle
                                   : since <= l2                                  ? memory.l2_vectors_per_cycle
                                   : since <= l2 * memory.l3_in_l2s               ? memory.l3_vectors_per_cycle
                                                                                  : memory.main_vectors_per_cycle;
  return bytes / (vectors_per_cycle * machine.vector_bytes);
}

double stall_cycles(const Machine& machine, double bytes, double since) {
  if (since <= static_cast<double>(machine.l2_bytes)) return 0;
  return machine.memory.unhidden_per_vector_byte * machine.vector_bytes * read_cycles(machine, bytes, since);
}

}  // namespace nnc::schedule
