#include "compiler/schedule/loops/shuffles.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace nnc::schedule {

using loop::Reg;

Reg concatenate(loop::Builder& builder, std::span<const Reg> parts) {
  if (parts.size() == 1) return parts[0];
  const Reg first = concatenate(builder, parts.first(parts.size() / 2));
  const Reg second = concatenate(builder, parts.last(parts.size() / 2));
  std::vector<int> lanes(2 * static_cast<size_t>(builder.type(first).lanes));
  std::iota(lanes.begin(), lanes.end(), 0);
  return builder.shuffle(first, second, std::move(lanes));
}

Reg part_of(loop::Builder& builder, Reg whole, size_t index, int lanes) {
  if (builder.type(whole).lanes == lanes) return whole;
  std::vector<int> picks(lanes);
  std::iota(picks.begin(), picks.end(), static_cast<int>(index) * lanes);
  return builder.shuffle(whole, whole, std::move(picks));
}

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
