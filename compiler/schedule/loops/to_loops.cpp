// A placed plan as a program of the loop IR: a function for each form of kernel, and phases that call them.
#include <algorithm>

#include "compiler/schedule/loops/nest.h"
#include "compiler/schedule/schedule.h"
#include "ir/caller.h"

namespace nnc::schedule {
namespace {

using Kind = Buffer::Kind;

// LLVM's time grows faster than a function's length, so a longer block is cut into functions of this many steps.
constexpr size_t most_steps = 128;

/// A task, or a step within one.
struct Work {
  const Split& split;
  const Step<ScheduledKernel>& step;
};

class PhaseBuilder {
 public:
  /// The function takes the arena, the piece, and the variable of each of the loops round it.
  PhaseBuilder(const Plan& plan, loop::Program& program, int& kernels, const Substitution& loops = {})
      : plan_(plan), program_(program), kernels_(kernels), builder_(1, 1 + static_cast<int>(loops.size())) {
    for (const auto& [var, value] : loops) vars_.emplace(var, Affine::of(1 + static_cast<Var>(vars_.size())));
  }

  loop::Function build(std::span<const Work> works) && {
    emit(works);
    announce(0);
    return std::move(builder_).finish();
  }

 private:
  void emit(std::span<const Work> works) {
    if (works.size() > most_steps) {
      for (size_t first = 0; first < works.size(); first += most_steps)
        call_part(works.subspan(first, std::min(most_steps, works.size() - first)));
      return;
    }
    for (const Work& work : works) {
      const auto* kernel = std::get_if<ScheduledKernel>(&work.step);
      // A loop from the piece up to 1 runs on the first piece alone.
      const bool picks_first_piece = std::holds_alternative<Serial>(work.split) && vars_.empty();
      builder_.loop(picks_first_piece ? piece_ : 0, 1, [&](const Affine&) {
        kernel ? call(*kernel, work.split) : emit(std::get<Repeated<ScheduledKernel>>(work.step), work.split);
      });
    }
  }

  void emit(const Repeated<ScheduledKernel>& repeated, const Split& split) {
    const Loop& loop = repeated.loop;
    const Affine begin = loop.var == group_var ? share_start(builder_, piece_, plan_.pieces, loop.length) : 0;
    const Affine end =
        loop.var == group_var ? share_start(builder_, piece_ + 1, plan_.pieces, loop.length) : loop.length;
    std::vector<Work> body;
    for (const Step<ScheduledKernel>& step : repeated.body) body.push_back({split, step});
    builder_.loop(begin, end, [&](const Affine& pass) {
      vars_[loop.var] = loop.reverse ? pass * -1 + (loop.length - 1) : pass;
      emit(body);
      vars_.erase(loop.var);
    });
  }

  void call_part(std::span<const Work> works) {
    const std::string name = fmt::format("from_kernel{}", kernels_ + 1);
    loop::Function part = PhaseBuilder(plan_, program_, kernels_, vars_).build(works);
    loop::Call call{static_cast<int>(program_.kernels.size()), {{loop::Pointer::Base::Arena}}, {piece_}};
    for (const auto& [var, value] : vars_) call.integers.push_back(value);
    program_.kernels.push_back({name, std::move(part)});
    builder_.effect(std::move(call));
  }

  [[nodiscard]] Affine private_start() const { return piece_ * plan_.private_bytes + plan_.private_offset; }

  /// One store that tells a profiler where the piece is.
  void announce(int kernel) {
    const loop::Reg number = builder_.constant({loop::Element::I32}, kernel);
    builder_.effect(loop::Store{{.pointer = 0, .bytes = private_start(), .storage = Storage::I32}}, {number});
  }

  loop::Pointer locate(const Parameters::Pointer& pointer) {
    const Buffer& buffer = plan_.buffers[pointer.buffer];
    const Layout& layout = plan_.layouts[pointer.buffer];
    Affine bytes;
    for (size_t dim = 0; dim < pointer.index.size(); ++dim) {
      if (layout.kept[dim] == 1) continue;
      Affine index = substitute(pointer.index[dim], vars_);
      if (layout.kept[dim] < buffer.shape[dim]) index = builder_.divide(index, 1, layout.kept[dim]);
      bytes += index * (layout.strides[dim] * byte_size(buffer.storage));
    }
    const auto [region, offset] = *plan_.places[pointer.buffer];
    if (buffer.kind == Kind::Field) return {loop::Pointer::Base::Field, offset, bytes};
    if (region == Place::Region::Constants) return {loop::Pointer::Base::Constants, 0, bytes + offset};
    return {loop::Pointer::Base::Arena, 0, bytes + offset + (region == Place::Region::Private ? private_start() : 0)};
  }

  void call(const ScheduledKernel& kernel, const Split& split) {
    const Parameters parameters(plan_, kernel);
    loop::Function function = to_function(plan_, kernel, split, parameters);
    const auto twin = std::ranges::find(program_.kernels, function, &loop::NamedFunction::function);
    loop::Call call{static_cast<int>(twin - program_.kernels.begin())};
    if (twin == program_.kernels.end())
      program_.kernels.push_back({fmt::format("kernel{}", kernels_ + 1), std::move(function)});

    for (const Parameters::Pointer& pointer : parameters.pointers) call.pointers.push_back(locate(pointer));
    if (parameters.has_workspace) call.pointers.push_back({.bytes = private_start() + plan_.workspace_offset});
    for (Var var : parameters.integers) call.integers.push_back(vars_.at(var));
    if (split_axis(split)) call.integers.push_back(piece_);
    announce(++kernels_);
    builder_.effect(std::move(call));
  }

  const Plan& plan_;
  loop::Program& program_;
  int& kernels_;
  loop::Builder builder_;
  Affine piece_ = plan_.pieces > 1 ? Affine::of(0) : 0;
  Substitution vars_;
};

loop::Export export_of(const Plan& plan, BufferId id) {
  const Buffer& buffer = plan.buffers[id];
  const int64_t offset = plan.places[id]->offset;
  if (buffer.kind == Kind::Field) return {buffer.name, offset};
  return {buffer.name, offset, buffer.storage, buffer.shape, plan.layouts[id].strides};
}

}  // namespace

loop::Program to_loops(const Plan& plan) {
  loop::Program program{.pieces = plan.pieces, .arena_bytes = plan.arena_bytes};
  int kernels = 0;
  for (const Phase& phase : plan.phases) {
    std::vector<Work> works;
    for (const Task& task : phase) works.push_back({task.split, task.step});
    program.phases.push_back(PhaseBuilder(plan, program, kernels).build(works));
  }

  const auto end_of = [&](BufferId id) { return plan.places[id]->offset + plan.layouts[id].bytes; };
  for (const BufferId id : plan.buffers.ids()) {
    const Buffer& buffer = plan.buffers[id];
    if (buffer.kind == Kind::Constant) {
      program.constants.resize(plan.places[id]->offset);
      program.constants += to_bytes(export_of(plan, id), buffer.values);
      program.constants.resize(end_of(id) + cache_line);  // a vector may be read past the last row
    } else if (!buffer.is_internal()) {
      program.exports.push_back(export_of(plan, id));
    }
  }
  program.exports.push_back({caller::activity, plan.private_offset, Storage::I32});
  for (const auto& [buffers, ready, needed] : plan.messages) {
    const int64_t offset = plan.places[buffers.front()]->offset;
    program.exchanges.push_back({offset, end_of(buffers.back()) - offset, plan.buffers[buffers.front()].storage,
                                 static_cast<int64_t>(ready), static_cast<int64_t>(needed)});
  }
  return program;
}

}  // namespace nnc::schedule
