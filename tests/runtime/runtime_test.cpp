#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <fstream>
#include <limits>
#include <numeric>

#include <gtest/gtest.h>

#include "runtime/arena.h"
#include "runtime/machine.h"
#include "runtime/team.h"

namespace nnc::runtime {
namespace {

/// Each phase reads what every piece wrote in the one before, so a missing barrier shows.
struct Relay {
  std::array<uint64_t, 16> first{};
  std::array<uint64_t, 16> second{};
};

void gather_first(void* arena, int64_t piece) {
  auto& relay = *static_cast<Relay*>(arena);
  relay.second[piece] = std::accumulate(relay.first.begin(), relay.first.end(), static_cast<uint64_t>(piece));
}

void gather_second(void* arena, int64_t piece) {
  auto& relay = *static_cast<Relay*>(arena);
  relay.first[piece] = std::accumulate(relay.second.begin(), relay.second.end(), uint64_t{1}) * 3;
}

constexpr std::array<Phase, 2> relay_phases{gather_first, gather_second};

void expect_relay(int pieces, int steps, std::chrono::milliseconds pause = {}) {
  Relay expected;
  Relay actual;
  Team team(relay_phases, pieces, &actual);
  for (int step = 0; step < steps; ++step) {
    for (Phase phase : relay_phases)
      for (int piece = 0; piece < pieces; ++piece) phase(&expected, piece);
    team.run();
    ASSERT_EQ(actual.first, expected.first) << pieces << " pieces, step " << step;
    std::this_thread::sleep_for(pause);
  }
}

TEST(Team, FinishesEachPhaseBeforeTheNext) {
  for (int pieces : {1, 2, 3}) expect_relay(pieces, 3000);
}

TEST(Team, CopesWithMoreThreadsThanCores) { expect_relay(16, 500); }

TEST(Team, WakesFromSleep) { expect_relay(3, 10, std::chrono::milliseconds(3)); }

TEST(Team, TwoRunAtOnce) {
  const std::jthread other([] { expect_relay(2, 2000); });
  expect_relay(2, 2000);
}

TEST(Team, RunsAloneIfALaterThreadCannotStart) {
  const auto with_room_for_two_stacks = [] {
    constexpr size_t stack_bytes = size_t{1} << 30U;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_bytes);
    pthread_setattr_default_np(&attributes);
    size_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    const rlimit room{pages * getpagesize() + 5 * stack_bytes / 2, RLIM_INFINITY};
    if (setrlimit(RLIMIT_AS, &room) != 0) std::_Exit(2);
    alarm(60);
    expect_relay(8, 10);
    std::_Exit(testing::Test::HasFailure() ? 1 : 0);
  };
  EXPECT_EXIT(with_room_for_two_stacks(), testing::ExitedWithCode(0), "");
}

void halve(void* arena, int64_t piece) {
  static_cast<volatile float*>(arena)[piece] = static_cast<float*>(arena)[piece] / 2;
}

TEST(Team, FlushesDenormalsAndGivesTheCallersModeBack) {
  constexpr float least = std::numeric_limits<float>::min();
  constexpr std::array<Phase, 1> phases{halve};
  std::array values{least, least};
  Team(phases, 2, values.data()).run();
  EXPECT_EQ(values, (std::array{0.0F, 0.0F}));

  values[0] = least;
  halve(values.data(), 0);
  EXPECT_GT(values[0], 0);
}

TEST(Pacer, FollowsWhicheverWayIsFasterAtLittleCost) {
  Pacer pacer;
  const auto share_together = [&](double together, double alone) {
    constexpr int steps = 200'000;
    int count = 0;
    for (int step = 0; step < steps; ++step) {
      count += pacer.together() ? 1 : 0;
      pacer.record(Pacer::Seconds(pacer.together() ? together : alone));
    }
    return static_cast<double>(count) / steps;
  };
  EXPECT_GT(share_together(6e-6, 9e-6), 0.99);
  EXPECT_LT(share_together(14e-6, 9e-6), 0.03);
  EXPECT_GT(share_together(0.02, 0.04), 0.98);
}

TEST(Arena, IsZeroedAndAligned) {
  for (size_t bytes : {1, 5'000'000}) {
    const Arena arena(bytes);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(arena.data()) % 4096, 0);
    EXPECT_EQ(std::count(arena.data(), arena.data() + bytes, std::byte{0}), bytes);
  }
}

TEST(Machine, CoresFollowTheAffinityMask) {
  std::jthread([] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    EXPECT_EQ(available_cores(), 1);
  });
}

}  // namespace
}  // namespace nnc::runtime
