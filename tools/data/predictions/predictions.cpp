#include "tools/data/predictions/predictions.h"

#include "ir/diagnostic.h"
#include "tools/data/predictions/writers.h"
#include "tools/data/text/unicode.h"

namespace nnc::data {

std::unique_ptr<PredictionWriter> open_predictions(const std::filesystem::path& path, const Predictions& predictions) {
  const std::string type = folded(path.extension().string());
  if (type == ".npy") return open_npy(path, predictions);
  if (type == ".npz") return open_npz(path, predictions);
  if (type == ".png") return open_sheet(path, predictions);
  for (std::string_view other : {".gz", ".json", ".xlsx", ".parquet", ".safetensors", ".svg", ".jpg"}) {
    if (type == other) fail("cannot write predictions as {}; the formats are .csv, .npy, .npz and .png", type);
  }
  return open_csv(path, predictions);
}

}  // namespace nnc::data
