#include "compiler/executable.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "compiler/codegen/codegen.h"
#include "compiler/pipeline.h"
#include "ir/caller.h"
#include "runtime/arena.h"
#include "runtime/team.h"

namespace nnc {
namespace {

using runtime::TensorInfo;

/// Calls `copy(stored, stride, first, count)` for each innermost row that holds some of the first `total` elements.
template <class Stored, class Copy>
int64_t for_each_row(const TensorInfo& tensor, Stored* stored, int dim, int64_t first, int64_t total,
                     const Copy& copy) {
  if (dim + 1 >= tensor.rank) {
    const int64_t count = std::min(tensor.rank == 0 ? 1 : tensor.shape[dim], total - first);
    copy(stored, tensor.strides[dim], first, count);
    return first + count;
  }
  for (int64_t index = 0; index < tensor.shape[dim] && first < total; ++index)
    first = for_each_row(tensor, stored + index * tensor.strides[dim], dim + 1, first, total, copy);
  return first;
}

/// Returns how many elements there were.
template <class Copy>
int64_t for_each_row(const TensorInfo& tensor, std::byte* arena, size_t total, const Copy& copy) {
  const auto as = [&]<class Stored>(Stored) {
    return for_each_row(tensor, reinterpret_cast<Stored*>(arena + tensor.offset), 0, 0, static_cast<int64_t>(total),
                        copy);
  };
  return tensor.element == runtime::Element::F32   ? as(float{})
         : tensor.element == runtime::Element::F64 ? as(double{})
                                                   : as(int32_t{});
}

template <class From, class To>
void copy_row(const From* from, int64_t from_stride, To* to, int64_t to_stride, int64_t count) {
  if (from_stride == 1 && to_stride == 1) {
    std::copy_n(from, count, to);
    return;
  }
  for (int64_t index = 0; index < count; ++index) to[index * to_stride] = static_cast<To>(from[index * from_stride]);
}

size_t affordable(int64_t bytes) {
  require_memory(bytes);
  return bytes;
}

Options for_one_of(const runtime::Ranks& ranks, Options options) {
  options.batch = ceil_div(options.batch, ranks.count);
  options.has_other_ranks = ranks.count > 1;
  return options;
}

/// A store takes the line from every other core, so what is unchanged is left alone.
void set(int32_t* place, size_t value) {
  if (*place != static_cast<int32_t>(value)) *place = static_cast<int32_t>(value);
}

}  // namespace

struct Executable::State {
  codegen::LoadedObject object;
  const runtime::Descriptor& program = object.descriptor();
  runtime::Arena arena{affordable(program.arena_bytes)};
  runtime::Ranks& ranks;
  runtime::Team team{{program.phases, program.phases + program.phase_count},
                     static_cast<int>(program.pieces),
                     arena.data(),
                     exchanger(ranks, {program.exchanges, program.exchanges + program.exchange_count}, arena.data())};

  std::map<std::string, TensorId> ids = names();
  int32_t* rows = find<int32_t>(caller::rows);
  int32_t* count = find<int32_t>(caller::count);
  int32_t* whole_count = find<int32_t>(caller::whole_count);
  int32_t* first_place = find<int32_t>(caller::first_place);
  std::vector<std::pair<int32_t Counters::*, int32_t*>> counters;

  State(const std::string& code, runtime::Ranks& ranks) : object(code), ranks(ranks) {
    for (const auto& [name, member] : counter_members)
      if (auto* counter = find<int32_t>(caller::counter(name))) counters.emplace_back(member, counter);
  }

  [[nodiscard]] std::map<std::string, TensorId> names() const {
    std::map<std::string, TensorId> found;
    for (int64_t id = 0; id < program.tensor_count; ++id)
      found[program.names + program.tensors[id].name] = static_cast<TensorId>(id);
    return found;
  }

  const TensorInfo& operator[](TensorId id) const { return program.tensors[static_cast<size_t>(id)]; }

  template <class T>
  [[nodiscard]] T* find(const std::string& name) const {
    const auto found = ids.find(name);
    return found == ids.end() ? nullptr : reinterpret_cast<T*>(arena.data() + (*this)[found->second].offset);
  }

  template <class T>
  void read(TensorId id, std::span<T> values) const {
    const size_t stored = for_each_row((*this)[id], arena.data(), values.size(),
                                       [&](const auto* row, int64_t stride, int64_t first, int64_t length) {
                                         copy_row(row, stride, &values[first], 1, length);
                                       });
    // A result that turned out not to depend on the example is stored once.
    for (size_t index = stored; index < values.size(); ++index) values[index] = values[index - stored];
  }

  template <class T>
  void write(TensorId id, std::span<const T> values) {
    for_each_row((*this)[id], arena.data(), values.size(),
                 [&](auto* row, int64_t stride, int64_t first, int64_t length) {
                   copy_row(&values[first], 1, row, stride, length);
                 });
  }
};

Executable::Executable(const Graph& graph, const Options& options, runtime::Ranks& ranks)
    : Executable(compile(graph, for_one_of(ranks, options)), ranks) {}
Executable::Executable(const std::string& object, runtime::Ranks& ranks)
    : state_(std::make_unique<State>(object, ranks)) {}
Executable::Executable(Executable&&) noexcept = default;
Executable& Executable::operator=(Executable&&) noexcept = default;
Executable::~Executable() = default;

void Executable::bind(const std::string& field, const void* rows) {
  if (auto* slot = state_->find<const void*>(caller::field(field))) *slot = rows;
}

void Executable::run(std::span<const int32_t> rows, const Counters& counters, size_t first_place) {
  if (const runtime::Ranks& ranks = state_->ranks; ranks.count > 1) {
    const size_t first = rows.size() * ranks.own / ranks.count;
    set(state_->whole_count, rows.size());
    *state_->rows = rows[first];  // a share that is empty still needs a real row for its padding
    rows = rows.subspan(first, rows.size() * (ranks.own + 1) / ranks.count - first);
    first_place += first;
  }
  if (state_->first_place) set(state_->first_place, first_place);
  std::ranges::copy(rows, state_->rows);
  set(state_->count, rows.size());
  for (const auto& [member, place] : state_->counters) set(place, counters.*member);
  state_->team.run();
}

bool Executable::has(const std::string& name) const { return state_->ids.contains(name); }
TensorId Executable::find(const std::string& name) const { return state_->ids.at(name); }

void Executable::read(TensorId tensor, std::span<float> values) const { state_->read(tensor, values); }
void Executable::read(TensorId tensor, std::span<double> values) const { state_->read(tensor, values); }
void Executable::write(TensorId tensor, std::span<const float> values) { state_->write(tensor, values); }
void Executable::write(TensorId tensor, std::span<const double> values) { state_->write(tensor, values); }

double Executable::scalar(TensorId tensor) const {
  const TensorInfo& info = (*state_)[tensor];
  const void* value = state_->arena.data() + info.offset;
  if (info.element == runtime::Element::F32) return *static_cast<const float*>(value);
  return info.element == runtime::Element::F64 ? *static_cast<const double*>(value)
                                               : *static_cast<const int32_t*>(value);
}

const volatile int32_t* Executable::activity() const { return state_->find<int32_t>(caller::activity); }

}  // namespace nnc
