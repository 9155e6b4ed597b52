#include "runtime/ranks.h"

#include <map>

namespace nnc::runtime {

Team::Interlude exchanger(Ranks& ranks, std::span<const Exchange> exchanges, std::byte* arena) {
  if (exchanges.empty()) return {};
  struct Due {
    std::vector<Exchange> starts, ends;
  };
  std::map<size_t, Due> by_phases_done;
  for (const Exchange& exchange : exchanges) {
    by_phases_done[exchange.ready].starts.push_back(exchange);
    by_phases_done[exchange.needed].ends.push_back(exchange);
  }
  return [&ranks, arena, by_phases_done](size_t phases_done) {
    const auto due = by_phases_done.find(phases_done);
    if (due == by_phases_done.end()) return;
    for (const Exchange& each : due->second.starts) ranks.start_sum(arena + each.offset, each.count, each.element);
    for (const Exchange& each : due->second.ends) ranks.finish_sum(arena + each.offset);
  };
}

}  // namespace nnc::runtime
