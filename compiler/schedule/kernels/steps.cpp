#include "compiler/schedule/kernels/steps.h"

#include <algorithm>

namespace nnc::schedule {

Steps<Kernel> without_dead_stores(Steps<Kernel> steps, const Buffers& buffers) {
  PerBuffer<int> loads = count_loads(steps);
  std::vector<Kernel*> kernels;
  for_each_kernel(steps, [&](Kernel& kernel, const Nest&) { kernels.push_back(&kernel); });
  std::ranges::reverse(kernels);
  for (Kernel* kernel : kernels) {
    const auto count = [&](int change) {
      kernel->for_each_access([&](const Access& access, bool writes) { loads[access.buffer] += writes ? 0 : change; });
    };
    const auto is_dead = [&](const Store& store) {
      return buffers[store.access.buffer].is_internal() && loads[store.access.buffer] == 0;
    };
    if (std::erase_if(kernel->stores, is_dead) == 0) continue;
    count(-1);
    if (kernel->stores.empty()) kernel->reduction.reset();
    prune(*kernel);
    count(1);
  }
  return expand_kernels<Kernel>(std::move(steps), [](Kernel kernel, Steps<Kernel>& live) {
    if (!kernel.stores.empty()) live.emplace_back(std::move(kernel));
  });
}

}  // namespace nnc::schedule
