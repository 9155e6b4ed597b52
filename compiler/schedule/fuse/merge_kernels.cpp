// Fusion of whole kernels. By this one rule, biases, activations, their derivatives and the optimizer's update all
// land in the epilogues of products, and variables are updated in place.
#include <algorithm>
#include <deque>
#include <set>
#include <unordered_map>

#include "compiler/schedule/fuse/join.h"
#include "compiler/schedule/kernels/footprint.h"
#include "compiler/schedule/passes.h"

namespace nnc::schedule {
namespace {

// A reader that waits for so many steps since its producer almost surely waits for the producer through them.
// Looking at more would take time that grows with the square of a model's size.
constexpr size_t most_looks = 1024;

class Merger {
 public:
  Merger(const Buffers& buffers, const Machine& machine) : buffers_(buffers), machine_(machine) {}

  void run(Steps<Kernel>& steps) {
    for (Step<Kernel>& step : std::exchange(steps, {})) {
      if (auto* loop = std::get_if<Repeated<Kernel>>(&step)) Merger(buffers_, machine_).run(loop->body);
      Entry* entry = order_.emplace_back(&entries_.emplace_back(Entry{.position = order_.size()}));
      fill(*entry, std::move(step));
      for (const Touch& touch : entry->footprint)
        users_[touch.buffer].is_overwritten |= touch.writes && !users_[touch.buffer].readers.empty();
      while (entry) entry = merge_upwards(*entry);
    }
    for (Entry* entry : order_)
      if (entry->step) steps.push_back(*std::move(entry->step));
  }

 private:
  struct Entry {
    size_t position = 0;
    std::optional<Step<Kernel>> step;  // none once it is merged into another
    Footprint footprint;
  };

  struct Users {
    std::set<Entry*> readers, writers;
    bool is_overwritten = false;  // after a read; if not, no writer waits for a reader
  };

  void fill(Entry& entry, std::optional<Step<Kernel>> step) {
    for (const Touch& touch : entry.footprint) users_of(touch.buffer, touch.writes).erase(&entry);
    entry.footprint = step ? footprint_of(*step) : Footprint{};
    entry.step = std::move(step);
    for (const Touch& touch : entry.footprint) users_of(touch.buffer, touch.writes).insert(&entry);
  }

  std::set<Entry*>& users_of(BufferId buffer, bool writes) {
    return writes ? users_[buffer].writers : users_[buffer].readers;
  }

  /// The positions of the earlier steps that this one must stay after.
  std::set<size_t> predecessors(const Entry& entry) {
    std::set<size_t> found;
    for (const Touch& touch : entry.footprint) {
      const auto conflicts = [&](const Touch& other) { return conflict(touch, other); };
      const Users& users = users_[touch.buffer];
      for (const bool writes : {true, false}) {
        if (!writes && !(touch.writes && users.is_overwritten)) continue;
        const std::set<Entry*>& others = writes ? users.writers : users.readers;
        looks_ += others.size();
        for (const Entry* other : others)
          if (other->position < entry.position && std::ranges::any_of(other->footprint, conflicts))
            found.insert(other->position);
      }
    }
    return found;
  }

  /// Walks back from a kernel through the steps that must stay before it. A producer that none of those needs can
  /// take it in. Returns the joined kernel.
  Entry* merge_upwards(Entry& reader) {
    if (!std::holds_alternative<Kernel>(*reader.step)) return nullptr;
    std::set<size_t> unvisited = predecessors(reader);
    std::set<size_t> hosts = unvisited;
    std::set<size_t> needed;
    for (looks_ = 0; !hosts.empty() && looks_ <= most_looks;) {
      Entry& entry = *order_[unvisited.extract(std::prev(unvisited.end())).value()];
      const auto* producer = hosts.erase(entry.position) > 0 ? std::get_if<Kernel>(&*entry.step) : nullptr;
      if (auto joined = producer ? join(buffers_, machine_, *producer, std::get<Kernel>(*reader.step)) : std::nullopt) {
        fill(reader, std::nullopt);
        fill(entry, std::move(*joined));
        move_before(entry.position, needed);
        return &entry;
      }
      needed.insert(entry.position);
      for (const size_t position : predecessors(entry)) {
        unvisited.insert(position);
        hosts.erase(position);
      }
    }
    return nullptr;
  }

  /// The steps that the reader needs move up, so the joined kernel stays as early as it can.
  void move_before(size_t host, const std::set<size_t>& needed) {
    if (needed.empty()) return;
    const auto first = order_.begin() + host;
    const auto last = order_.begin() + *needed.rbegin() + 1;
    std::stable_partition(first, last, [&](const Entry* entry) { return needed.contains(entry->position); });
    for (auto entry = first; entry != last; ++entry) (*entry)->position = entry - order_.begin();
  }

  const Buffers& buffers_;
  const Machine& machine_;
  std::deque<Entry> entries_;
  std::vector<Entry*> order_;
  std::unordered_map<BufferId, Users> users_;
  size_t looks_ = 0;  // at other steps, for the current reader
};

}  // namespace

Fused merge_kernels(Fused plan, const Machine& machine) {
  Merger(plan.buffers, machine).run(plan.steps);
  plan.steps = without_dead_stores(std::move(plan.steps), plan.buffers);
  return plan;
}

}  // namespace nnc::schedule
