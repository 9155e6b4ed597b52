// The files that a training run writes, and when.
#pragma once

#include <optional>

#include "tools/nnc/training/start.h"
#include "tools/train/files/lock.h"
#include "tools/train/pace.h"
#include "tools/train/trainer.h"

namespace nnc::cli {

class Saver {
 public:
  /// Takes the lock on `-o`, before anything is read.
  explicit Saver(const Arguments& arguments);

  /// Throws `Error` if an output cannot be written, or would replace an input. The first checkpoint counts from now.
  void begin(const Start& start);

  [[nodiscard]] bool is_due() const;

  /// Writes the checkpoint, then the weights. Each is whole by itself, so a run may die between the two.
  void save(train::Trainer& trainer);

 private:
  const Arguments& arguments_;
  const Start* start_ = nullptr;
  std::optional<train::Lock> lock_;  // none for a device such as /dev/null, which gets no checkpoint either
  bool replaces_another_ = false;
  train::Stopwatch since_;
  double last_cost_ = 0;
};

}  // namespace nnc::cli
