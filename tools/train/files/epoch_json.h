// An epoch as JSON, for a checkpoint or for another rank.
#pragma once

#include <cmath>

#include <nlohmann/json.hpp>

#include "tools/train/run.h"

namespace nnc::train {

/// JSON text has no number that is not finite, and writes null.
inline Vector parse_numbers(const nlohmann::json& json) {
  Vector numbers;
  for (const nlohmann::json& number : json) numbers.push_back(number.is_null() ? NAN : number.get<double>());
  return numbers;
}

inline void to_json(nlohmann::json& json, const Epoch& epoch) {
  json = {epoch.stage, epoch.number, epoch.step, epoch.scores, epoch.valid};
}

inline void from_json(const nlohmann::json& json, Epoch& epoch) {
  epoch = {json.at(0), json.at(1), json.at(2), parse_numbers(json.at(3)), parse_numbers(json.at(4))};
}

}  // namespace nnc::train
