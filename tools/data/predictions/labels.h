// Names a model's outputs in the user's own words, from what training learned of its targets.
#pragma once

#include "tools/data/predictions/predictions.h"
#include "tools/data/schema.h"

namespace nnc::data {

using Names = std::vector<std::string>;

/// The class for values that training did not have.
inline const std::string unknown_label = "<unknown>";

/// What the user called each value of a `class` or `bool` output. None if that is not known.
Names labels_of(const Schema& schema, const Output& output);

/// What each element of a vector output stands for: a class, or one of several target columns.
Names element_names(const Schema& schema, const Output& output);

}  // namespace nnc::data
