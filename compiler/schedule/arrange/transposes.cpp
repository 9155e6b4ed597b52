#include "compiler/schedule/arrange/transposes.h"

#include <algorithm>
#include <deque>
#include <set>

#include "compiler/schedule/arrange/layout.h"
#include "compiler/schedule/arrange/tile_search.h"
#include "compiler/schedule/cost.h"

namespace nnc::schedule {
namespace {

/// Some consecutive indices of one dimension. `first` may follow the loops round the copy.
struct Window {
  Affine first;
  int64_t size = 1;
  auto operator<=>(const Window&) const = default;
};

/// A box of a buffer, with another dimension innermost.
struct Request {
  BufferId source{};
  int lane_dim = 0;
  std::vector<Window> box;
  auto operator<=>(const Request&) const = default;
};

/// A copy holds only elements that no later store touches, so it never goes stale and any reader may reuse it.
class Transposer {
 public:
  explicit Transposer(Vectorized& plan) : plan_(plan), stores_left_(count_stores(plan.steps)) {}

  void run(Steps<VectorKernel>& steps) {
    Steps<VectorKernel> old_steps = std::exchange(steps, {});
    Level& level = levels_.emplace_back(Level{&steps});
    for_each_kernel(old_steps, [&](const Kernel& kernel, const Nest&) {
      for (const Store& store : kernel.stores) level.written.insert(store.access.buffer);
    });
    for (Step<VectorKernel>& step : old_steps) {
      if (auto* repeated = std::get_if<Repeated<VectorKernel>>(&step)) {
        nest_.push_back(&repeated->loop);
        run(repeated->body);
        nest_.pop_back();
      } else {
        auto& kernel = std::get<VectorKernel>(step);
        redirect_loads(kernel);
        for (const Store& store : kernel.stores) --stores_left_[store.access.buffer];
      }
      steps.push_back(std::move(step));
    }
    levels_.pop_back();
  }

 private:
  /// The steps outside all loops, or the body of one.
  struct Level {
    Steps<VectorKernel>* steps;
    std::set<BufferId> written;
    std::map<Request, BufferId> copies;
  };

  void redirect_loads(VectorKernel& kernel) {
    std::map<const Expr*, int> wanted;
    for_each_load(kernel, kernel.lanes, [&](const Expr& load, std::optional<Var> lane) {
      const Stride stride = stride_along(plan_, kernel, *load.load(), load.row(), lane);
      if (stride.kind == Stride::Kind::Near) wanted.emplace(&load, stride.dim);
    });
    for (Expr& expr : kernel.exprs)
      if (const auto found = wanted.find(&expr);
          found != wanted.end() && found->second != plan_.layouts[expr.load()->buffer].lane_dim)
        expr.what = transposed(kernel, *expr.load(), found->second).value_or(*expr.load());
  }

  /// The indices that a reader takes of one dimension in one pass of the loops `outside`.
  [[nodiscard]] Window window_read(const Kernel& reader, const Affine& index, const Nest& outside) const {
    Window window{index.constant};
    for (const auto& [var, coefficient] : index.terms) {
      if (loop_over(outside, var)) {
        window.first += Affine::of(var) * coefficient;
        continue;
      }
      const Axis* axis = reader.find_axis(var);
      const int64_t reach = coefficient * ((axis ? axis->extent : loop_over(nest_, var)->length) - 1);
      window.first += std::min<int64_t>(reach, 0);
      window.size += std::abs(reach);
    }
    return window;
  }

  /// Nothing if it could be any row of a table that is not yet complete.
  std::optional<Access> transposed(const Kernel& reader, Access load, int lane_dim) {
    // The copy leaves every loop that does not write the buffer.
    size_t depth = nest_.size();
    while (depth > 0 && !levels_[depth].written.contains(load.buffer)) --depth;
    const Nest outside(nest_.begin(), nest_.begin() + depth);

    const Buffer& source = plan_.buffers[load.buffer];
    const bool is_complete = source.kind == Buffer::Kind::Variable || stores_left_[load.buffer] == 0;
    if (load.indirect && !is_complete) return std::nullopt;
    Request request{load.buffer, lane_dim};
    for (int dim = 0; dim < std::ssize(load.index); ++dim) {
      Window window = window_read(reader, load.index[dim], outside);
      const bool is_one_index = dim != load.indirect && dim != plan_.layouts[load.buffer].lane_dim &&
                                std::ranges::all_of(load.index[dim].terms, [&](const Affine::Term& term) {
                                  return loop_over(outside, term.var) != nullptr;
                                });
      // A whole dimension serves more readers, but a loop has not yet written its later times.
      const bool grows = depth > 0 && source.dimensions[dim] == AxisKind::Time;
      if (is_complete && !is_one_index && !grows) window = {0, source.shape[dim]};
      load.index[dim] += window.first * -1;
      request.box.push_back(std::move(window));
    }
    Level& level = levels_[depth];
    if (!level.copies.contains(request)) level.copies[request] = copy(request, *level.steps, outside, reader.origin);
    load.buffer = level.copies[request];
    return load;
  }

  BufferId copy(const Request& request, Steps<VectorKernel>& steps, const Nest& nest, const Origin& origin) {
    const Buffer& source = plan_.buffers[request.source];
    std::vector<Axis> axes;
    for (size_t dim = 0; dim < source.shape.size(); ++dim) {
      const AxisKind kind = source.dimensions[dim];
      const bool is_of_batch = kind == AxisKind::Group || kind == AxisKind::Example;
      axes.push_back({is_of_batch ? var_of(kind) : feature_var(dim), request.box[dim].size});
    }
    const DType dtype = source.dtype;
    Access to = plan_.buffers.allocate(source.name.empty() ? "" : source.name + "'", dtype, axes);
    plan_.layouts[to.buffer] =
        lay_out(plan_, plan_.buffers[to.buffer], request.lane_dim, plan_.buffers[to.buffer].shape);

    const Lanes lanes{axes[*plan_.layouts[request.source].lane_dim].var, axes[request.lane_dim].var};
    VectorKernel kernel{{.origin = origin}, lanes};
    Access from{request.source};
    for (size_t dim = 0; dim < axes.size(); ++dim) {
      const Axis& axis = axes[dim];
      if (axis.extent > 1 || axis.kind() != AxisKind::Feature || axis.var == lanes.term || axis.var == lanes.out) {
        kernel.axes.push_back(axis);
      } else {
        to.index[dim] = 0;
      }
      from.index.push_back(request.box[dim].first + to.index[dim]);
    }
    kernel.stores.push_back({to, kernel.add({from, dtype})});
    kernel.cycles = passes(nest) * cycles_with(plan_, kernel, lanes);
    steps.emplace_back(std::move(kernel));
    return to.buffer;
  }

  Vectorized& plan_;
  PerBuffer<int> stores_left_;  // in this kernel and those after it
  std::deque<Level> levels_;
  Nest nest_;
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

Vectorized insert_transposes(Vectorized plan) {
  Transposer(plan).run(plan.steps);
  return plan;
}

}  // namespace nnc::schedule
