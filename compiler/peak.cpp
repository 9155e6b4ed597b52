#include "compiler/peak.h"

#include <algorithm>
#include <chrono>

#include "compiler/codegen/codegen.h"
#include "ir/loop/builder.h"
#include "runtime/arena.h"

namespace nnc {

double peak_flops(const Options& options) {
  constexpr int64_t passes = 200'000;
  constexpr int trials = 30;
  const codegen::Cpu cpu = codegen::find_cpu(options.triple, options.cpu);
  const bool is_double = options.precision == Precision::F64;
  const bool is_packed = options.precision == Precision::BF16 && cpu.target.has_bf16_dot;
  const Storage storage = is_double ? Storage::F64 : Storage::F32;
  const loop::Type type{is_double ? loop::Element::F64 : loop::Element::F32,
                        cpu.target.vector_bytes / byte_size(storage)};
  const int sums = cpu.target.registers * 3 / 4;

  // Everything comes from memory and goes back to it, so that nothing is folded away.
  loop::Builder builder(1, 1);
  const auto slot = [&](int64_t index, Storage kind) {
    return loop::Address{.pointer = 0,
                         .bytes = index * cpu.target.vector_bytes,
                         .lane_bytes = byte_size(kind),
                         .storage = kind,
                         .valid_lanes = type.lanes};
  };
  const loop::Reg factor = is_packed
                               ? builder.value({loop::Element::I32, type.lanes}, loop::Load{slot(sums, Storage::I32)})
                               : builder.value(type, loop::Load{slot(sums, storage)});
  std::vector<loop::Reg> totals(sums);
  for (int sum = 0; sum < sums; ++sum) totals[sum] = builder.value(type, loop::Load{slot(sum, storage)});
  totals = builder.fold(0, passes, totals, [&](const Affine&, std::vector<loop::Reg> next) {
    for (loop::Reg& sum : next)
      sum = builder.value(type, is_packed ? loop::Intrinsic::DotBf16 : loop::Intrinsic::MulAdd,
                          {factor, is_packed ? factor : sum, sum});
    return next;
  });
  for (int sum = 0; sum < sums; ++sum) builder.effect(loop::Store{slot(sum, storage)}, {totals[sum]});

  const codegen::LoadedObject object(
      emit_program({.phases = {std::move(builder).finish()}}, cpu, codegen::Emission::Object));
  const runtime::Arena arena(static_cast<size_t>(sums + 1) * cpu.target.vector_bytes);
  std::chrono::duration<double> best = std::chrono::hours(1);
  for (int trial = 0; trial < trials; ++trial) {
    const auto start = std::chrono::steady_clock::now();
    object.descriptor().phases[0](arena.data(), 0);
    best = std::min<std::chrono::duration<double>>(best, std::chrono::steady_clock::now() - start);
  }
  return (is_packed ? 4.0 : 2.0) * passes * sums * type.lanes / best.count();
}

}  // namespace nnc
