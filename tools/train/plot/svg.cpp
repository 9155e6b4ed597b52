#include "tools/train/plot/svg.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include <fmt/format.h>

#include "tools/data/text/unicode.h"

namespace nnc::plot {
namespace {

constexpr std::string_view replacement = "\ufffd";
constexpr int most_ticks = 7;
constexpr double logarithmic_ratio = 25;  // beyond it, a linear axis flattens all but the largest values

std::string escape(std::string_view text) {
  std::string escaped;
  while (!text.empty()) {
    const auto [bytes, code] = data::first_character(text);
    text.remove_prefix(bytes.size());
    switch (code) {
      case '&': escaped += "&amp;"; break;
      case '<': escaped += "&lt;"; break;
      case '>': escaped += "&gt;"; break;
      // XML has only UTF-8, less these and the control characters.
      case 0xfffe:
      case 0xffff: escaped += replacement; break;
      default: escaped += code < 0 ? replacement : code < ' ' ? " " : bytes;
    }
  }
  return escaped;
}

std::string path_data(std::span<const Point> points) {
  std::string data;
  for (const Point& point : points) data += fmt::format("{}{:.1f} {:.1f}", data.empty() ? 'M' : 'L', point.x, point.y);
  return data;
}

/// The multiples of 1, 2 or 5 times a power of ten that lie between two values.
std::vector<double> round_values(double low, double high, double least_step) {
  const double rough = std::max(high / most_ticks - low / most_ticks, least_step);
  double step = std::pow(10, std::floor(std::log10(rough)));
  for (const double factor : {2.0, 2.5, 2.0}) step *= step < rough ? factor : 1;
  std::vector<double> values;
  for (int i = 0; i <= most_ticks; ++i) {
    const double value = (std::ceil(low / step) + i) * step;
    if (value <= high + 1e-9 * step) values.push_back(value);
  }
  return values;
}

}  // namespace

double Scale::share(double value) const {
  if (logarithmic) return (std::log(value) - std::log(low)) / (std::log(high) - std::log(low));
  return (value - low) / (high - low);
}

double Scale::value(double share) const {
  return logarithmic ? std::exp(std::lerp(std::log(low), std::log(high), share)) : std::lerp(low, high, share);
}

std::vector<double> Scale::ticks() const {
  if (!logarithmic) return round_values(low, high, whole ? 1 : 0);
  const bool few_decades = high / low < 500;
  std::vector<double> ticks;
  for (const double exponent : round_values(std::floor(std::log10(low)), std::log10(high), 1)) {
    for (const double digit : {1, 2, 5}) {
      const double tick = digit * std::pow(10, exponent);
      if ((digit == 1 || few_decades) && tick >= low && tick <= high) ticks.push_back(tick);
    }
  }
  return ticks;
}

Scale scale_for(std::span<const double> values) {
  Scale scale{std::numeric_limits<double>::max(), std::numeric_limits<double>::lowest()};
  for (const double value : values) {
    if (!std::isfinite(value)) continue;
    scale.low = std::min(scale.low, value);
    scale.high = std::max(scale.high, value);
  }
  if (scale.low > scale.high) return {};
  if (scale.high - scale.low <= 1e-5 * std::abs(scale.high)) {
    const double room = scale.high == 0 ? 1 : std::abs(scale.high) / 10;
    return {scale.low - room, scale.high + room};
  }
  scale.logarithmic = scale.low > 0 && scale.high > logarithmic_ratio * scale.low;
  return scale;
}

Scale padded(Scale scale) { return {scale.value(-0.04), scale.value(1.04), scale.logarithmic, scale.whole}; }

Point Frame::place(Point values) const {
  return {left + width * x.share(values.x), top + height * (1 - y.share(values.y))};
}

void Svg::text(Point at, std::string_view text, Anchor anchor, std::string_view attributes) {
  constexpr std::array anchors{"start", "middle", "end"};
  body_ += fmt::format("<text x='{:.1f}' y='{:.1f}' text-anchor='{}' {}>{}</text>\n", at.x, at.y,
                       anchors.at(static_cast<size_t>(anchor)), attributes, escape(text));
}

void Svg::upright_text(Point centre, std::string_view text) {
  this->text(centre, text, Anchor::Middle, fmt::format("transform='rotate(-90 {:.1f} {:.1f})'", centre.x, centre.y));
}

void Svg::title(Point at, std::string_view text) {
  this->text(at, text, Anchor::Start, "font-size='14' font-weight='bold'");
}

void Svg::line(std::span<const Point> points, std::string_view attributes) {
  body_ += fmt::format("<path d='{}' fill='none' {}/>\n", path_data(points), attributes);
}

void Svg::line(Point from, Point to, std::string_view attributes) { line(std::array{from, to}, attributes); }

void Svg::area(std::span<const std::vector<Point>> outlines, std::string_view attributes) {
  std::string data;
  for (const auto& outline : outlines) data += path_data(outline) + "Z";
  body_ += fmt::format("<path d='{}' fill-rule='evenodd' {}/>\n", data, attributes);
}

void Svg::box(Point corner, double width, double height, std::string_view attributes) {
  body_ += fmt::format("<rect x='{:.1f}' y='{:.1f}' width='{:.1f}' height='{:.1f}' {}/>\n", corner.x, corner.y, width,
                       height, attributes);
}

void Svg::dot(Point centre, double radius, std::string_view attributes) {
  body_ += fmt::format("<circle cx='{:.1f}' cy='{:.1f}' r='{}' {}/>\n", centre.x, centre.y, radius, attributes);
}

void Svg::clipped(const Frame& frame, const Svg& inner) {
  body_ += fmt::format("<svg x='{0}' y='{1}' width='{2}' height='{3}' viewBox='{0} {1} {2} {3}'>\n{4}</svg>\n",
                       frame.left, frame.top, frame.width, frame.height, inner.body_);
}

void Svg::axes(const Frame& frame, std::string_view x_label, std::string_view y_label) {
  constexpr std::string_view ink = "stroke='#444'";
  const double bottom = frame.top + frame.height;
  box({frame.left, frame.top}, frame.width, frame.height, "fill='none' stroke='#444'");
  for (const double tick : frame.x.ticks()) {
    const double x = frame.place({tick, frame.y.low}).x;
    line({x, bottom}, {x, bottom + 4}, ink);
    text({x, bottom + 17}, tick_label(tick), Anchor::Middle);
  }
  double widest = 0;
  for (const double tick : frame.y.ticks()) {
    const double y = frame.place({frame.x.low, tick}).y;
    line({frame.left - 4, y}, {frame.left, y}, ink);
    text({frame.left - 7, y + 4}, tick_label(tick), Anchor::End);
    widest = std::max(widest, text_width(tick_label(tick)));
  }
  text({frame.left + frame.width / 2, bottom + 36}, x_label, Anchor::Middle);
  upright_text({frame.left - widest - 17, frame.top + frame.height / 2}, y_label);
}

std::string Svg::document(double width, double height) const {
  return fmt::format(
      "<svg xmlns='http://www.w3.org/2000/svg' width='{0:.0f}' height='{1:.0f}' viewBox='0 0 {0:.0f} {1:.0f}' "
      "font-family='Helvetica, Arial, sans-serif' font-size='12' fill='#222' stroke-linejoin='round'>\n"
      "<rect width='100%' height='100%' fill='white'/>\n{2}</svg>\n",
      width, height, body_);
}

std::string tick_label(double value) { return fmt::format("{:.7g}", value + 0.0); }  // adding 0 turns -0 into 0

double text_width(std::string_view text) { return 6.8 * static_cast<double>(text.size()); }

}  // namespace nnc::plot
