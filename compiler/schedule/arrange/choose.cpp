#include "compiler/schedule/arrange/choose.h"

#include <algorithm>
#include <deque>
#include <limits>
#include <map>
#include <queue>

namespace nnc::schedule {
namespace {

constexpr int most_rounds = 3;

// A chain starts only from an option that is not much dearer, and ends after this many moves that gain nothing.
constexpr double worth_trying = 1.2;
constexpr size_t longest_chain = 8;
constexpr double negligible_cycles = 1;

// So that the search takes time in proportion to the plan, even if all of it reads one buffer.
constexpr size_t largest_circle = 24;

using Items = std::vector<std::vector<Option>>;

struct Claimant {
  int item = 0;
  Claim claim;  // a copy, so that a circle's claims lie side by side
};

/// Items that use one buffer, and pay where they disagree. A buffer with many users has a chain of circles, each of
/// which shares an item with the next.
struct Circle {
  BufferId buffer{};
  std::vector<int> items;
  std::vector<Claimant> claimants;  // by their picks
  std::optional<double> cycles;     // until those change
};

class Search {
 public:
  Search(const Items& items, const Disagreement& disagreement)
      : items_(items),
        disagreement_(disagreement),
        circles_of_(items.size()),
        routes_(items.size()),
        cheapest_(items.size()) {
    PerBuffer<Circle*> latest;
    const auto enter = [&](int item, Circle* circle) {
      circle->items.push_back(item);
      circles_of_[item].push_back(circle);
    };
    for (int item = 0; item < std::ssize(items); ++item) {
      cheapest_[item] = std::ranges::min_element(items[item], {}, &Option::cycles)->cycles;
      for (const Option& option : items[item]) {
        for (const Claim& claim : option.claims) {
          Circle*& circle = latest[claim.buffer];
          if (circle && circle->items.back() == item) continue;
          if (!circle || circle->items.size() == largest_circle) {
            const Circle* full = std::exchange(circle, &circles_.emplace_back(Circle{claim.buffer}));
            if (full) enter(full->items.back(), circle);
          }
          enter(item, circle);
        }
      }
    }
    for (size_t item = 0; item < items.size(); ++item) route_claims(item);
  }

