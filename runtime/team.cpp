#include "runtime/team.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <climits>
#include <exception>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#include "runtime/float_mode.h"

namespace nnc::runtime {
namespace {

#if defined(__x86_64__)
void relax() { _mm_pause(); }
#else
void relax() { asm volatile("yield"); }
#endif

// A wait spins for about as long as a kernel's imbalance, then offers its core to others, and at last sleeps.
constexpr int spins = 256;
constexpr std::chrono::microseconds time_awake{300};

}  // namespace

void Team::Progress::advance() {
  count.fetch_add(1);
  if (sleepers.load() > 0) syscall(SYS_futex, &count, FUTEX_WAKE_PRIVATE, INT_MAX);
}

void Team::Progress::await(uint32_t target) {
  const auto reached = [&](uint32_t seen) { return static_cast<int32_t>(seen - target) >= 0; };
  for (int spin = 0; spin < spins; ++spin, relax())
    if (reached(count.load())) return;
  for (const auto start = std::chrono::steady_clock::now(); std::chrono::steady_clock::now() - start < time_awake;) {
    std::this_thread::yield();
    if (reached(count.load())) return;
  }
  sleepers.fetch_add(1);
  for (uint32_t seen = 0; !reached(seen = count.load());) syscall(SYS_futex, &count, FUTEX_WAIT_PRIVATE, seen, nullptr);
  sleepers.fetch_sub(1);
}

Team::Team(std::span<const Phase> phases, int pieces, void* arena, Interlude interlude)
    : phases_(phases), arena_(arena), interlude_(std::move(interlude)), progress_(pieces) {
  try {
    for (int piece = 1; piece < pieces; ++piece) workers_.emplace_back([this, piece] { work(piece); });
  } catch (const std::exception&) {
    dismiss_workers();
  }
}

Team::~Team() { dismiss_workers(); }

void Team::dismiss_workers() {
  stopping_ = true;
  started_.advance();
  workers_.clear();
}

void Team::run() {
  const OwnFloatMode mode;
  if (workers_.empty()) return run_alone();
  const Pacer::Clock::time_point start = Pacer::Clock::now();
  pacer_.together() ? run_together() : run_alone();
  pacer_.record(Pacer::Clock::now() - start);
}

void Team::run_alone() {
  for (size_t phase = 0; phase < phases_.size(); ++phase) {
    for (int64_t piece = 0; piece < std::ssize(progress_); ++piece) phases_[phase](arena_, piece);
    if (interlude_) interlude_(phase + 1);
  }
}

void Team::run_together() {
  started_.advance();
  run_phases(0);
  await_others(0);
}

void Team::work(int piece) {
  const OwnFloatMode mode;
  for (uint32_t step = 1; started_.await(step), !stopping_; ++step) run_phases(piece);
}

void Team::run_phases(int piece) {
  for (size_t phase = 0; phase < phases_.size(); ++phase) {
    if (phase > 0) await_others(piece);
    phases_[phase](arena_, piece);
    if (piece == 0 && interlude_) {
      for (Progress& worker : std::span(progress_).subspan(1)) worker.await(progress_[0].count.load() + 1);
      interlude_(phase + 1);
    }
    progress_[piece].advance();
  }
}

void Team::await_others(int piece) {
  const uint32_t finished = progress_[piece].count.load();
  for (Progress& other : progress_) other.await(finished);
}

}  // namespace nnc::runtime
