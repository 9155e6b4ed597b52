// What a graph is compiled for, besides a CPU.
#pragma once

#include <map>
#include <string>

#include "ir/type.h"

namespace nnc {

/// How a field lies in the caller's memory: row r starts `r * stride` elements in, and is dense and row-major.
/// Rows may overlap, which is how sliding windows are never copied.
struct DataLayout {
  Storage storage = Storage::F32;
  int64_t stride = 0;
};

struct Options {
  int64_t batch = 1;  // the most examples that one run takes
  int threads = 1;    // changes no bit of any result
  Precision precision = Precision::F32;
  std::string triple;  // empty for this machine
  std::string cpu;     // empty for this machine's

  /// Whether a run's examples are only this rank's share of a batch, whose sums the ranks must exchange.
  bool has_other_ranks = false;

  /// By field. One that is absent has dense rows of floats at the precision, 32-bit ints, or a byte for a bool.
  std::map<std::string, DataLayout> data;
};

}  // namespace nnc
