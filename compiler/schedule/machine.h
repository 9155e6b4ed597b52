// All that the scheduler believes about a machine. Times are in cycles of a core that starts two vector multiply-adds
// a cycle, and only their ratios matter. No value here can make a plan wrong, only slow.
#pragma once

#include <cstdint>
#include <optional>

#include "ir/target.h"

namespace nnc::schedule {

/// Every estimate and verdict of the scheduler passes through here, unchanged unless there is a seed. A seed makes
/// them arbitrary, which is how tests get every legal choice to be made.
class Judge {
 public:
  Judge() = default;

  /// A cost is off by up to `doublings` either way, and a verdict is a coin's toss `whim` of the time.
  Judge(uint32_t seed, double doublings, double whim) : noise_(Noise{seed, doublings, whim}) {}

  [[nodiscard]] double cost(double cycles) const { return noise_ ? scrambled(cycles) : cycles; }
  [[nodiscard]] bool pays(bool verdict) const { return noise_ && draw() < noise_->whim ? draw() < 0.5 : verdict; }

 private:
  struct Noise {
    uint32_t seed = 0;
    double doublings = 0;
    double whim = 0;
  };

  [[nodiscard]] double draw() const;
  [[nodiscard]] double scrambled(double cycles) const;

  std::optional<Noise> noise_;
  mutable uint32_t draws_ = 0;  // so each thread needs a copy of its own
};

struct Machine : Target {
  Machine(const Target& target) : Target(target) {}

  /// For one vector.
  struct Arithmetic {
    double simple = 0.4;
    double multiply_add = 0.5;
    double conversion = 1;
    double division = 4;
    double exponential = 7;
    double logarithm = 10;
    double sine = 16;
    double power = 60;
    double across_lanes = 1.5;        // for each vector that is reduced to a number
    double across_lanes_latency = 4;  // for each row of those
    double call = 20;                 // of a kernel, with filling and draining the pipeline round it
    int sums_in_flight = 8;           // what two adders that take four cycles need to be busy
  } arithmetic;

  /// Between registers and L1, for one vector.
  struct Moves {
    double load = 0.5;
    double store = 1;
    double near_step = 1;  // for each element that a shuffled load's lanes lie apart
    double gathered_lane = 1.5;
    double scattered_lane = 2;
    double transposed = 2;      // on its way in, and again on its way out
    double overlapping = 12;    // adding into part of the last store, which must first reach the cache
    double unhidden = 0.1;      // the share of a product's loads that its arithmetic does not hide
    double whole_vector = 0.1;  // more for a product's factor that is no broadcast, since it often comes from further
  } moves;

  /// `read_cycles` prices all of it.
  struct Memory {
    double l1_vectors_per_cycle = 2;
    double l2_vectors_per_cycle = 0.5;
    double l3_vectors_per_cycle = 0.2;
    double main_vectors_per_cycle = 0.1;
    double l3_in_l2s = 16;  // what one core can count on

    // Reading what another core wrote is the smaller part: taking its lines back to write them again is slow.
    double other_core_bytes_per_cycle = 3;

    double company = 2;  // an operand that is read again and again shares the cache with as much else
    double unhidden_per_vector_byte = 0.01;  // of a read from beyond L2; wider vectors leave less time to hide it in
    double down_columns = 2;                 // stores cost this many reads, since no prefetcher follows them
    double overshoot_bytes = 256;            // how far prefetchers read past a core's part, into its neighbour's

    int64_t crowding_stride = 1024;  // rows that lie a multiple of this apart crowd into a few sets of the cache
    int64_t page = 4096;             // buffers this large are staggered, since a weight and its moments move together
    int64_t stagger = 3 * cache_line;
    int64_t fetched_together = 2 * cache_line;  // so the memory of two pieces never shares that much
  } memory;

  struct Threads {
    double barrier = 1200;          // waiting for the others, and for their imbalance
    double wait_before_rows = 0.5;  // in barriers: rows wait for the step before them, and groups do not
    double wait_for_crossing = 0.25;
    double start_and_end = 1;
    double worth_rows = 4;  // a step this many barriers long is first tried by rows

