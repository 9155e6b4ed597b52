// Fusion of whole kernels. By this one rule, biases, activations, their derivatives and the optimizer's update all
// land in the epilogues of products, and variables are updated in place.
#include <algorithm>
#include <memory>

#include "compiler/schedule/footprint.h"
#include "compiler/schedule/steps.h"

namespace nnc::schedule {
namespace {

// Past this, a loop body spills its registers and is slow to compile.
constexpr size_t most_exprs = 160;

size_t parallel_axes(const Kernel& kernel) { return std::ranges::count(kernel.axes, false, &Axis::reduced); }

/// Renames the guest's axes to the host's, such that two accesses are to the same element, if any renaming does.
std::optional<Substitution> align(const Kernel& host, const Access& hosts, const Kernel& guest, const Access& guests) {
  Substitution vars;
  std::vector<Var> taken;
  for (size_t dim = 0; dim < hosts.index.size(); ++dim) {
    for (const auto& [var, coefficient] : guests.index[dim].terms) {
      const Axis* axis = guest.find_axis(var);
      for (const Affine::Term& term : hosts.index[dim].terms) {
        const Axis* match = host.find_axis(term.var);
        if (!axis || !match || match->reduced || match->extent != axis->extent || term.coefficient != coefficient ||
            vars.contains(var) || std::ranges::count(taken, term.var) > 0)
          continue;
        vars[var] = Affine::of(term.var);
        taken.push_back(term.var);
      }
    }
  }
  if (vars.size() != guest.axes.size() || vars.size() != parallel_axes(host)) return std::nullopt;
  return vars;
}

/// Whether wherever the two kernels conflict, it is at one element for each point, and outside any reduction's term.
bool meet_only_pointwise(const Plan& plan, const Kernel& host, const Kernel& guest) {
  struct Use {
    const Access* access;
    Touch touch;
    bool is_pointwise;
  };
  const auto uses_of = [&](const Kernel& kernel) {
    std::vector<Use> uses;
    const std::vector<bool> in_term = kernel.in_term();
    for (size_t id = 0; id < kernel.exprs.size(); ++id)
      if (const Access* load = kernel.exprs[id].load())
        uses.push_back({load, touch_of(kernel, *load, false), !in_term[id] && !load->indirect});
    for (const Store& store : kernel.stores) {
      const bool is_final = !store.accumulates && plan[store.access.buffer].kind != Buffer::Kind::Summed;
      uses.push_back({&store.access, touch_of(kernel, store.access, true), is_final});
    }
    return uses;
  };
  const std::vector<Use> guests = uses_of(guest);
  for (const Use& a : uses_of(host))
    for (const Use& b : guests)
      if (conflict(a.touch, b.touch) &&
          !(a.is_pointwise && b.is_pointwise && *a.access == *b.access && a.touch.writes != b.touch.writes))
        return false;
  return true;
}

/// One kernel that does the work of `first` and then `second`, which loads what `first` stores.
std::optional<Kernel> join(const Plan& plan, const Kernel& first, const Store& store, const Kernel& second,
                           const Access& load) {
  if ((first.reduction && second.reduction) || first.exprs.size() + second.exprs.size() > most_exprs)
    return std::nullopt;
  const bool first_hosts = !second.reduction;
  const Kernel& host = first_hosts ? first : second;
  const Kernel& guest = first_hosts ? second : first;
  const auto vars = first_hosts ? align(host, store.access, guest, load) : align(host, load, guest, store.access);
  if (!vars) return std::nullopt;
  Kernel renamed = rewrite(guest, *vars);
  renamed.axes = host.axes;
  if (!meet_only_pointwise(plan, host, renamed)) return std::nullopt;

  Kernel joined = first_hosts ? first : renamed;
  joined.origin = host.origin;
  const std::vector<Store> earlier = joined.stores;
  append_kernel(joined, first_hosts ? renamed : second, {}, [&](const Expr& expr) -> std::optional<ExprId> {
    const auto found = std::ranges::find(earlier, *expr.load(), &Store::access);
    return found == earlier.end() ? std::nullopt : std::optional(found->value);
  });
  return joined;
}

class Merger {
 public:
  explicit Merger(const Plan& plan) : plan_(plan), later_(plan) {}

