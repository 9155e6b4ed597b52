// The parts of the trainer that need no compiled code.
#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <numeric>

#include <gtest/gtest.h>

#include "tools/train/methods/lbfgs.h"
#include "tools/train/plot/contours.h"
#include "tools/train/plot/curves.h"
#include "tools/train/plot/plane.h"
#include "tools/train/random.h"
#include "tools/train/run.h"

namespace nnc::train {
namespace {

std::vector<int32_t> permuted(size_t count, uint64_t key) {
  std::vector<int32_t> rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  std::vector<int32_t> order(count, -1);
  permute(rows, order, key);
  EXPECT_TRUE(std::is_permutation(rows.begin(), rows.end(), order.begin()));
  return order;
}

TEST(Shuffle, IsTheSameOnEveryPlatform) {
  EXPECT_EQ(permuted(9, 1), (std::vector<int32_t>{3, 8, 4, 0, 1, 7, 6, 2, 5}));
  EXPECT_EQ(permuted(1, 1), std::vector<int32_t>{0});
}

TEST(Shuffle, GivesEveryOrderEquallyOften) {
  std::map<std::vector<int32_t>, int> counts;
  for (uint64_t key = 0; key < 24'000; ++key) ++counts[permuted(5, key)];
  ASSERT_EQ(counts.size(), 120);
  double chi_squared = 0;
  for (const auto& [order, count] : counts) chi_squared += std::pow(count - 200, 2) / 200;
  EXPECT_LT(chi_squared, 175);  // the 99.9th percentile at 119 degrees of freedom
}

double rosenbrock(const Vector& x, Vector& gradient) {
  const double bend = x[1] - x[0] * x[0];
  gradient = {-400 * x[0] * bend - 2 * (1 - x[0]), 200 * bend};
  return 100 * bend * bend + (1 - x[0]) * (1 - x[0]);
}

TEST(Lbfgs, FollowsRosenbrocksValleyWithStrongWolfeSteps) {
  Lbfgs search(rosenbrock, {-1.2, 1});
  for (int i = 0; search.value > 1e-18; ++i) {
    ASSERT_LT(i, 50);
    const Lbfgs before = search;
    ASSERT_TRUE(search.iterate(rosenbrock));
    const Vector& move = search.corrections.back().move;
    EXPECT_LE(search.value, before.value + 1e-4 * dot(before.gradient, move));
    EXPECT_LE(std::abs(dot(search.gradient, move)), 0.9 * std::abs(dot(before.gradient, move)));
  }
  EXPECT_NEAR(search.x[0], 1, 1e-8);
  EXPECT_NEAR(search.x[1], 1, 1e-8);
}

TEST(Lbfgs, BacksAwayFromWhereTheObjectiveIsUndefinedAndStopsAtTheMinimum) {
  const Objective objective = [](const Vector& x, Vector& gradient) {
    gradient = {100 - 1 / x[0]};
    return 100 * x[0] - std::log(x[0]);
  };
  Lbfgs search(objective, {0.5});
  for (int i = 0; search.iterate(objective); ++i) ASSERT_LT(i, 100);
  EXPECT_NEAR(search.x[0], 0.01, 1e-8);
}

TEST(History, KeepsTheFirstEpochsTheLastAndFewOthers) {
  History history;
  for (int64_t number = 1; number <= 300'001; ++number) history.add({.number = number});
  history.add({.stage = 1, .number = 1});
  EXPECT_LT(history.epochs.size(), 4000);
  EXPECT_EQ(history.epochs[99].number, 100);
  EXPECT_EQ(history.epochs[history.epochs.size() - 2].number, 300'001);
}

TEST(Plane, HoldsAPathThatLiesInOne) {
  std::vector<Vector> path;
  for (double t = 0; t < 10; ++t) path.push_back({1 + t, 5, std::sin(t), 2 * t, -std::sin(t)});
  const Plane plane = principal_plane(path);
  EXPECT_GT(plane.shares[0], 0.9);
  EXPECT_NEAR(plane.shares[0] + plane.shares[1], 1, 1e-9);
  for (const Vector& point : path) {
    Vector error = plane.point(plane.project(point));
    add_scaled(error, -1, point);
    EXPECT_LT(norm(error), 1e-8);
  }
}

TEST(Plane, HasTwoAxesForAStraightOrStillPath) {
  for (const double end : {0.0, 2.0}) {
    const Plane plane = principal_plane({{0, 0, 0}, {end / 2, end / 2, 0}, {end, end, 0}});
    EXPECT_NEAR(norm(plane.axes[0]), 1, 1e-12);
    EXPECT_NEAR(norm(plane.axes[1]), 1, 1e-12);
    EXPECT_NEAR(dot(plane.axes[0], plane.axes[1]), 0, 1e-12);
  }
}

std::string labels(const plot::Scale& scale) {
  std::string text;
  for (const double tick : scale.ticks()) text += plot::tick_label(tick) + " ";
  return text;
}

TEST(Plot, TicksAreRound) {
  EXPECT_EQ(labels({-0.23, 0.31}), "-0.2 -0.1 0 0.1 0.2 0.3 ");
  EXPECT_EQ(labels({0, 1020}), "0 200 400 600 800 1000 ");
  EXPECT_EQ(labels({.low = 0, .high = 2.04, .whole = true}), "0 1 2 ");
  EXPECT_EQ(labels(plot::scale_for(Vector{0.03, NAN, 2.5})), "0.05 0.1 0.2 0.5 1 2 ");
  EXPECT_EQ(labels(plot::scale_for(Vector{3e-5, 2})), "0.0001 0.001 0.01 0.1 1 ");
  EXPECT_EQ(labels(plot::scale_for(Vector{0, 0})), "-1 -0.5 0 0.5 1 ");
}

TEST(Plot, NamesStayTextAndValuesThatAreNotFiniteAreLeftOut) {
  plot::Chart chart{.title = "<script>&\x01"};
  chart.add("a<b", {"</text>", {{1, 1}, {2, NAN}, {3, INFINITY}}});
  const std::string svg = plot::draw(chart);
  for (const char* wanted : {">&lt;script&gt;&amp; <", ">a&lt;b<", ">&lt;/text&gt;<"}) {
    EXPECT_NE(svg.find(wanted), std::string::npos) << wanted;
  }
  for (const char* unwanted : {"nan", "inf"}) EXPECT_EQ(svg.find(unwanted), std::string::npos) << unwanted;
}

TEST(Plot, ContoursOfABowlAreItsEdgeAndACircle) {
  plot::Surface surface{{-2, 2}, {-2, 2}, 41};
  for (int i = 0; i < 41 * 41; ++i) {
    const plot::Point at = surface.at(i % 41, i / 41);
    surface.heights.push_back(at.x * at.x + at.y * at.y);
  }
  Vector areas;
  for (const auto& outline : plot::outlines(surface, 1)) {
    double twice = 0;
    for (size_t i = 0; i < outline.size(); ++i) {
      const plot::Point next = outline[(i + 1) % outline.size()];
      twice += outline[i].x * next.y - next.x * outline[i].y;
    }
    areas.push_back(std::abs(twice) / 2);
  }
  ASSERT_EQ(areas.size(), 2);
  EXPECT_NEAR(areas[0], 16, 1e-9);
  EXPECT_NEAR(areas[1], std::numbers::pi, 0.02);
}

}  // namespace
}  // namespace nnc::train
