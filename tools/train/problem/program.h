// An executable bound to a set of examples, and passes over all of them.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "compiler/executable.h"
#include "tools/train/problem/pools.h"
#include "tools/train/problem/problem.h"
#include "tools/train/problem/weights.h"

namespace nnc::train {

class Program {
 public:
  /// The batch shrinks to the set. Throws `Error` if the graph reads a field that the set lacks.
  Program(const Graph& graph, data::Set set, int64_t batch, Options options, runtime::Ranks& ranks = runtime::alone);

  /// Writes those of the graph's variables that `weights` has.
  void load(const Weights& weights);

  /// The same, freeing each as it goes.
  void load(Weights&& weights);

  /// Reads back those that the graph updates and `weights` has.
  void store(Weights& weights) const;

  /// Runs the whole set in order, and calls `visit(examples)` after each batch. Draws do not depend on the batch.
  template <class Visit>
  void run_all(const Counters& counters, Visit visit) {
    const std::span<const int32_t> rows = set_.rows;
    for (size_t first = 0; first < rows.size(); first += batch_) {
      const size_t count = std::min(batch_, rows.size() - first);
      executable.run(rows.subspan(first, count), counters, first);
      visit(count);
    }
  }

  /// The means of shared results over the whole set.
  std::vector<Vector> means(const std::vector<std::string>& results, const Counters& counters);

  /// A result of the last batch, for each of its `examples`, even if they share it.
  void read(const std::string& result, size_t examples, Vector& values) const;

  [[nodiscard]] const std::vector<int32_t>& rows() const { return set_.rows; }

  Executable executable;

 private:
  data::Set set_;
  size_t batch_;
  std::map<std::string, size_t> output_sizes_;  // for one example
};

/// A batch that fills the vector lanes and the cores, but keeps the graph's values to tens of megabytes.
int64_t inference_batch(const Graph& graph);

/// Throws `Error` if the graph reads a variable that `weights` lacks.
void require_variables(const Graph& graph, const Weights& weights);

/// The names of the results that hold the loss, the metrics, and the parts of each pool.
std::vector<std::string> score_results(const Stage& stage);

/// Measures a stage's loss and metrics over a set.
class Scorer {
 public:
  Scorer(const Model& model, const Stage& stage, const data::Set& set, const Options& options,
         std::optional<int64_t> batch = {}, runtime::Ranks& ranks = runtime::alone);

  Vector operator()(const Weights& weights, const Counters& counters);

  /// The same in two steps, for a caller that changes only some weights.
  void load(const Weights& some) { program_.load(some); }
  Vector run(const Counters& counters);

 private:
  std::vector<std::string> results_;
  Pools pools_;
  Graph graph_;
  Program program_;
};

/// Measures a stage's loss and metrics over a set, and the loss's gradient.
class Differentiator {
 public:
  struct Measure {
    Vector scores;
    std::vector<Vector> gradients;  // in the order of `Stage::trained`
  };

  Differentiator(const Model& model, const Stage& stage, const data::Set& set, const Options& options, int64_t batch,
                 runtime::Ranks& ranks = runtime::alone);

  Measure operator()(const Weights& weights, const Counters& counters);

 private:
  std::vector<std::string> results_;  // the scalars, then the gradients by the pools, then those by the parameters
  size_t scalars_;
  Pools pools_;
  Graph graph_;
  Program program_;
};

}  // namespace nnc::train
