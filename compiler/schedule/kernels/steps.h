// Steps: kernels, and the loops round them, in order. Each stage of the scheduler has its own type of kernel.
#pragma once

#include <utility>
#include <variant>
#include <vector>

#include "compiler/schedule/kernels/buffer.h"

namespace nnc::schedule {

/// A scan's passes, or the groups of the batch.
struct Loop {
  Var var = 0;
  int64_t length = 0;
  bool reverse = false;
};

template <class K>
struct Repeated;

template <class K>
using Step = std::variant<K, Repeated<K>>;

template <class K>
using Steps = std::vector<Step<K>>;

template <class K>
struct Repeated {
  Loop loop;
  Steps<K> body;
};

/// The loops round a kernel, outermost first.
using Nest = std::vector<const Loop*>;

inline const Loop* loop_over(const Nest& nest, Var var) {
  for (const Loop* loop : nest)
    if (loop->var == var) return loop;
  return nullptr;
}

/// How many times a kernel in these loops runs.
inline double passes(const Nest& nest) {
  double count = 1;
  for (const Loop* loop : nest) count *= static_cast<double>(loop->length);
  return count;
}

/// Calls `visit(kernel, nest)` in order, for one step or several, const or not.
template <class StepOrSteps, class Visit>
void for_each_kernel(StepOrSteps& steps, Visit&& visit, const Nest& nest = {}) {
  if constexpr (requires { steps.begin(); }) {
    for (auto& step : steps) for_each_kernel(step, visit, nest);
  } else if (auto* repeated = std::get_if<1>(&steps)) {
    Nest inner = nest;
    inner.push_back(&repeated->loop);
    for (auto& step : repeated->body) for_each_kernel(step, visit, inner);
  } else {
    visit(std::get<0>(steps), nest);
  }
}

/// Replaces each kernel, in loops too, by those that `expand(kernel, steps)` appends. Loops that are left empty go.
template <class To, class From, class Expand>
Steps<To> expand_kernels(Steps<From> from, Expand&& expand) {
  Steps<To> steps;
  for (Step<From>& step : from) {
    if (auto* repeated = std::get_if<Repeated<From>>(&step)) {
      Steps<To> body = expand_kernels<To>(std::move(repeated->body), expand);
      if (!body.empty()) steps.emplace_back(Repeated<To>{repeated->loop, std::move(body)});
    } else {
      expand(std::get<From>(std::move(step)), steps);
    }
  }
  return steps;
}

/// The same step, or steps, with each kernel as `convert` makes it.
template <class From, class Convert, class To = std::invoke_result_t<Convert, From>>
Step<To> map_step(Step<From> step, Convert&& convert) {
  auto* repeated = std::get_if<Repeated<From>>(&step);
  if (!repeated) return convert(std::get<From>(std::move(step)));
  return Repeated<To>{repeated->loop, map_kernels(std::move(repeated->body), convert)};
}

template <class From, class Convert, class To = std::invoke_result_t<Convert, From>>
Steps<To> map_kernels(Steps<From> from, Convert&& convert) {
  Steps<To> steps;
  steps.reserve(from.size());
  for (Step<From>& step : from) steps.push_back(map_step(std::move(step), convert));
  return steps;
}

/// How many loads name each buffer.
template <class K>
PerBuffer<int> count_loads(const Steps<K>& steps) {
  PerBuffer<int> counts;
  for_each_kernel(steps, [&](const Kernel& kernel, const Nest&) {
    for (const Expr& expr : kernel.exprs)
      if (expr.load()) ++counts[expr.load()->buffer];
  });
  return counts;
}

template <class K>
PerBuffer<int> count_stores(const Steps<K>& steps) {
  PerBuffer<int> counts;
  for_each_kernel(steps, [&](const Kernel& kernel, const Nest&) {
    for (const Store& store : kernel.stores) ++counts[store.access.buffer];
  });
  return counts;
}

/// Removes the stores that nothing reads, and the kernels that have no others.
Steps<Kernel> without_dead_stores(Steps<Kernel> steps, const Buffers& buffers);

}  // namespace nnc::schedule
