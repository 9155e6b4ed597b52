#include "tests/support/scrambled/scrambled.h"

#include <numeric>

#include "compiler/codegen/codegen.h"
#include "compiler/schedule/schedule.h"
#include "ir/caller.h"
#include "ir/loop/builder.h"
#include "tests/support/compiled/run.h"

namespace nnc::testing {
namespace {

const std::string whole_arena = "test:arena";

/// The program as one phase of one piece.
loop::Program serialised(loop::Program program, Dice& dice) {
  loop::Builder builder(1, 1);
  for (loop::Function& phase : std::exchange(program.phases, {})) {
    int stride = 1 + dice.below(program.pieces);
    while (std::gcd(stride, program.pieces) != 1) ++stride;
    const int first = dice.below(program.pieces);
    builder.loop(0, program.pieces, [&](const Affine& turn) {
      const Affine piece = builder.divide(turn * stride + first, 1, program.pieces);
      builder.effect(loop::Call{static_cast<int>(program.kernels.size()), {{loop::Pointer::Base::Arena}}, {piece}});
    });
    program.kernels.push_back({"part" + std::to_string(program.kernels.size()), std::move(phase)});
  }
  program.phases.push_back(std::move(builder).finish());
  program.pieces = 1;
  program.exchanges.clear();
  return program;
}

}  // namespace

schedule::Machine scrambled_machine(Dice& dice) {
  schedule::Machine machine = Target{.vector_bytes = dice.among({16, 32, 32, 64}),
                                     .registers = dice.among({8, 16, 32}),
                                     .accumulators = dice.among({2, 4, 6, 12, 16, 24}),
                                     .l1_bytes = dice.among({128, 32 << 10}),
                                     .l2_bytes = dice.among({256, 1 << 10, 4 << 10, 512 << 10})};
  machine.judge = {static_cast<uint32_t>(dice.below(1 << 30)), dice.among({0.0, 1.0, 4.0, 8.0}),
                   dice.among({0.0, 0.1, 0.1, 0.5})};

  machine.arithmetic.call = dice.among({0.1, 20.0});
  machine.arithmetic.sums_in_flight = dice.among({1, 3, 8, 24});
  machine.moves.transposed = dice.among({0.01, 2.0});
  machine.moves.gathered_lane = machine.moves.scattered_lane = dice.among({0.1, 2.0, 2.0});
  machine.memory.other_core_bytes_per_cycle = dice.among({3.0, 1e3, 1e6});
  machine.memory.crowding_stride = dice.among({64, 1024});
  machine.memory.stagger = dice.among({0, 3}) * cache_line;
  machine.threads.barrier = dice.among({0.01, 0.01, 1.0});
  machine.fusion.cheap = dice.among({0.0, 2.0, 2.0, 50.0});
  machine.fusion.most_inlined_exprs = dice.among({4, 24, 96});
  machine.fusion.most_joined_exprs = dice.among({12, 160, 160});
  machine.grouping.most_examples = dice.among({4, 64, 128});
  machine.grouping.hopeless = dice.among({1.0, 100.0});
  machine.tiles.unrolled_work = dice.among({1.0, 12.0, 40.0});
  machine.tiles.unrolled_epilogue = dice.among({0.0, 48.0});
  machine.tiles.long_chain = dice.among({0.0, 3.0, 100.0});
  machine.products.reuse_worth_rounding = dice.among({1.0, 4.0});
  machine.products.bytes_per_term = machine.l2_bytes / dice.among({2, 7, 512});
  machine.products.panel_share = dice.among({1e-4, 0.4});
  machine.products.fewest_panel_tiles = dice.among({1, 2});
  machine.products.fewest_packed_terms = machine.products.fewest_packed_passes = dice.among({1, 1, 96});
  machine.prefetching.fewest_terms = dice.among({2, 8});
  machine.prefetching.shortest_chunk = dice.among({2, 5, 16});
  machine.prefetching.long_row_bytes = dice.among({16, 512});
  machine.full_message_bytes = dice.among({1, 1 << 20});
  return machine;
}

Batch run_poisoned(const schedule::Plan& plan, const Graph& graph, const Batch& inputs, size_t examples, Dice& dice) {
  loop::Program program = serialised(to_loops(plan), dice);
  const int64_t words = program.arena_bytes / byte_size(Storage::I32);
  program.exports.push_back({whole_arena, 0, Storage::I32, {words}, {1}});
  Executable executable(codegen::emit_program(program, codegen::find_cpu("", ""), codegen::Emission::Object));

  const auto write = [&](const std::string& name, const std::vector<double>& values) {
    if (executable.has(name)) executable.write(executable.find(name), std::span(values));
  };
  write(whole_arena, std::vector<double>(words, -1));  // NaN in either width
  write(caller::whole_count, {static_cast<double>(examples)});
  return run(executable, graph, inputs, examples);
}

}  // namespace nnc::testing
