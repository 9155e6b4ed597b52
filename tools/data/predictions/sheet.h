// Draws the outputs that are shaped like images on one PNG sheet.
#pragma once

#include "tools/data/predictions/predictions.h"

namespace nnc::data {

/// Throws `Error` if no output is shaped like an image.
std::unique_ptr<PredictionWriter> open_sheet(const std::filesystem::path& path, const Predictions& predictions);

}  // namespace nnc::data
