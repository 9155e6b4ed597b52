// Where a training run starts: afresh, or at its checkpoint.
#pragma once

#include <optional>

#include "tools/nnc/commands.h"
#include "tools/train/files/saved.h"

namespace nnc::cli {

struct Start {
  train::Problem problem;
  train::Setup setup;
  train::State state;
  std::optional<train::Saved> resumed;
};

/// Throws `Error` unless every rank starts at the same place.
Start start(const Arguments& arguments, runtime::Ranks& ranks);

}  // namespace nnc::cli
