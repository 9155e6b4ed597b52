// Which seeds a random test tries. NNC_FIRST_SEED and NNC_SEEDS make a longer hunt of it.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <string>
#include <vector>

namespace nnc::testing {

/// So many tests share the seeds, which lets them run side by side.
constexpr uint32_t shards = 4;

inline std::vector<uint32_t> seeds_of(uint32_t shard, uint32_t usual_count) {
  const auto setting = [](const char* name, uint32_t otherwise) {
    const char* value = std::getenv(name);
    return value != nullptr ? static_cast<uint32_t>(std::stoul(value)) : otherwise;
  };
  const uint32_t first = setting("NNC_FIRST_SEED", 0);
  std::vector<uint32_t> seeds;
  for (uint32_t seed = first + shard; seed < first + setting("NNC_SEEDS", usual_count); seed += shards)
    seeds.push_back(seed);
  return seeds;
}

}  // namespace nnc::testing
