#include <numeric>

#include <fmt/core.h>

#include "compiler/schedule/verify/rules.h"

namespace nnc::schedule::rules {
namespace {

std::string named(const Buffer& buffer, BufferId id) {
  return buffer.name.empty() ? fmt::format("buffer {}", static_cast<size_t>(id)) : fmt::format("`{}`", buffer.name);
}

}  // namespace

Listing::Listing(const Buffers& buffers, std::vector<Run> all)
    : buffers(buffers), runs(std::move(all)), starts_(buffers.size() + 1) {
  const auto for_each_use = [&](const auto& visit) {
    for (size_t position = 0; position < runs.size(); ++position) {
      const Run& run = runs[position];
      for (const Expr& expr : run.kernel.exprs)
        if (expr.load()) visit(Use{&run, position, expr.load(), expr.row()});
      for (const Store& store : run.kernel.stores) visit(Use{&run, position, &store.access, store.row, &store});
    }
  };
  for_each_use([&](const Use& use) { ++starts_.at(static_cast<size_t>(use.access->buffer) + 1); });
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  uses_.resize(starts_.back());
  std::vector<size_t> next = starts_;
  for_each_use([&](const Use& use) { uses_[next[static_cast<size_t>(use.access->buffer)]++] = use; });
}

std::span<const Use> Listing::uses(BufferId id) const {
  const auto index = static_cast<size_t>(id);
  return std::span(uses_).subspan(starts_[index], starts_[index + 1] - starts_[index]);
}

void Listing::refuse(size_t position, std::string_view fault) const {
  throw UnsoundPlan(fmt::format("kernel {} {}", position + 1, fault));
}

void Listing::refuse(const Use& use, std::string_view fault) const {
  const BufferId id = use.access->buffer;
  refuse(use.position, fmt::format("{} {} {}", use.store ? "stores to" : "loads", named(buffers[id], id), fault));
}

void Listing::refuse(BufferId id, std::string_view fault) const {
  throw UnsoundPlan(fmt::format("{} {}", named(buffers[id], id), fault));
}

}  // namespace nnc::schedule::rules
