#include "compiler/schedule/fuse/join.h"

#include <algorithm>

#include "compiler/schedule/kernels/footprint.h"

namespace nnc::schedule {
namespace {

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
bool meet_only_pointwise(const Buffers& buffers, const Kernel& host, const Kernel& guest) {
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
      const bool is_final = !store.accumulates && buffers[store.access.buffer].kind != Buffer::Kind::Summed;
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
std::optional<Kernel> join_at(const Buffers& buffers, const Kernel& first, const Store& store, const Kernel& second,
                              const Access& load) {
  const bool first_hosts = !second.reduction;
  const Kernel& host = first_hosts ? first : second;
  const Kernel& guest = first_hosts ? second : first;
  const auto vars = first_hosts ? align(host, store.access, guest, load) : align(host, load, guest, store.access);
  if (!vars) return std::nullopt;
  Kernel renamed = rewrite(guest, *vars);
  renamed.axes = host.axes;
  if (!meet_only_pointwise(buffers, host, renamed)) return std::nullopt;

  Kernel joined = first_hosts ? first : renamed;
  joined.origin = host.origin;
  const std::vector<Store> earlier = joined.stores;
  append_kernel(joined, first_hosts ? renamed : second, {}, [&](const Expr& expr) -> std::optional<ExprId> {
    const auto found = std::ranges::find(earlier, *expr.load(), &Store::access);
    return found == earlier.end() ? std::nullopt : std::optional(found->value);
  });
  return joined;
}

/// A field's layout would decide the lanes of all that it is merged with, so only its own conversion is.
bool is_held_by_field(const Buffers& buffers, const Kernel& producer, const Kernel& reader) {
  const auto loads_field = [&](const Expr& expr) {
    return expr.load() && buffers[expr.load()->buffer].kind == Buffer::Kind::Field;
  };
  const auto loads_examples = [&](const Expr& expr) {
    return expr.load() && buffers[expr.load()->buffer].has_examples();
  };
  return std::ranges::any_of(producer.exprs, loads_field) &&
         (reader.reduction || std::ranges::count_if(reader.exprs, loads_examples) > 1);
}

}  // namespace

std::optional<Kernel> join(const Buffers& buffers, const Machine& machine, const Kernel& producer,
                           const Kernel& reader) {
  if (producer.reduction && reader.reduction) return std::nullopt;
  if (producer.exprs.size() + reader.exprs.size() > machine.fusion.most_joined_exprs) return std::nullopt;
  // The copy to examples' results stays apart, so that it can transpose them.
  const bool stays_apart =
      buffers[reader.stores[0].access.buffer].is_examples_result() || is_held_by_field(buffers, producer, reader);
  if (!machine.judge.pays(!stays_apart)) return std::nullopt;
  for (const Store& store : producer.stores)
    for (const Expr& expr : reader.exprs)
      if (expr.load() && expr.load()->buffer == store.access.buffer)
        if (auto joined = join_at(buffers, producer, store, reader, *expr.load())) return joined;
  return std::nullopt;
}

}  // namespace nnc::schedule
