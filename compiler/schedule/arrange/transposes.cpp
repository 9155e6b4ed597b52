#include "compiler/schedule/arrange/transposes.h"

#include <algorithm>
#include <set>

#include "compiler/schedule/arrange/tile.h"
#include "compiler/schedule/cost.h"

namespace nnc::schedule {
namespace {

/// A part of a buffer, with another dimension innermost. A dimension with an index is taken at that index alone.
struct Request {
  BufferId source{};
  int lane_dim = 0;
  std::vector<std::optional<Affine>> fixed;
  auto operator<=>(const Request&) const = default;
};

class Transposer {
 public:
  explicit Transposer(Plan& plan) : plan_(plan) {}

  void run(Block& block, const Loop* loop = nullptr) {
    Block steps = std::exchange(block, {});
    Level level{&block, levels_.empty() ? 1 : levels_.back().passes * static_cast<double>(loop->length), loop};
    for_each_kernel(steps, [&](const Kernel& kernel, const Nest&) {
      for (const Store& store : kernel.stores) level.written.insert(store.access.buffer);
    });
    levels_.push_back(std::move(level));
    for (Step& step : steps) {
      if (auto* inner = std::get_if<Loop>(&step)) {
        run(inner->body, inner);
      } else {
        redirect_loads(std::get<Kernel>(step));
      }
      block.push_back(std::move(step));
    }
    levels_.pop_back();
  }

 private:
  struct Level {
    Block* block;
    double passes;
    const Loop* loop;
    std::set<BufferId> written;
    std::map<Request, BufferId> copies;
  };

  void redirect_loads(Kernel& kernel) {
    std::map<const Expr*, int> wanted;
    for_each_load(kernel, kernel.lanes, [&](const Expr& load, std::optional<Var> lane) {
      const Stride stride = stride_along(plan_, kernel, *load.load(), row_of(load), lane);
      if (stride.kind == Stride::Kind::Near) wanted.emplace(&load, stride.dim);
    });
    for (Expr& expr : kernel.exprs)
      if (const auto found = wanted.find(&expr);
          found != wanted.end() && found->second != plan_[expr.load()->buffer].lane_dim)
        expr.what = transposed(kernel, *expr.load(), found->second);
  }

  Access transposed(const Kernel& reader, Access load, int lane_dim) {
    // The copy leaves every loop that does not write the buffer.
    size_t depth = levels_.size() - 1;
    while (depth > 0 && !levels_[depth].written.contains(load.buffer)) --depth;
    const auto is_known = [&](const Affine::Term& term) {
      return std::any_of(levels_.begin() + 1, levels_.begin() + depth + 1,
                         [&](const Level& level) { return level.loop->var == term.var; });
    };

    Request request{load.buffer, lane_dim};
    for (int dim = 0; dim < std::ssize(load.index); ++dim) {
      const bool is_fixed = dim != plan_[load.buffer].lane_dim && dim != load.indirect &&
                            std::ranges::all_of(load.index[dim].terms, is_known);
      request.fixed.push_back(is_fixed ? std::optional(std::exchange(load.index[dim], 0)) : std::nullopt);
    }
    Level& level = levels_[depth];
    if (!level.copies.contains(request)) level.copies[request] = copy(request, level, reader.origin);
    load.buffer = level.copies[request];
    return load;
  }

  BufferId copy(const Request& request, const Level& level, const Origin& origin) {
    const Buffer source = plan_[request.source];
    std::vector<Axis> axes;
    for (size_t dim = 0; dim < source.shape.size(); ++dim)
      axes.push_back(
          {source.grouped && dim == 0 ? group_var : feature_var(dim), request.fixed[dim] ? 1 : source.shape[dim]});
    if (source.member_dim) axes[*source.member_dim].var = member_var;
    Access to = plan_.allocate(source.name.empty() ? "" : source.name + "'", source.dtype, axes);
    plan_[to.buffer].lane_dim = request.lane_dim;

    Kernel kernel{.origin = origin, .lanes = {axes[*source.lane_dim].var, axes[request.lane_dim].var}};
    Access from{request.source, to.index};
    for (size_t dim = 0; dim < axes.size(); ++dim) {
      if (request.fixed[dim]) {
        from.index[dim] = *request.fixed[dim];
        to.index[dim] = 0;
      } else {
        kernel.axes.push_back(axes[dim]);
      }
    }
    kernel.stores.push_back({to, kernel.add({from, source.dtype})});
    kernel.cycles = level.passes * cycles_with(plan_, kernel, kernel.lanes);
    level.block->emplace_back(std::move(kernel));
    return to.buffer;
  }

  Plan& plan_;
  std::vector<Level> levels_;
};

}  // namespace

void for_each_load(const Kernel& kernel, const Lanes& lanes,
                   const std::function<void(const Expr&, std::optional<Var>)>& visit) {
  const std::vector<bool> in_term = kernel.in_term();
  const std::vector<bool> in_epilogue = kernel.in_epilogue();
  for (size_t id = 0; id < kernel.exprs.size(); ++id) {
    if (!kernel.exprs[id].load()) continue;
    if (in_term[id]) visit(kernel.exprs[id], lanes.term);
    if (in_epilogue[id]) visit(kernel.exprs[id], kernel.reduction ? lanes.out : lanes.term);
  }
}

void insert_transposes(Plan& plan) {
  Transposer(plan).run(plan.steps);
  for (Buffer& buffer : plan.buffers) lay_out(buffer, plan.width());
}

}  // namespace nnc::schedule
