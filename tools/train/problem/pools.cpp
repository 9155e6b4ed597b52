#include "tools/train/problem/pools.h"

#include <utility>

#include "ir/graph/copy.h"
#include "ir/graph/dependence.h"
#include "ir/graph/evaluate.h"
#include "tools/train/problem/problem.h"

namespace nnc::train {

Pools::Pools(const Model& model, const Stage& stage) : size_(stage.pools.size()), formulas_(1 + stage.metrics.size()) {
  if (size_ == 0) return;
  std::vector<ValueId> pools;
  for (const Pool& pool : stage.pools) pools.push_back(pool.value);
  const Marks pooled = downstream(model.graph, pools, Path::Any);
  for (const Pool& pool : stage.pools) {
    if (pooled[index_of(pool.numerator)] || pooled[index_of(pool.denominator)]) need_one_pass_ = false;
  }
  const std::vector<ValueId> scores = values_of(scores_of(stage));
  for (size_t i = 0; i < scores.size(); ++i) {
    if (!pooled[index_of(scores[i])]) continue;
    formulas_[i] = cut(model.graph, pools, {scores[i]});
    if (formulas_[i]->inputs().size() == size_) continue;
    formulas_[i] = nullptr;
    need_one_pass_ = false;
  }
}

void Pools::to_scores(Vector& means) const {
  std::vector<Tensor> values;
  for (size_t pool = 0; pool < size_; ++pool) values.push_back({{}, {value_of(means, pool)}});
  means.resize(formulas_.size());
  for (size_t i = 0; i < means.size(); ++i) {
    if (formulas_[i]) means[i] = evaluate_in_order(*formulas_[i], values).front().values.front();
  }
}

bool Pools::revise(const Vector& means, std::span<const double> derivatives) {
  Weights found;
  for (size_t pool = 0; pool < size_; ++pool) {
    found[transforms::pool_value(pool)].values = Vector{value_of(means, pool)};
    if (derivatives.empty()) continue;
    found[transforms::pool_slope(pool)].values = Vector{per_denominator(derivatives[pool], means, pool)};
  }
  return std::exchange(given_, found) != found;
}

double Pools::per_denominator(double value, const Vector& means, size_t pool) const {
  const double denominator = means[formulas_.size() + 2 * pool + 1];
  return denominator == 0 ? 0 : value / denominator;
}

double Pools::value_of(const Vector& means, size_t pool) const {
  return per_denominator(means[formulas_.size() + 2 * pool], means, pool);
}

}  // namespace nnc::train
