// A writer for each format. Each throws `Error` at once if its format cannot hold the outputs.
#pragma once

#include "tools/data/predictions/predictions.h"

namespace nnc::data {

std::unique_ptr<PredictionWriter> open_csv(const std::filesystem::path& path, const Predictions& predictions);
std::unique_ptr<PredictionWriter> open_npy(const std::filesystem::path& path, const Predictions& predictions);
std::unique_ptr<PredictionWriter> open_npz(const std::filesystem::path& path, const Predictions& predictions);
std::unique_ptr<PredictionWriter> open_sheet(const std::filesystem::path& path, const Predictions& predictions);

}  // namespace nnc::data
