// The threads that run a compiled program. Each keeps its piece, and so its data, from step to step.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <span>
#include <thread>
#include <vector>

#include "runtime/abi.h"
#include "runtime/pacer.h"

namespace nnc::runtime {

class Team {
 public:
  /// Runs on the caller's thread while no piece does, and is told how many phases are done.
  using Interlude = std::function<void(size_t)>;

  /// If the system refuses a thread, the caller's runs all pieces, to the same bits.
  Team(std::span<const Phase> phases, int pieces, void* arena, Interlude interlude = {});
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team();

  /// Runs every phase once. The caller's thread takes piece 0, and gets its floating-point flags back.
  void run();

 private:
  /// How many phases a thread has finished. Neighbouring cache lines travel in pairs, so it has two to itself.
  struct alignas(128) Progress {
    std::atomic<uint32_t> count = 0;
    alignas(128) std::atomic<int> sleepers = 0;

    void advance();
    void await(uint32_t target);
  };

  void dismiss_workers();
  void run_alone();
  void run_together();
  void work(int piece);
  void run_phases(int piece);
  void await_others(int piece);

  std::span<const Phase> phases_;
  void* arena_;
  Interlude interlude_;
  std::vector<Progress> progress_;
  Progress started_;
  std::atomic<bool> stopping_ = false;
  alignas(128) Pacer pacer_;
  std::vector<std::jthread> workers_;
};

}  // namespace nnc::runtime