  Choice from(const Seed& seed) {
    for (int item = 0; item < std::ssize(items_); ++item) set(item, std::nullopt);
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
  struct Route {
    const Claim* claim;
    Circle* circle;
  };

  void route_claims(size_t item) {
    std::multimap<BufferId, Circle*> circles;
    for (Circle* circle : circles_of_[item]) circles.emplace(circle->buffer, circle);
    for (const Option& option : items_[item]) {
      std::vector<Route>& routes = routes_[item].emplace_back();
      for (const Claim& claim : option.claims)
        for (auto [each, end] = circles.equal_range(claim.buffer); each != end; ++each)
          routes.push_back({&claim, each->second});
    }
  }

  void repeat(const std::function<bool(int)>& change) {
    for (int round = 0, changes = 1; round < most_rounds && changes > 0; ++round) {
      changes = 0;
      for (int item = 0; item < std::ssize(items_); ++item) changes += change(item) ? 1 : 0;
    }
  }

  Choice choice() {
    Choice choice;
    for (size_t item = 0; item < items_.size(); ++item)
      choice.cycles += items_[item][choice.picks.emplace_back(*picks_[item])].cycles;
    for (Circle& circle : circles_) choice.cycles += cycles_of(circle);
    return choice;
  }

  void set(int item, std::optional<int> pick) {
    for (const Route& route : routes_of(item)) {
      // An item tries its options in turn, so its claims are usually the last.
      std::vector<Claimant>& claimants = route.circle->claimants;
      claimants.erase(std::ranges::find(claimants.rbegin(), claimants.rend(), item, &Claimant::item).base() - 1);
      route.circle->cycles.reset();
    }
    picks_[item] = pick;
    for (const Route& route : routes_of(item)) {
      route.circle->claimants.push_back({item, *route.claim});
      route.circle->cycles.reset();
    }
  }

  [[nodiscard]] std::span<const Route> routes_of(int item) const {
    return picks_[item] ? routes_[item][*picks_[item]] : std::span<const Route>();
  }

  double cycles_of(Circle& circle) const {
    if (!circle.cycles) circle.cycles = disagreement_cycles(circle.claimants);
    return *circle.cycles;
  }

  [[nodiscard]] double disagreement_cycles(const std::vector<Claimant>& claimants) const {
    const auto differ = [](const Claimant& a, const Claimant& b) { return a.claim.wish != b.claim.wish; };
    if (std::ranges::adjacent_find(claimants, differ) == claimants.end()) return 0;
    const auto strength = [](const Claimant& each) { return std::pair(each.claim.writes, each.claim.amount); };
    const Claim& home = std::ranges::max_element(claimants, {}, strength)->claim;
    double cycles = 0;
    for (auto claimant = claimants.begin(); claimant != claimants.end(); ++claimant) {
      const Claim& claim = claimant->claim;
      const auto paid = [&](const Claimant& other) { return !other.claim.writes && other.claim.wish == claim.wish; };
      if (claim.wish != home.wish && (claim.writes || std::none_of(claimants.begin(), claimant, paid)))
        cycles += disagreement_(home, claim);
    }
    return cycles;
  }

  /// All that an item's pick can change.
  double local_cycles(int item) {
    double cycles = items_[item][*picks_[item]].cycles;
    for (Circle* circle : circles_of_[item]) cycles += cycles_of(*circle);
    return cycles;
  }

  /// Moves an item to its best option among those that are `allowed` once tried. Returns whether it moved.
  bool improve(int item, const std::function<bool()>& allowed = {}) {
    const std::optional<int> before = picks_[item];
    std::optional<int> best = before;
    double least = !before || allowed ? std::numeric_limits<double>::infinity() : local_cycles(item);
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
      const int before = *picks_[item];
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
      for (Circle* circle : circles_of_[undo[next].first]) {
        for (int other : circle->items) {
          if (cycles_of(*circle) == 0 || std::ranges::count(undo, other, &std::pair<int, int>::first) > 0 ||
              !disagrees(other, undo[next].first, *circle))
            continue;
          move(other, [&] { return improve(other, [&] { return !disagrees(other, undo[next].first, *circle); }); });
        }
      }
    }
    for (; undo.size() > best_length; undo.pop_back()) set(undo.back().first, undo.back().second);
    return best_length > 0;
  }

  static bool disagrees(int item, int other, const Circle& circle) {
    for (const Claimant& mine : circle.claimants)
      for (const Claimant& theirs : circle.claimants)
        if (mine.item == item && theirs.item == other && mine.claim.wish != theirs.claim.wish) return true;
    return false;
  }

  void spread() {
    // Neighbours of decided items come first, and the dearest first among them.
    std::priority_queue<std::tuple<bool, double, int>> queue;
    std::vector<bool> is_offered(items_.size());
    const auto offer_neighbours = [&](int item) {
      for (const Circle* circle : circles_of_[item])
        for (int other : circle->items)
          if (!picks_[other] && !is_offered[other]) {
            is_offered[other] = true;
            queue.emplace(true, cheapest_[other], other);
          }
    };
    for (int item = 0; item < std::ssize(items_); ++item) {
      if (!picks_[item]) {
        queue.emplace(false, cheapest_[item], item);
      } else {
        offer_neighbours(item);
      }
    }
    while (!queue.empty()) {
      const int item = std::get<int>(queue.top());
      queue.pop();
      if (picks_[item]) continue;
      improve(item);
      offer_neighbours(item);
    }
  }

  const Items& items_;
  const Disagreement& disagreement_;
  std::deque<Circle> circles_;
  std::vector<std::vector<Circle*>> circles_of_;         // each item
  std::vector<std::vector<std::vector<Route>>> routes_;  // for each option of each item
  std::vector<double> cheapest_;
  Seed picks_ = Seed(items_.size());
};

}  // namespace

Choice choose(const Items& items, const std::vector<Seed>& seeds, const Disagreement& disagreement) {
  Search search(items, disagreement);
  std::vector<Choice> choices;
  for (const Seed& seed : seeds) choices.push_back(search.from(seed));
  return search.refine(std::ranges::min(choices, {}, &Choice::cycles));
}

}  // namespace nnc::schedule
