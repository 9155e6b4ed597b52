// Finds the fields whose missing values a model deals with itself.
#pragma once

#include <set>
#include <string>

#include "ir/model.h"

namespace nnc::data {

/// The float fields that reach an `isnan` before they meet a parameter. Their missing values arrive as NaN.
std::set<std::string> fields_tested_for_nan(const Model& model);

}  // namespace nnc::data
