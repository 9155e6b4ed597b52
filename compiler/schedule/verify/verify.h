// Checks a plan against rules that any right one keeps. They are written afresh, and share no logic with the passes.
#pragma once

#include <stdexcept>
#include <string>

#include "compiler/schedule/stages.h"

namespace nnc::schedule {

struct UnsoundPlan : std::logic_error {
  using std::logic_error::logic_error;
};

/// Each throws `UnsoundPlan` at the first fault, and checks all that those before it do.
void verify(const Fused& plan);
void verify(const Grouped& plan);
void verify(const Vectorized& plan);
void verify(const Tiled& plan);
void verify(const Ordered& plan);
void verify(const Partitioned& plan);
void verify(const Plan& plan, const SharedArena& arena = {});

template <class Stage>
Stage verified(const std::string& pass, Stage plan, const auto&... context) {
  try {
    verify(plan, context...);
  } catch (const UnsoundPlan& fault) {
    throw UnsoundPlan("the pass `" + pass + "` broke the plan: " + fault.what());
  }
  return plan;
}

}  // namespace nnc::schedule
