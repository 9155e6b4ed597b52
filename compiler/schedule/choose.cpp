#include "compiler/schedule/choose.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <queue>

namespace nnc::schedule {
namespace {

constexpr int most_rounds = 4;

using Items = std::vector<std::vector<Option>>;

class Search {
 public:
  Search(const Plan& plan, const Items& items, const Disagreement& disagreement)
      : items_(items),
        disagreement_(disagreement),
        claims_(plan),
        users_(plan),
        buffers_(items.size()),
        cheapest_(items.size()) {
    for (int item = 0; item < std::ssize(items); ++item) {
      cheapest_[item] = std::ranges::min(items[item], {}, &Option::cycles).cycles;
      for (const Option& option : items[item]) {
        for (const Claim& claim : option.claims) {
          if (std::ranges::count(buffers_[item], claim.buffer) > 0) continue;
          buffers_[item].push_back(claim.buffer);
          users_[claim.buffer].push_back(item);
        }
      }
    }
  }

  Choice from(const std::vector<int>& seed) {
    for (auto& claims : claims_.items) claims.clear();
    picks_.assign(items_.size(), undecided);
    for (int item = 0; item < std::ssize(items_); ++item) set(item, seed[item]);
    spread();
    for (int round = 0, changes = 1; round < most_rounds && changes > 0; ++round) {
      changes = 0;
      for (int item = 0; item < std::ssize(items_); ++item) changes += improve(item) ? 1 : 0;
    }

    Choice choice{picks_};
    for (size_t item = 0; item < items_.size(); ++item) choice.cycles += items_[item][picks_[item]].cycles;
    for (const auto& claims : claims_.items) choice.cycles += buffer_cycles(claims);
    return choice;
  }

 private:
  void set(int item, int pick) {
    if (picks_[item] != undecided)
      for (const Claim& claim : items_[item][picks_[item]].claims) std::erase(claims_[claim.buffer], &claim);
    picks_[item] = pick;
    if (pick != undecided)
      for (const Claim& claim : items_[item][pick].claims) claims_[claim.buffer].push_back(&claim);
  }

  [[nodiscard]] double buffer_cycles(const std::vector<const Claim*>& claims) const {
    if (claims.size() < 2) return 0;
    const Claim& home = **std::ranges::max_element(
        claims, {}, [](const Claim* claim) { return std::pair(claim->writes, claim->amount); });
    double cycles = 0;
    for (auto claim = claims.begin(); claim != claims.end(); ++claim) {
      const auto paid = [&](const Claim* other) { return !other->writes && other->dim == (*claim)->dim; };
      if ((*claim)->dim != home.dim && ((*claim)->writes || std::none_of(claims.begin(), claim, paid)))
        cycles += disagreement_(home, **claim);
    }
    return cycles;
  }

  /// Moves an item to its best option, given the others. Returns whether it moved.
  bool improve(int item) {
    const int before = picks_[item];
    int best = undecided;
    double least = std::numeric_limits<double>::infinity();
    for (int pick = 0; pick < std::ssize(items_[item]); ++pick) {
      double cycles = items_[item][pick].cycles;
      if (cycles > least) continue;
      set(item, pick);
      for (BufferId buffer : buffers_[item]) cycles += buffer_cycles(claims_[buffer]);
      if (cycles < least || (cycles == least && pick == before)) least = cycles, best = pick;
    }
    set(item, best);
    return best != before;
  }

  void spread() {
    // Neighbours of decided items come first, and the dearest first among them.
    std::priority_queue<std::tuple<bool, double, int>> queue;
    const auto offer_neighbours = [&](int item) {
      for (BufferId buffer : buffers_[item])
        for (int other : users_[buffer])
          if (picks_[other] == undecided) queue.emplace(true, cheapest_[other], other);
    };
    for (int item = 0; item < std::ssize(items_); ++item)
      picks_[item] == undecided ? void(queue.emplace(false, cheapest_[item], item)) : offer_neighbours(item);
    while (!queue.empty()) {
      const int item = std::get<int>(queue.top());
      queue.pop();
      if (picks_[item] != undecided) continue;
      improve(item);
      offer_neighbours(item);
    }
  }

  const Items& items_;
  const Disagreement& disagreement_;
  PerBuffer<std::vector<const Claim*>> claims_;
  PerBuffer<std::vector<int>> users_;
  std::vector<std::vector<BufferId>> buffers_;  // that any option of each item claims
  std::vector<double> cheapest_;
  std::vector<int> picks_;
};

}  // namespace

Choice choose(const Plan& plan, const Items& items, const std::vector<std::vector<int>>& seeds,
              const Disagreement& disagreement) {
  Search search(plan, items, disagreement);
  std::vector<Choice> choices;
  for (const std::vector<int>& seed : seeds) choices.push_back(search.from(seed));
  return std::ranges::min(choices, {}, &Choice::cycles);
}

}  // namespace nnc::schedule
