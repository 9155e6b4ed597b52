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

class PhaseBuilder {
 public:
  /// The function takes the arena, the piece, and the variable of each of the loops round it.
  PhaseBuilder(const Plan& plan, loop::Program& program, int& kernels, const Substitution& loops = {})
      : plan_(plan), program_(program), kernels_(kernels), builder_(1, 1 + static_cast<int>(loops.size())) {
    for (const auto& [var, value] : loops) vars_.emplace(var, Affine::of(1 + static_cast<Var>(vars_.size())));
  }

  loop::Function build(std::span<const Step> steps) && {
    emit(steps);
    announce(0);
    return std::move(builder_).finish();
  }

 private:
  void emit(std::span<const Step> steps) {
    if (steps.size() > most_steps) {
      for (size_t first = 0; first < steps.size(); first += most_steps)
        call_part(steps.subspan(first, std::min(most_steps, steps.size() - first)));
      return;
    }
    for (const Step& step : steps) {
      const auto* kernel = std::get_if<Kernel>(&step);
      const bool is_shared_out =
          kernel ? kernel->split || kernel->is_replicated : std::get<Loop>(step).var == group_var;
      builder_.loop(is_shared_out || !vars_.empty() ? 0 : piece_, 1,
                    [&](const Affine&) { kernel ? call(*kernel) : emit(std::get<Loop>(step)); });
    }
  }

  void emit(const Loop& loop) {
    const Affine begin = loop.var == group_var ? share_start(builder_, piece_, plan_.pieces, loop.length) : 0;
    const Affine end =
        loop.var == group_var ? share_start(builder_, piece_ + 1, plan_.pieces, loop.length) : loop.length;
    builder_.loop(begin, end, [&](const Affine& pass) {
      vars_[loop.var] = loop.reverse ? pass * -1 + (loop.length - 1) : pass;
      emit(loop.body);
      vars_.erase(loop.var);
    });
  }

  void call_part(std::span<const Step> steps) {
    const std::string name = fmt::format("from_kernel{}", kernels_ + 1);
    loop::Function part = PhaseBuilder(plan_, program_, kernels_, vars_).build(steps);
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
    const Buffer& buffer = plan_[pointer.buffer];
    Affine bytes;
    for (size_t dim = 0; dim < pointer.index.size(); ++dim) {
      if (buffer.kept[dim] == 1) continue;
      Affine index = substitute(pointer.index[dim], vars_);
      if (buffer.kept[dim] < buffer.shape[dim]) index = builder_.divide(index, 1, buffer.kept[dim]);
      bytes += index * (buffer.strides[dim] * byte_size(buffer.storage));
    }
    if (buffer.kind == Kind::Field) return {loop::Pointer::Base::Field, buffer.offset, bytes};
    if (buffer.kind == Kind::Constant) return {loop::Pointer::Base::Constants, 0, bytes + buffer.offset};
    return {loop::Pointer::Base::Arena, 0, bytes + buffer.offset + (buffer.is_private ? private_start() : 0)};
  }

  void call(const Kernel& kernel) {
    const Parameters parameters(plan_, kernel);
    loop::Function function = to_function(plan_, kernel, parameters);
    const auto twin = std::ranges::find(program_.kernels, function, &loop::NamedFunction::function);
    loop::Call call{static_cast<int>(twin - program_.kernels.begin())};
    if (twin == program_.kernels.end())
      program_.kernels.push_back({fmt::format("kernel{}", kernels_ + 1), std::move(function)});

    for (const Parameters::Pointer& pointer : parameters.pointers) call.pointers.push_back(locate(pointer));
    for (Var var : parameters.integers) call.integers.push_back(vars_.at(var));
    if (kernel.split) call.integers.push_back(piece_);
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

loop::Export export_of(const Buffer& buffer) {
  if (buffer.kind == Kind::Field) return {buffer.name, buffer.offset};
  return {buffer.name, buffer.offset, buffer.storage, buffer.shape, buffer.strides};
}

}  // namespace

loop::Program to_loops(const Plan& plan) {
  loop::Program program{.pieces = plan.pieces, .arena_bytes = plan.arena_bytes};
  int kernels = 0;
  for (const Block& phase : plan.phases) program.phases.push_back(PhaseBuilder(plan, program, kernels).build(phase));

  for (const Buffer& buffer : plan.buffers) {
    if (buffer.kind == Kind::Constant) {
      program.constants.resize(buffer.offset);
      program.constants += to_bytes(export_of(buffer), buffer.values);
      program.constants.resize(buffer.offset + buffer.bytes + cache_line);  // a vector may be read past the last row
    } else if (!buffer.is_internal()) {
      program.exports.push_back(export_of(buffer));
    }
  }
  program.exports.push_back({caller::activity, plan.private_offset, Storage::I32});
  for (const auto& [buffers, ready, needed] : plan.exchanges) {
    const Buffer& first = plan[buffers.front()];
    const Buffer& last = plan[buffers.back()];
    program.exchanges.push_back({first.offset, last.offset + last.bytes - first.offset, first.storage,
                                 static_cast<int64_t>(ready), static_cast<int64_t>(needed)});
  }
  return program;
}

}  // namespace nnc::schedule
