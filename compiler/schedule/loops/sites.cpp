#include "compiler/schedule/loops/sites.h"

#include <utility>

namespace nnc::schedule {

std::vector<Site> sites_of(const Plan& plan, const Tile& tile, std::optional<Var> lane) {
  const int width = lane ? plan.width() : 1;
  std::vector<Site> sites{{.lane = lane, .width = width, .valid = width}};
  for (const Stretch& stretch : tile) {
    for (const Site& outer : std::exchange(sites, {})) {
      for (int index = 0; index < stretch.count; ++index) {
        Site& site = sites.emplace_back(outer);
        site.at[stretch.var] = stretch.first + int64_t{index} * stretch.step;
        if (stretch.var == lane && index == stretch.count - 1) site.valid = stretch.valid;
      }
    }
  }
  return sites;
}

}  // namespace nnc::schedule
