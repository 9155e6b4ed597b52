#include "tools/train/problem/random_data.h"

#include <cmath>
#include <numeric>

#include "compiler/pipeline.h"
#include "tools/train/random.h"

namespace nnc::train {

data::Dataset random_data(const Model& model, int32_t examples, uint64_t seed) {
  data::Dataset dataset{drawn_set(examples)};
  std::iota(dataset.main.rows.begin(), dataset.main.rows.end(), 0);
  Random random(seed);
  int64_t bytes = 0;
  for (const Field& field : model.fields) {
    if (field.draw) continue;
    const Type& type = model.graph[field.value].type;
    const int64_t size = element_count(type.shape);
    require_memory(bytes += examples * size * byte_size(Storage::F32));
    const auto supply = [&](Storage storage, auto draw) {
      auto values = std::make_shared<std::vector<decltype(draw())>>(examples * size);
      for (auto& value : *values) value = draw();
      dataset.main.fields[field.name] = {std::shared_ptr<const void>(values, values->data()), {storage, size}};
    };
    if (type.dtype == DType::Float) {
      supply(Storage::F32, [&] { return static_cast<float>(std::lerp(0.01, 0.99, random.uniform())); });
    } else if (type.dtype == DType::Bool) {
      supply(Storage::U8, [&] { return static_cast<uint8_t>(random.bits() % 2); });
    } else {
      supply(Storage::I32, [&] {
        return static_cast<int32_t>(field.classes > 0 ? random.bits() % field.classes : 1 + random.bits() % 4);
      });
    }
  }
  return dataset;
}

}  // namespace nnc::train