    // Groups and lanes change how sums round, so they are chosen for a small machine and a large one, whatever this is.
    int few = 2;
    int many = 16;
    double weight_of_many = 0.2;
  } threads;

  struct Fusion {
    double cheap = 2;                    // about what storing a value and loading it again would cost
    size_t most_inlined_exprs = 96;      // keeps a long chain from making one huge loop body
    size_t most_joined_exprs = 160;      // past this, a loop body spills its registers and is slow to compile
    int64_t batch_worth_a_product = 16;  // with fewer examples, one in a scan reads its weights for too little work
  } fusion;

  struct Grouping {
    int64_t most_examples = 64;  // more gain no reuse of weights, and only crowd the cache
    int64_t most_vectors = 4;
    double hopeless = 1.08;  // once groups are so small that they cost this much more, smaller ones are not tried
  } grouping;

  struct Tiles {
    double overhead = 8;  // entering and leaving a tile's loops
    int most_columns = 6;
    int registers_per_sum = 4;  // unless it is a product, whose terms need none
    int registers_per_sum_across_lanes = 2;
    double unrolled_work = 12;  // in a loop body, which hides the loop's own instructions
    double most_unrolled_terms = 8;
    double most_unrolled_points = 4;
    int passes_worth_a_remainder = 4;  // of an unrolled loop
    double unrolled_epilogue = 48;     // a dearer one becomes a loop, which keeps the code small and the registers free

    // Operations dearer than this are chains of many instructions, and several points go side by side.
    double long_chain = 3;
    double side_by_side_work = 160;
    double most_side_by_side = 4;
  } tiles;

  struct Products {
    double reuse_worth_rounding = 32;  // of each element of either operand, which repays its copy in bfloat16
    int64_t bytes_per_term = 1024;     // of cache: a tile's widest side in each operand, and as much for all else
    int64_t fewest_blocks = 2;

    double panel_share = 0.4;        // of L2; the rest is for the other factor, the results and what is prefetched
    int64_t fewest_panel_tiles = 4;  // the other factor comes from afar once for each panel

    // The lines of fewer terms stay in L1 from one tile to the next, and fewer passes do not repay the copy.
    int64_t fewest_packed_terms = 96;
    int64_t fewest_packed_passes = 4;

    // Packing saves what a tile wastes of a line. That matters if it is most, and the other factor's vectors are few.
    int64_t most_packed_bytes = cache_line / 2;
    int64_t unpacked_vector_bytes = 2 * cache_line;
  } products;

  struct Prefetching {
    int64_t fewest_terms = 8;  // with fewer, a tile is over before a prefetch could help it

    // A chunk is long enough to hide its own loop, and short enough to need only a few lines.
    int64_t shortest_chunk = 16;
    int64_t longest_chunk = 32;

    // The sizes, in L2s, from which fetching pays. The processor follows rows by itself, except from afar, and a line
    // that is to be written must also be taken from any other core that has read it.
    double far_stores = 0.125;
    double far_columns = 0.5;
    double far_rows = 2;

    int64_t few_passes = 4;        // a factor that is read more often is in the cache nearly every time
    int64_t long_row_bytes = 512;  // shorter rows of data overlap by themselves
    int64_t rows_ahead = 4;
  } prefetching;

  int64_t full_message_bytes = 1 << 20;  // repays its latency on any network, so it leaves without waiting for more

  Judge judge;
};

/// The cycles to read `bytes`, if `since` bytes were touched after they last were.
double read_cycles(const Machine& machine, double bytes, double since);

/// The same, for part of an operand of `size` bytes that is read again and again.
inline double reread_cycles(const Machine& machine, double bytes, double size) {
  return read_cycles(machine, bytes, machine.memory.company * size);
}

/// What the arithmetic that goes on meanwhile does not hide of a read.
double stall_cycles(const Machine& machine, double bytes, double since);

/// For bytes that another core has touched.
inline double crossing_cycles(const Machine& machine, double bytes) {
  return bytes / machine.memory.other_core_bytes_per_cycle;
}

}  // namespace nnc::schedule
