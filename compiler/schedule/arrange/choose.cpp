#include "compiler/schedule/arrange/choose.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <queue>

namespace nnc::schedule {
namespace {

constexpr int most_rounds = 3;

// A chain starts only from an option that is not much dearer, and ends after this many moves that gain nothing.
constexpr double worth_trying = 1.2;
constexpr size_t longest_chain = 8;
constexpr double negligible_cycles = 1;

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
    repeat([&](int item) { return improve(item); });
    return choice();
  }

  Choice refine(const Choice& start) {
    for (int item = 0; item < std::ssize(items_); ++item) set(item, start.picks[item]);
    repeat([&](int item) {
      bool changed = false;
      for (int pick = 0; pick < std::ssize(items_[item]); ++pick)
        if (pick != picks_[item] && items_[item][pick].cycles < worth_trying * local_cycles(item))
          changed |= try_chain(item, pick);
      return changed;
    });
    return choice();
  }

 private:
  void repeat(const std::function<bool(int)>& change) {
    for (int round = 0, changes = 1; round < most_rounds && changes > 0; ++round) {
      changes = 0;
      for (int item = 0; item < std::ssize(items_); ++item) changes += change(item) ? 1 : 0;
    }
  }

  [[nodiscard]] Choice choice() const {
    Choice choice{picks_};
    for (size_t item = 0; item < items_.size(); ++item) choice.cycles += items_[item][picks_[item]].cycles;
    for (const auto& claims : claims_.items) choice.cycles += buffer_cycles(claims);
    return choice;
  }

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

  /// All that an item's pick can change.
  double local_cycles(int item) {
    double cycles = items_[item][picks_[item]].cycles;
    for (BufferId buffer : buffers_[item]) cycles += buffer_cycles(claims_[buffer]);
    return cycles;
  }

  /// Moves an item to its best option among those that are `allowed` once tried. Returns whether it moved.
  bool improve(int item, const std::function<bool()>& allowed = {}) {
    const int before = picks_[item];
    int best = before;
    double least = before == undecided || allowed ? std::numeric_limits<double>::infinity() : local_cycles(item);
    for (int pick = 0; pick < std::ssize(items_[item]); ++pick) {
      if (pick == before || items_[item][pick].cycles >= least) continue;
      set(item, pick);
      if (allowed && !allowed()) continue;
      if (const double cycles = local_cycles(item); cycles < least) {
        least = cycles;
        best = pick;
      }
    }
    set(item, best);
    return best != before;
  }

  /// A change may pay only once its neighbours follow. So they are made to, and the best stopping point is kept.
  bool try_chain(int first, int pick) {
    std::vector<std::pair<int, int>> undo;
    double change = 0;
    double best_change = -negligible_cycles;
    size_t best_length = 0;
    const auto move = [&](int item, const auto& how) {
      const int before = picks_[item];
      const double cycles = local_cycles(item);
      if (!how()) return;
      undo.emplace_back(item, before);
      change += local_cycles(item) - cycles;
      if (change < best_change) {
        best_change = change;
        best_length = undo.size();
      }
    };
    move(first, [&] {
      set(first, pick);
      return true;
    });
    for (size_t next = 0; next < undo.size() && undo.size() < best_length + longest_chain; ++next) {
      for (BufferId buffer : buffers_[undo[next].first]) {
        for (int other : users_[buffer]) {
          const double disagreement = buffer_cycles(claims_[buffer]);
          if (disagreement == 0 || std::ranges::count(undo, other, &std::pair<int, int>::first) > 0 ||
              !disagrees(other, undo[next].first, buffer))
            continue;
          move(other, [&] { return improve(other, [&] { return !disagrees(other, undo[next].first, buffer); }); });
        }
      }
    }
    for (; undo.size() > best_length; undo.pop_back()) set(undo.back().first, undo.back().second);
    return best_length > 0;
  }

  [[nodiscard]] bool disagrees(int item, int other, BufferId buffer) const {
    for (const Claim& mine : items_[item][picks_[item]].claims)
      for (const Claim& theirs : items_[other][picks_[other]].claims)
        if (mine.buffer == buffer && theirs.buffer == buffer && mine.dim != theirs.dim) return true;
    return false;
  }

  void spread() {
    // Neighbours of decided items come first, and the dearest first among them.
    std::priority_queue<std::tuple<bool, double, int>> queue;
    const auto offer_neighbours = [&](int item) {
      for (BufferId buffer : buffers_[item])
        for (int other : users_[buffer])
          if (picks_[other] == undecided) queue.emplace(true, cheapest_[other], other);
    };
    for (int item = 0; item < std::ssize(items_); ++item) {
      if (picks_[item] == undecided) {
        queue.emplace(false, cheapest_[item], item);
      } else {
        offer_neighbours(item);
      }
    }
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
  return search.refine(std::ranges::min(choices, {}, &Choice::cycles));
}

}  // namespace nnc::schedule
