#include "tools/train/random.h"

namespace nnc::train {

// Fisher-Yates, inside out so that it copies as it goes. The top half of a product with the bound is the index, and
// the bottom half is still random enough for a second one: the bias is below rows^2 / 2^64.
void permute(std::span<const int32_t> rows, std::span<int32_t> order, uint64_t key) {
  Random random(key);
  const auto insert = [&](size_t i, uint64_t bits) {
    const auto product = static_cast<__uint128_t>(bits) * (i + 1);
    const auto place = static_cast<size_t>(product >> 64U);
    order[i] = order[place];
    order[place] = rows[i];
    return static_cast<uint64_t>(product);
  };
  size_t i = 0;
  for (; i + 1 < rows.size(); i += 2) insert(i + 1, insert(i, random.bits()));
  if (i < rows.size()) insert(i, random.bits());
}

}  // namespace nnc::train
