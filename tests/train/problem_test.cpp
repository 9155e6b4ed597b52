// Statistics of data, and the match of a weights file to a model.
#include <cmath>

#include <gtest/gtest.h>

#include "compiler/frontend/frontend.h"
#include "tools/train/problem/moments.h"
#include "tools/train/problem/strays.h"

namespace nnc::train {
namespace {

double deviation_of(const Vector& values) {
  Moments moments(1, false);
  moments.add(values);
  return moments.measure(Statistic::Kind::Deviation).front();
}

TEST(Moments, WhatVariesOnlyByRoundingHasTheDeviation1) {
  for (const float value : {0.3F, -7e-12F, 5e9F}) EXPECT_EQ(deviation_of({value, std::nextafter(value, 0.0F)}), 1);
  EXPECT_EQ(deviation_of({0.1 + 0.2, 0.3}), 1);
}

TEST(Moments, WhatIsSmallOrRareKeepsItsDeviation) {
  EXPECT_NEAR(deviation_of({1e-20F, -1e-20F}), 1e-20, 1e-26);
  EXPECT_NEAR(deviation_of({0.3, 0.3 + 2e-10}), 1e-10, 1e-15);
  Vector rare(1'000'000, 100'000);
  rare.back() += 1;
  EXPECT_NEAR(deviation_of(rare), 1e-3, 1e-8);
}

TEST(Moments, EachElementHasItsOwnWeights) {
  Moments moments(3, true);
  moments.add(Vector{0, NAN, 9, /**/ 1, 0, 0, /**/ 5, 7, 9, /**/ 4, 2, 0});
  EXPECT_EQ(moments.measure(Statistic::Kind::Mean), (Vector{4, 7, 0}));
  EXPECT_EQ(moments.measure(Statistic::Kind::Deviation), (Vector{2, 1, 1}));
}

TEST(Strays, AreTheUnusedTensorsOfLayersInUse) {
  const auto source = std::make_shared<const Source>(Source{"m.nn", R"(
    module Coder { layer encoder = Linear(2, 2); layer decoder = Linear(2, 2, bias = false) }
    input x: float[2]
    layer coder = Coder(); layer blocks[2] = Linear(2, 2); layer idle = Linear(2, 2)
    layer bn = BatchNorm(2); layer plain = LayerNorm(2, elementwise_affine = false)
    output y = plain(bn(blocks(coder.decoder(x)))))"});
  const Model model = frontend::elaborate(source, {}, frontend::Mode::Inference);
  const std::vector<std::string> harmful{"coder.decoder.bias", "coder.more.weight", "blocks.2.weight", "plain.weight"};
  EXPECT_EQ(strays(model, harmful), harmful);
  EXPECT_EQ(strays(model,
                   {"head.weight", "scale", "idle.weight", "coder.encoder.bias", "bn.num_batches_tracked", "bn2.bias"}),
            std::vector<std::string>{});
}

}  // namespace
}  // namespace nnc::train
