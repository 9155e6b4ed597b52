// The choices that are made by trying the passes from `group_batch` to `partition` with each.
#pragma once

#include <functional>

#include "compiler/schedule/stages.h"
#include "ir/options.h"

namespace nnc::schedule {

struct Trial {
  Groups groups;
  bool weights_by_rows = false;
};

/// What `arrange` makes of the trial that seems cheapest. The options' threads only speed the search.
Ordered cheapest_trial(const Machine& machine, const Options& options,
                       const std::function<Ordered(const Trial&)>& arrange);

}  // namespace nnc::schedule
