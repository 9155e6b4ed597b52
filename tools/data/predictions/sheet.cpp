// Draws the outputs that are shaped like images on one PNG sheet.
#include <png.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "ir/diagnostic.h"
#include "tools/data/files/bytes.h"
#include "tools/data/files/output_file.h"
#include "tools/data/predictions/writers.h"

namespace nnc::data {
namespace {

constexpr int64_t most_examples = 100;     // as many as can be taken in at a glance
constexpr int64_t smallest_flat_side = 5;  // below this, a square count of numbers is more likely classes
constexpr int64_t gap = 2;
constexpr uint8_t background = 96;
constexpr int channels = 3;

/// An output as pictures. The strides step through one example's values.
struct Pictures {
  size_t output = 0;
  int64_t height = 0;
  int64_t width = 0;
  int64_t pixel_stride = 1;
  int64_t channel_stride = 0;  // 0 for grey
  int64_t size = 0;
  std::vector<double> values;
};

std::optional<Pictures> pictures_of(const Shape& declared) {
  Shape shape = declared;
  std::erase(shape, 1);
  if (shape.size() == 1) {
    const int64_t side = std::llround(std::sqrt(shape[0]));
    if (side >= smallest_flat_side && side * side == shape[0]) return Pictures{.height = side, .width = side};
  }
  if (shape.size() == 2) return Pictures{.height = shape[0], .width = shape[1]};
  if (shape.size() != 3) return std::nullopt;
  if (shape[0] == channels)
    return Pictures{.height = shape[1], .width = shape[2], .channel_stride = shape[1] * shape[2]};
  if (shape[2] == channels)
    return Pictures{.height = shape[0], .width = shape[1], .pixel_stride = channels, .channel_stride = 1};
  return std::nullopt;
}

/// Black is 0 and white is 1, unless values lie beyond them.
std::pair<double, double> black_and_white(const std::vector<double>& values) {
  std::pair<double, double> range = {0, 1};
  for (double value : values) {
    if (std::isfinite(value)) range = {std::min(range.first, value), std::max(range.second, value)};
  }
  return range;
}

/// A grid of the first examples, each with its outputs side by side.
class Sheet : public PredictionWriter {
 public:
  Sheet(const std::filesystem::path& path, std::vector<Pictures> outputs, int64_t rows)
      : file_(path), outputs_(std::move(outputs)), examples_(std::clamp<int64_t>(rows, 1, most_examples)) {
    for (const Pictures& pictures : outputs_) {
      cell_width_ += pictures.width + gap;
      cell_height_ = std::max(cell_height_, pictures.height + gap);
    }
    across_ = static_cast<int64_t>(std::ceil(std::sqrt(examples_)));
    width_ = across_ * cell_width_ + gap;
    height_ = (examples_ + across_ - 1) / across_ * cell_height_ + gap;
    require_memory(static_cast<double>(width_) * height_ * channels * (sizeof(double) + 2), path.string());
  }

  void append(std::span<const std::vector<double>> values) override {
    for (Pictures& pictures : outputs_) {
      const std::vector<double>& batch = values[pictures.output];
      const size_t count = std::min<size_t>(batch.size(), examples_ * pictures.size - pictures.values.size());
      pictures.values.insert(pictures.values.end(), batch.begin(), batch.begin() + count);
    }
  }

  [[nodiscard]] int64_t most_rows() const override { return most_examples; }

  void finish() override {
    std::vector<uint8_t> pixels(width_ * height_ * channels, background);
    int64_t left = gap;
    for (const Pictures& pictures : outputs_) {
      draw(pictures, left, pixels);
      left += pictures.width + gap;
    }
    png_image image = {.version = PNG_IMAGE_VERSION,
                       .width = static_cast<uint32_t>(width_),
                       .height = static_cast<uint32_t>(height_),
                       .format = PNG_FORMAT_RGB};
    png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
    std::string bytes(size, '\0');
    if (!png_image_write_to_memory(&image, bytes.data(), &size, 0, pixels.data(), 0, nullptr)) {
      fail("cannot draw a sheet of {} by {} pixels: {}", width_, height_, image.message);
    }
    file_.write({bytes.data(), size});
    file_.commit();
  }

 private:
  void draw(const Pictures& pictures, int64_t left, std::vector<uint8_t>& pixels) const {
    const auto [black, white] = black_and_white(pictures.values);
    for (int64_t example = 0; example < std::ssize(pictures.values) / pictures.size; ++example) {
      for (int64_t pixel = 0; pixel < pictures.height * pictures.width; ++pixel) {
        const int64_t y = gap + example / across_ * cell_height_ + pixel / pictures.width;
        const int64_t x = left + example % across_ * cell_width_ + pixel % pictures.width;
        for (int channel = 0; channel < channels; ++channel) {
          const double value =
              pictures
                  .values[example * pictures.size + pixel * pictures.pixel_stride + channel * pictures.channel_stride];
          const double level = (value - black) / (white - black);
          pixels[(y * width_ + x) * channels + channel] =
              std::isnan(level) ? 0 : std::lround(255 * std::clamp(level, 0.0, 1.0));
        }
      }
    }
  }

  OutputFile file_;
  std::vector<Pictures> outputs_;
  int64_t examples_;
  int64_t cell_width_ = 0;
  int64_t cell_height_ = 0;
  int64_t across_ = 0;
  int64_t width_ = 0;
  int64_t height_ = 0;
};

}  // namespace

std::unique_ptr<PredictionWriter> open_sheet(const std::filesystem::path& path, const Predictions& predictions) {
  std::vector<Pictures> outputs;
  for (size_t i = 0; i < predictions.outputs.size(); ++i) {
    const Shape& shape = predictions.outputs[i].type.shape;
    if (std::optional<Pictures> pictures = pictures_of(shape)) {
      pictures->output = i;
      pictures->size = element_count(shape);
      outputs.push_back(std::move(*pictures));
    }
  }
  if (outputs.empty()) {
    fail(
        "a .png needs an output shaped like an image: [height, width], that with 3 colours first or last, or a "
        "square such as [784]");
  }
  return std::make_unique<Sheet>(path, std::move(outputs), predictions.rows);
}

}  // namespace nnc::data
