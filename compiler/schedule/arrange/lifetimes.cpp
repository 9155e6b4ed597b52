#include "compiler/schedule/arrange/lifetimes.h"

#include <algorithm>

namespace nnc::schedule {
namespace {

struct Use {
  const Access& access;
  bool writes;
  const Call& call;
  Interval now;
};

/// If one loop fills a dimension, how many of its latest indices are alive at once. Outside a scan's loop, its
/// first carry may be written and its last read.
std::optional<int64_t> indices_alive(const std::vector<Use>& uses, int dim) {
  const Loop* walker = nullptr;
  int64_t low = 0;
  int64_t high = 0;
  for (const Use& use : uses) {
    const Affine& index = use.access.index[dim];
    if (use.access.indirect == dim) return std::nullopt;
    if (index.terms.empty()) continue;
    const std::optional<Var> var = (index + -index.constant).plain();
    const Loop* loop = var ? loop_over(use.call.nest, *var) : nullptr;
    if (!loop || (walker && loop != walker)) return std::nullopt;
    low = walker ? std::min(low, index.constant) : index.constant;
    high = walker ? std::max(high, index.constant) : index.constant;
    walker = loop;
  }
  const auto fills = [&](const Use& use) { return use.writes && !use.access.index[dim].terms.empty(); };
  if (std::ranges::none_of(uses, fills)) return std::nullopt;

  const int64_t last = walker->reverse ? low : high + walker->length - 1;
  const auto is_served = [&](const Use& use) {
    const Affine& index = use.access.index[dim];
    return !index.terms.empty() || (kind_of(walker->var) == AxisKind::Time && (use.writes || index == last));
  };
  return std::ranges::all_of(uses, is_served) ? std::optional(high - low + 1) : std::nullopt;
}

class Lives {
 public:
  explicit Lives(const Partitioned& plan) : plan_(plan), calls_(calls_of(plan)), uses_(plan.buffers) {
    for (size_t index = 0; index < calls_.size(); ++index) {
      const Call& call = calls_[index];
      const Interval now{index, index};
      call.kernel.for_each_access(
          [&](const Access& access, bool writes) { uses_[access.buffer].push_back({access, writes, call, now}); });
      for (const Loop* loop : call.nest) loops_.try_emplace(loop, now).first->second.last = index;
      phases_.try_emplace(call.phase, now).first->second.last = index;
    }
  }

  [[nodiscard]] std::optional<Lifetime> of(BufferId id) const {
    const Buffer& buffer = plan_.buffers[id];
    const std::vector<Use>& uses = uses_[id];
    if (buffer.kind != Buffer::Kind::Temporary || uses.empty()) return std::nullopt;

    Lifetime life{uses.front().now, buffer.shape};
    bool lasts_one_group = false;
    for (int dim = 0; dim < std::ssize(buffer.shape); ++dim) {
      const std::optional<int64_t> alive = indices_alive(uses, dim);
      life.kept[dim] = alive.value_or(buffer.shape[dim]);
      lasts_one_group |= alive && buffer.dimensions[dim] == AxisKind::Group;
    }
    const auto replicates = [](const Use& use) {
      return use.writes && std::holds_alternative<Replicated>(use.call.split);
    };
    life.is_private = lasts_one_group || std::ranges::any_of(uses, replicates);
    for (const Use& use : uses) life.calls = life.calls.with(alive_for(use, lasts_one_group, life.is_private));
    return life;
  }

 private:
  /// The lifetime rule: for how long one use keeps a buffer's memory from any other.
  [[nodiscard]] Interval alive_for(const Use& use, bool lasts_one_group, bool is_private) const {
    // Other pieces may be anywhere in the phase.
    if (!is_private && plan_.pieces > 1) return phases_.at(use.call.phase);
    // A loop comes round again, which only a buffer that is new for each group can ignore.
    for (const Loop* loop : use.call.nest)
      if (!(lasts_one_group && loop->var == group_var)) return loops_.at(loop);
    return use.now;
  }

  const Partitioned& plan_;
  std::vector<Call> calls_;
  PerBuffer<std::vector<Use>> uses_;
  std::map<const Loop*, Interval> loops_;
  std::map<size_t, Interval> phases_;
};

}  // namespace

PerBuffer<std::optional<Lifetime>> lifetimes(const Partitioned& plan) {
  const Lives lives(plan);
  PerBuffer<std::optional<Lifetime>> all(plan.buffers);
  for (const BufferId id : plan.buffers.ids()) all[id] = lives.of(id);
  return all;
}

}  // namespace nnc::schedule
