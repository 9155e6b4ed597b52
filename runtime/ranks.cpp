#include "runtime/ranks.h"

#include <map>
#include <set>

namespace nnc::runtime {

Team::Interlude exchanger(Ranks& ranks, std::span<const Exchange> exchanges, std::byte* arena) {
  if (exchanges.empty()) return {};
  struct Due {
    std::vector<Floats> sums, starts, ends;
  };
  std::set<size_t> waits;
  for (const Exchange& exchange : exchanges) waits.insert(exchange.needed);
  std::map<size_t, Due> by_phases_done;
  for (const auto& [offset, bytes, width, ready, needed] : exchanges) {
    const Floats floats{arena + offset, bytes, static_cast<int>(width)};
    // Where the program is about to wait anyway, the plain way is the quicker.
    if (waits.contains(ready)) {
      by_phases_done[ready].sums.push_back(floats);
    } else {
      by_phases_done[ready].starts.push_back(floats);
      by_phases_done[needed].ends.push_back(floats);
    }
  }
  return [&ranks, by_phases_done](size_t phases_done) {
    const auto due = by_phases_done.find(phases_done);
    if (due == by_phases_done.end()) return;
    for (const Floats& floats : due->second.sums) ranks.sum(floats);
    for (const Floats& floats : due->second.starts) ranks.start_sum(floats);
    for (const Floats& floats : due->second.ends) ranks.finish_sum(floats);
  };
}

}  // namespace nnc::runtime
