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
  /// Takes the lock on `-o`, before anything is read. Throws `Error` if a run that is unfinished there would be lost.
  explicit Saver(const Arguments& arguments);

  /// Throws `Error` if an output cannot be written, or would replace an input or weights that no other file has.
  /// The first checkpoint counts from now.
  void begin(const Start& start);

  /// A device or a pipe is written only once, at the end.
  [[nodiscard]] bool is_due(const train::Trainer& trainer) const;

  /// Writes the checkpoint, then the weights. Each is whole by itself, so a run may die between the two.
  void save(train::Trainer& trainer, const train::State& state);

  /// After a stage has diverged: puts the result of those before it back at `-o`, and says what is where.
  std::optional<std::string> fall_back();

 private:
  void find_own_weights();

  const Arguments& arguments_;
  const Start* start_ = nullptr;
  std::optional<train::Lock> lock_;  // none for a device such as /dev/null, which gets no checkpoint either
  train::RunFiles files_;
  std::filesystem::path refuge_;  // for the file that is at `-o`, until the first save has put it there
  train::Saved saved_;
  train::Stopwatch since_;
  double last_cost_ = 0;
};

}  // namespace nnc::cli
