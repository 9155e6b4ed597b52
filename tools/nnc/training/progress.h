// What training shows as it goes: a line for each epoch and, on a terminal, a bar.
#pragma once

#include <array>
#include <string>
#include <utility>
#include <vector>

#include "tools/nnc/commands.h"
#include "tools/nnc/json.h"
#include "tools/train/pace.h"
#include "tools/train/trainer.h"

namespace nnc::cli {

/// `loss`, each metric, then the same after `valid_` if the epoch was validated.
std::vector<std::pair<std::string, double>> named_scores(const Stage& stage, const train::Epoch& epoch);

class Progress {
 public:
  Progress(const Arguments& arguments, train::Trainer& trainer);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void begin_stage();

  /// Prints the epochs that have ended, and redraws the bar. Lines wait for it, so short epochs cost no system call.
  void update();

  void end_stage();

 private:
  void add_line(const train::Epoch& epoch);
  [[nodiscard]] std::string bar() const;
  void erase_bar();

  const Arguments& arguments_;
  train::Trainer& trainer_;
  bool has_bar_;
  bool bar_is_drawn_ = false;
  std::string lines_;
  std::vector<size_t> widths_;  // of the scores' columns, once they have a heading
  int64_t first_step_ = 0;
  train::Stopwatch stage_time_;
  train::Stopwatch epoch_time_;
  train::Stopwatch bar_time_;
};

/// Takes the trainer to its end, and calls `between` every few hundredths of a second. Stops if that returns false.
template <class Between>
bool run_stages(train::Trainer& trainer, Progress& progress, Between between) {
  while (trainer.begin_stage()) {
    progress.begin_stage();
    for (train::Pace pace; !trainer.stage_is_over();) {
      const train::Stopwatch watch;
      trainer.advance(pace.steps());
      const double seconds = watch.seconds();
      progress.update();

      // All ranks must take the same steps, so they keep their mean pace, and stop if any does.
      std::array<double, 2> sums{seconds, between() ? 0.0 : 1.0};
      trainer.ranks().sum({reinterpret_cast<std::byte*>(sums.data()), sizeof sums, sizeof(double)});
      pace.took(sums[0] / trainer.ranks().count);
      if (sums[1] > 0) return false;
    }
    progress.end_stage();
  }
  return true;
}

}  // namespace nnc::cli