  void run(Block& block) {
    for (Step& step : std::exchange(block, {})) {
      if (auto* loop = std::get_if<Loop>(&step)) Merger(plan_).run(loop->body);
      Footprint footprint = footprint_of(step);
      entries_.push_back(std::make_unique<Entry>(Entry{std::move(step), std::move(footprint)}));
      for (std::optional<size_t> position = entries_.size() - 1; position;) position = merge_upwards(*position);
    }
    for (auto& entry : entries_) block.push_back(std::move(entry->step));
  }

 private:
  struct Entry {
    Step step;
    Footprint footprint;
  };

  /// Walks back from a kernel, gathering the steps that must stay before it. A producer that none of those needs can
  /// take it in. Returns where the joined kernel stands.
  std::optional<size_t> merge_upwards(size_t position) {
    const auto* reader = std::get_if<Kernel>(&entries_[position]->step);
    // The copy to examples' results stays apart, so that it can transpose them.
    if (!reader || plan_[reader->stores[0].access.buffer].is_examples_result()) return std::nullopt;
    for (BufferId buffer : std::exchange(marked_, {})) later_[buffer].clear();
    std::vector<bool> needed(position);
    mark(position, true);
    for (size_t earlier = position; earlier-- > 0;) {
      const auto [by_reader, by_others] = conflicts(earlier);
      if (by_reader && !by_others) {
        if (std::optional<Kernel> joined = try_join(entries_[earlier]->step, *reader))
          return replace(earlier, position, needed, std::move(*joined));
      }
      needed[earlier] = by_reader || by_others;
      if (needed[earlier]) mark(earlier, false);
    }
    return std::nullopt;
  }

  void mark(size_t position, bool is_reader) {
    for (const Touch& touch : entries_[position]->footprint) {
      later_[touch.buffer].emplace_back(&touch, is_reader);
      marked_.push_back(touch.buffer);
    }
  }

  std::pair<bool, bool> conflicts(size_t position) {
    std::pair<bool, bool> found;
    for (const Touch& touch : entries_[position]->footprint)
      for (const auto& [other, is_reader] : later_[touch.buffer])
        if (conflict(touch, *other)) (is_reader ? found.first : found.second) = true;
    return found;
  }

  /// A field's layout would decide the lanes of all that it is merged with, so only its own conversion is.
  [[nodiscard]] bool is_held_by_field(const Kernel& producer, const Kernel& reader) const {
    const auto loads_field = [&](const Expr& expr) {
      return expr.load() && plan_[expr.load()->buffer].kind == Buffer::Kind::Field;
    };
    const auto loads_examples = [&](const Expr& expr) { return expr.load() && plan_[expr.load()->buffer].grouped; };
    return std::ranges::any_of(producer.exprs, loads_field) &&
           (reader.reduction || std::ranges::count_if(reader.exprs, loads_examples) > 1);
  }

  [[nodiscard]] std::optional<Kernel> try_join(const Step& step, const Kernel& reader) const {
    const auto* producer = std::get_if<Kernel>(&step);
    if (!producer || is_held_by_field(*producer, reader)) return std::nullopt;
    for (const Store& store : producer->stores)
      for (const Expr& expr : reader.exprs)
        if (expr.load() && expr.load()->buffer == store.access.buffer)
          if (auto joined = join(plan_, *producer, store, reader, *expr.load())) return joined;
    return std::nullopt;
  }

  /// The steps that the reader needs move up, so the joined kernel stays as early as it can.
  size_t replace(size_t producer, size_t reader, const std::vector<bool>& needed, Kernel joined) {
    std::vector<std::unique_ptr<Entry>> before;
    std::vector<std::unique_ptr<Entry>> after;
    for (size_t between = producer + 1; between < reader; ++between)
      (needed[between] ? before : after).push_back(std::move(entries_[between]));
    Step step = std::move(joined);
    Footprint footprint = footprint_of(step);
    before.push_back(std::make_unique<Entry>(Entry{std::move(step), std::move(footprint)}));
    std::ranges::move(after, std::ranges::move(before, entries_.begin() + producer).out);
    entries_.erase(entries_.begin() + reader);
    return producer + before.size() - 1;
  }

  const Plan& plan_;
  std::vector<std::unique_ptr<Entry>> entries_;
  PerBuffer<std::vector<std::pair<const Touch*, bool>>> later_;
  std::vector<BufferId> marked_;
};

}  // namespace

void merge_kernels(Plan& plan) {
  Merger(plan).run(plan.steps);
  drop_dead_stores(plan);
}

}  // namespace nnc::schedule
