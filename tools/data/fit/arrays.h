// Fits arrays, whose first axis counts examples, to a model's fields.
#pragma once

#include "tools/data/array/array.h"
#include "tools/data/fit/loading.h"

namespace nnc::data {

/// `arrays` are by field, and there is at least one.
Examples array_examples(Loading& loading, Arrays arrays, const std::string& source);

}  // namespace nnc::data
