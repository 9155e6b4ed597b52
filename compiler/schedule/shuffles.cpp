#include "compiler/schedule/shuffles.h"

#include <algorithm>
#include <bit>

namespace nnc::schedule {

using loop::Reg;

std::vector<Reg> transpose_block(loop::Builder& builder, std::vector<Reg> rows) {
  const loop::Type type = builder.type(rows[0]);
  const int width = type.lanes;
  rows.resize(width, rows.back());

  // Shuffles are cheapest within 16 bytes, or of whole such blocks, so the rounds are of those two kinds.
  const int block = std::min(width, type.element == loop::Element::F64 ? 2 : 4);
  const auto zip_within_blocks = [&](int lane, int half) {
    return lane % 2 * width + lane / block * block + half * block / 2 + lane % block / 2;
  };
  const auto unzip_blocks = [&](int lane, int half) { return (lane / block * 2 + half) * block + lane % block; };
  const auto round = [&](int distance, const auto& source) {
    for (int row = 0; row < width; ++row) {
      if ((row & distance) != 0) continue;
      const Reg first = rows[row];
      const Reg second = rows[row + distance];
      for (int half = 0; half < 2; ++half) {
        std::vector<int> lanes(width);
        for (int lane = 0; lane < width; ++lane) lanes[lane] = source(lane, half);
        rows[row + half * distance] = builder.shuffle(first, second, std::move(lanes));
      }
    }
  };
  for (int distance = block / 2; distance > 0; distance /= 2) round(distance, zip_within_blocks);
  for (int distance = block; distance < width; distance *= 2) round(distance, unzip_blocks);
  return rows;
}

Reg reduce_lanes(loop::Builder& builder, std::vector<Reg> vectors, op::Elementwise combine) {
  vectors.resize(std::bit_ceil(vectors.size()), vectors.back());
  // Each vector holds runs of `run` lanes, one run for each total. A round halves the runs.
  for (int run = builder.type(vectors[0]).lanes; run > 1; run /= 2) {
    const bool pairs = vectors.size() > 1;
    const int width = builder.type(vectors[0]).lanes / (pairs ? 1 : 2);
    std::vector<Reg> halved;
    for (size_t first = 0; first < vectors.size(); first += 2) {
      std::vector<Reg> halves;
      for (int half = 0; half < 2; ++half) {
        std::vector<int> lanes(width);
        for (int lane = 0; lane < width; ++lane)
          lanes[lane] = lane / (run / 2) * run + half * run / 2 + lane % (run / 2);
        halves.push_back(builder.shuffle(vectors[first], vectors[pairs ? first + 1 : first], std::move(lanes)));
      }
      halved.push_back(builder.value(builder.type(halves[0]), combine, halves));
    }
    vectors = std::move(halved);
  }
  return vectors[0];
}

}  // namespace nnc::schedule
