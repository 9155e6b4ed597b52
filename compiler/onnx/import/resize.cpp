// Resizing, as lookups along one axis after another.
#include <algorithm>
#include <cmath>

#include "compiler/onnx/import/translate.h"

namespace nnc::onnx {
namespace {

/// Places are worked out in floats, as runtimes do.
constexpr float longest_axis = 1 << 24;

/// Where place `i` of a resized axis lies in the original.
float origin_of(const std::string& mode, float i, float scale, float from, float to) {
  if (mode == "asymmetric") return i / scale;
  if (mode == "tf_half_pixel_for_nn") return (i + 0.5F) / scale;
  if (mode == "align_corners") return to == 1 ? 0 : i * (from - 1) / (to - 1);
  return mode == "pytorch_half_pixel" && to == 1 ? 0 : (i + 0.5F) / scale - 0.5F;
}

double rounded(const std::string& mode, double place) {
  if (mode == "floor") return std::floor(place);
  if (mode == "ceil") return std::ceil(place);
  return mode == "round_prefer_ceil" ? std::floor(place + 0.5) : std::ceil(place - 0.5);
}

Term resize_axis(const Term& given, int axis, const std::vector<double>& origins, const std::string& rounding) {
  const Term x = named(given);
  const auto last = static_cast<double>(x.shape[axis] - 1);
  const auto taken = [&](const std::string& mode) {
    std::vector<double> places;
    for (const double origin : origins) places.push_back(std::clamp(rounded(mode, origin), 0.0, last));
    return gather(x, constant(*x.script, DType::Int, {std::ssize(places)}, places), axis);
  };
  if (!rounding.empty()) return taken(rounding);
  std::vector<double> shares;
  for (const double origin : origins) shares.push_back(origin - std::floor(origin));
  Shape shape(x.rank() - axis, 1);
  shape[0] = std::ssize(shares);
  const Term below = named(taken("floor"));
  return below + (taken("ceil") - below) * constant(*x.script, DType::Float, shape, shares);
}

/// Upsample is the same as Resize in opset 10.
Terms resize(Call& c) {
  Term x = c.floats(0);
  const bool early = c.opset < 11;
  for (const char* name : {"cubic_coeff_a", "exclude_outside", "extrapolation_value"}) c.ignore(name);
  c.only("antialias", 0);
  c.choice("keep_aspect_ratio_policy", {"stretch"});
  const bool nearest = c.choice("mode", {"nearest", "linear", "bilinear"}) == "nearest";
  const std::string mode =
      early ? "asymmetric"
            : c.choice("coordinate_transformation_mode",
                       {"half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric", "tf_half_pixel_for_nn"});
  const std::string rounding = c.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  c.optional(1);  // the region matters only to a mode that is refused
  const size_t input = early ? 1 : 2;
  const std::vector<double> scales = c.optional(input)
                                         ? *c.known(input).values
                                         : c.attribute<std::vector<double>>("scales").value_or(std::vector<double>{});
  const Shape sizes = c.integers("sizes", 3).value_or(Shape{});
  const std::vector<int> all = x.axes_from(0);
  const Shape axes = c.attribute<Shape>("axes").value_or(Shape(all.begin(), all.end()));
  if (std::max(scales.size(), sizes.size()) != x.axes(axes).size() || scales.empty() == sizes.empty())
    fail("it needs a scale or a size for each axis");
  for (size_t k = 0; k < axes.size(); ++k) {
    const int axis = x.axis(axes[k]);
    const auto from = static_cast<float>(x.shape[axis]);
    const float scale = scales.empty() ? static_cast<float>(sizes[k]) / from : static_cast<float>(scales[k]);
    const float to = scales.empty() ? static_cast<float>(sizes[k]) : std::floor(from * scale);
    if (scale == 1) continue;
    if (!(to >= 1 && to <= longest_axis)) fail("it cannot resize an axis of {} to {}", from, to);
    // ONNX and its runtimes disagree on whether the fraction counts.
    if (mode == "align_corners" && !scales.empty() && to != from * scale) fail("`align_corners` needs a whole size");
    std::vector<double> origins(static_cast<size_t>(to));
    for (size_t i = 0; i < origins.size(); ++i) origins[i] = origin_of(mode, static_cast<float>(i), scale, from, to);
    x = resize_axis(x, axis, origins, !nearest ? "" : !early ? rounding : scale < 1 ? "ceil" : "floor");
  }
  return {x};
}

}  // namespace

Rules resize_rules() { return {{"Resize", resize}, {"Upsample", resize}}; }

}  // namespace nnc::onnx
