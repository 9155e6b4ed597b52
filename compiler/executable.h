// A graph compiled for this machine, with the memory and threads that run it.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "ir/graph/graph.h"
#include "ir/options.h"
#include "runtime/ranks.h"

namespace nnc {

/// The values of the inputs with the role `Counter`.
struct Counters {
  int32_t seed = 0;
  int32_t step = 1;
  int32_t steps = 1;
  int32_t epoch = 1;
  int32_t stage = 0;  // its place in the file, so that stages draw different random numbers
};

inline constexpr std::array<std::pair<const char*, int32_t Counters::*>, 5> counter_members{
    {{"seed", &Counters::seed},
     {"step", &Counters::step},
     {"steps", &Counters::steps},
     {"epoch", &Counters::epoch},
     {"stage", &Counters::stage}}};

/// A variable or result of one executable.
enum class TensorId : uint32_t {};

class Executable {
 public:
  /// Compiles, or loads from the cache. Variables start as zeros. Throws `Error` if memory would not suffice.
  /// Each of the `ranks` takes its share of every batch, and all get the shared results of the whole.
  Executable(const Graph& graph, const Options& options, runtime::Ranks& ranks = runtime::alone);
  /// Loads what `compile` made.
  explicit Executable(const std::string& object, runtime::Ranks& ranks = runtime::alone);
  Executable(Executable&&) noexcept;
  Executable& operator=(Executable&&) noexcept;
  ~Executable();

  /// Says where a field's row 0 lies. A field that the graph does not read is ignored.
  void bind(const std::string& field, const void* rows);

  /// Runs one batch, of 1 to `Options::batch` rows of the bound fields. It allocates nothing.
  /// Random draws are those of the examples from `first_place` on, in a longer batch.
  void run(std::span<const int32_t> rows, const Counters& counters = {}, size_t first_place = 0);

  [[nodiscard]] bool has(const std::string& name) const;
  [[nodiscard]] TensorId find(const std::string& name) const;

  /// Copies in row-major order. A result gives as many examples as `values` has room for; a shared one repeats.
  void read(TensorId tensor, std::span<float> values) const;
  void read(TensorId tensor, std::span<double> values) const;
  void write(TensorId tensor, std::span<const float> values);
  void write(TensorId tensor, std::span<const double> values);

  /// A shared scalar, such as the loss. Cheap enough for every step.
  [[nodiscard]] double scalar(TensorId tensor) const;

  /// Holds the kernel that the caller's thread is in, counted from 1, or 0. A signal handler may read it.
  [[nodiscard]] const volatile int32_t* activity() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace nnc
