// Convolution and pooling.
#include <algorithm>
#include <cmath>

#include "compiler/onnx/import/translate.h"

namespace nnc::onnx {
namespace {

/// How a kernel moves. Each list has an entry for each axis after the channels.
struct Window {
  Shape size;
  Shape stride;
  Shape dilation;
  Shape before;
  Shape after;

  [[nodiscard]] size_t axes() const { return size.size(); }
  [[nodiscard]] int64_t reach(size_t i) const { return (size[i] - 1) * dilation[i] + 1; }
};

constexpr size_t most_kernel_axes = 3;

/// Products of two settings, and their sums, stay far from overflow.
constexpr int64_t largest_setting = 1 << 24;

Shape per_axis(Call& c, const std::string& name, size_t count, int64_t least) {
  Shape list = c.attribute<Shape>(name).value_or(Shape(count, least));
  if (list.size() != count || std::ranges::any_of(list, [&](int64_t n) { return n < least || n > largest_setting; })) {
    fail("`{} = {}` is not supported", name, printable(to_string(list)));
  }
  return list;
}

/// Padding that depends on a size's remainder would be right only for the size that stands in for an open one.
void require_fixed_sizes(const Script& script) {
  if (!script.open_sizes.empty()) fail("its padding depends on the size of its input");
}

Window read_window(Call& c, const Term& x, const Shape& size) {
  const size_t axes = size.size();
  if (axes < 1 || axes > most_kernel_axes || x.rank() != axes + 2 || product(size) == 0)
    fail("only kernels of 1 to {} axes are supported", most_kernel_axes);
  const Shape pads = per_axis(c, "pads", 2 * axes, 0);
  return {size,
          per_axis(c, "strides", axes, 1),
          per_axis(c, "dilations", axes, 1),
          {pads.begin(), pads.begin() + std::ssize(size)},
          {pads.begin() + std::ssize(size), pads.end()}};
}

std::string padding_mode(Call& c) { return c.choice("auto_pad", {"NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER"}); }

void share_padding(Window& w, size_t i, int64_t total, bool more_after) {
  w.before[i] = more_after ? total >> 1 : total - (total >> 1);
  w.after[i] = total - w.before[i];
}

Window padded_window(Call& c, const Term& x, const Shape& size) {
  Window w = read_window(c, x, size);
  const std::string mode = padding_mode(c);
  for (size_t i = 0; i < w.axes() && mode.starts_with("SAME"); ++i) {
    if (w.stride[i] > 1) require_fixed_sizes(c.script);
    const int64_t last_start = (x.shape[i + 2] - 1) / w.stride[i] * w.stride[i];
    share_padding(w, i, std::max<int64_t>(last_start + w.reach(i) - x.shape[i + 2], 0), mode == "SAME_UPPER");
  }
  return w;
}

Shape result_shape(const Term& x, const Window& w) {
  Shape shape = x.shape;
  for (size_t i = 0; i < w.axes(); ++i) {
    const int64_t room = x.shape[i + 2] + w.before[i] + w.after[i] - w.reach(i);
    if (room < 0) fail("its kernel is larger than its input");
    shape[i + 2] = room / w.stride[i] + 1;
  }
  return shape;
}

/// Pads `x` now, so that the window need not.
Term take_padding(const Term& x, Window& w, double value) {
  const Term padded = pad(x, w.before, w.after, value);
  w.before = w.after = Shape(w.axes());
  return padded;
}

Term along_space(Term x) {
  for (int axis = 2; axis < x.rank(); ++axis) x = along(x, axis);
  return x;
}

/// The padded input, with new last axes for the place within a patch.
Term patches(const Term& given, Window w, double fill) {
  Shape shape = result_shape(given, w);
  const Term x = along_space(take_padding(given, w, fill));
  std::string text = code(x);
  for (size_t i = 0; i < w.axes(); ++i) {
    text = fmt::format("windows({}, {}, {}{}{})", text, x.local(static_cast<int>(i) + 2), w.size[i],
                       option("stride", std::to_string(w.stride[i]), "1"),
                       option("dilation", std::to_string(w.dilation[i]), "1"));
    shape.push_back(w.size[i]);
  }
  return named(computed(x, shape, text));
}

/// One number if all axes have the same.
std::string setting(const Shape& list) {
  return std::ranges::count(list, list[0]) == list.size() ? std::to_string(list[0]) : to_string(list);
}

std::string options(const Window& w, const std::string& usual_stride) {
  return setting(w.size) + option("stride", setting(w.stride), usual_stride) +
         option("padding", setting(w.before), "0") + option("dilation", setting(w.dilation), "1");
}

Shape channel_shape(int64_t channels, const Window& w) {
  Shape shape(w.axes() + 1, 1);
  shape[0] = channels;
  return shape;
}

/// Any convolution, as a product of patches and weights.
Term correlate(const Term& x, const Term& weight, const std::optional<Term>& bias, const Window& w, int64_t groups) {
  const auto grouped = [&](const Term& t, int axis) {
    Shape shape = t.shape;
    shape[axis] /= groups;
    shape.insert(shape.begin() + axis, groups);
    return groups == 1 ? t : reshape(t, shape);
  };
  const std::string g = groups == 1 ? "" : "g";
  const std::string places = std::string("dhw").substr(most_kernel_axes - w.axes());
  const std::string within = std::string("ijk").substr(0, w.axes());
  Shape shape = result_shape(x, w);
  shape[1] = weight.shape[0];
  const Term y = reshape(einsum({grouped(patches(x, w, 0), 1), grouped(weight, 0)},
                                {"n" + g + "c" + places + within, g + "oc" + within}, "n" + g + "o" + places),
                         shape);
  return bias ? y + reshape(*bias, channel_shape(shape[1], w)) : y;
}

Shape kernel_size(Call& c, const Term& weight) {
  c.ignore("kernel_shape");
  return {weight.shape.begin() + weight.axis(2), weight.shape.end()};
}

int64_t group_count(Call& c, const Term& weight) {
  const int64_t groups = c.integer("group", 1);
  if (groups < 1 || weight.shape[0] == 0 || weight.shape[0] % groups != 0)
    fail("{} groups do not divide its channels", groups);
  return groups;
}

Terms convolution(Call& c) {
  const Term given = c.floats(0);
  const Term weight = c.floats(1);
  std::optional<Term> bias = c.optional(2);
  Window w = padded_window(c, given, kernel_size(c, weight));
  const int64_t groups = group_count(c, weight);
  const std::optional<Term> image = single(given, 0);
  if (!image || !weight.suits_layer() || (bias && !bias->suits_layer()) || w.axes() == most_kernel_axes) {
    return {correlate(given, weight, bias, w, groups)};
  }
  const int64_t channels = weight.shape[0];
  if (!bias) bias = c.absorb_bias(channel_shape(channels, w), given.rank());
  std::map<std::string, Term> parts{{"weight", weight}};
  if (bias) parts.emplace("bias", *bias);
  const Term x = w.before == w.after ? *image : take_padding(*image, w, 0);
  const std::string layer =
      c.layer("conv",
              fmt::format("Conv{}d({}, {}, {}{}{})", w.axes(), x.shape[1], channels, options(w, "1"),
                          option("groups", std::to_string(groups), "1"), bias ? "" : ", bias = false"),
              parts);
  Shape shape = result_shape(x, w);
  shape[1] = channels;
  Term y = computed(x, shape, fmt::format("{}({})", layer, code(x, {x.shape.begin() + 1, x.shape.end()})));
  y.held.assign(shape.begin() + 1, shape.end());
  return {y};
}

/// `x` with `stride - 1` zeros after each element along `axis`.
Term spread(const Term& x, int axis, int64_t stride) {
  Shape after(x.rank() - axis);
  after[0] = stride - 1;
  Shape shape = x.shape;
  shape[axis] *= stride;
  return reshape(pad(unsqueeze(x, axis + 1), Shape(after.size()), after), shape);
}

/// A convolution of the spread input with the flipped kernel.
Terms transposed_convolution(Call& c) {
  Term x = c.floats(0);
  Term weight = c.floats(1);
  Window w = read_window(c, x, kernel_size(c, weight));
  const int64_t groups = group_count(c, weight);
  const std::string mode = padding_mode(c);
  const Shape extra = per_axis(c, "output_padding", w.axes(), 0);
  const bool sized = c.node.attributes.contains("output_shape");
  const Shape wanted = per_axis(c, "output_shape", w.axes(), 1);
  for (size_t i = 0; i < w.axes(); ++i) {
    const int axis = static_cast<int>(i) + 2;
    const int64_t full = w.stride[i] * (x.shape[axis] - 1) + extra[i] + w.reach(i);
    if (sized || mode.starts_with("SAME")) {
      const int64_t total = full - (sized ? wanted[i] : x.shape[axis] * w.stride[i]);
      // The specification and its runtimes disagree on where the output lies, and on its size.
      if (total < 0 && !sized) fail("`auto_pad` with a stride beyond the kernel is not supported");
      share_padding(w, i, std::max<int64_t>(total, 0), mode == "SAME_UPPER");
      if (total < 0) w.after[i] = total;
    }
    if (extra[i] - std::min<int64_t>(w.after[i], 0) >= w.stride[i])
      fail("its output is padded by a whole stride or more");
    x = spread(x, axis, w.stride[i]);
    weight = flip(weight, axis);
    w.before[i] = w.reach(i) - 1 - w.before[i];
    w.after[i] = w.reach(i) - w.stride[i] - w.after[i] + extra[i];
    w.stride[i] = 1;
  }
  Shape shape = weight.shape;
  const Term by_group = reshape(weight, {groups, shape[0] / groups, shape[1], product(w.size)});
  shape[0] = groups * shape[1];
  shape[1] = by_group.shape[1];
  return {correlate(x, reshape(transpose(by_group, {0, 2, 1, 3}), shape), c.optional(2), w, groups)};
}

Term pool(const Term& given, Window w, bool is_max) {
  const double fill = is_max ? -INFINITY : 0;
  if (w.axes() == most_kernel_axes || (!is_max && setting(w.dilation) != "1")) {
    const Term pools = patches(given, w, fill);
    return reduce(is_max ? "max" : "mean", pools, pools.axes_from(given.rank()), false);
  }
  const Term x = along_space(w.before == w.after ? given : take_padding(given, w, fill));
  return computed(
      x, result_shape(x, w),
      fmt::format("{}_pool{}d({}, {})", is_max ? "max" : "avg", w.axes(), code(x), options(w, setting(w.size))));
}

/// The padding after each axis that `ceil_mode` adds. A window never starts in the padding after the input.
Shape overhang(Call& c, const Term& x, const Window& w) {
  Shape extra(w.axes());
  if (!c.flag("ceil_mode")) return extra;
  for (size_t i = 0; i < w.axes(); ++i) {
    if (w.stride[i] > 1) require_fixed_sizes(c.script);
    const int64_t room = x.shape[i + 2] + w.before[i] + w.after[i] - w.reach(i);
    const int64_t last_start = (room + w.stride[i] - 1) / w.stride[i] * w.stride[i];
    if (last_start < x.shape[i + 2] + w.before[i]) extra[i] = last_start - room;
  }
  return extra;
}

Terms pooling(Call& c) {
  const Term x = c.floats(0);
  const bool is_max = c.node.op == "MaxPool";
  c.ignore("storage_order");
  const Window stated = padded_window(c, x, per_axis(c, "kernel_shape", c.required<Shape>("kernel_shape").size(), 1));
  // Runtimes disagree with the specification here.
  if (padding_mode(c).starts_with("SAME") && setting(stated.dilation) != "1")
    fail("`auto_pad` with `dilations` is not supported");
  const Shape extra = overhang(c, x, stated);
  Window w = stated;
  for (size_t i = 0; i < w.axes(); ++i) w.after[i] += extra[i];
  const Term y = pool(x, w, is_max);
  if (is_max) return {y};

  // The mean counts all padding, so it is divided by the share of each window that should count.
  Shape counted = x.shape;
  counted[0] = counted[1] = 1;
  if (c.flag("count_include_pad")) {
    for (size_t i = 0; i < w.axes(); ++i) counted[i + 2] += stated.before[i] + stated.after[i];
    w.before = Shape(w.axes());
    w.after = extra;
  }
  if (setting(w.before) == "0" && setting(w.after) == "0") return {y};
  return {y / pool(computed({&c.script}, counted, fmt::format("ones({})", c.script.sizes(counted))), w, false)};
}

Terms global_pooling(Call& c) {
  const Term x = c.floats(0);
  const std::vector<int> axes = x.axes_from(x.axis(2));
  Term y = reduce(c.node.op == "GlobalMaxPool" ? "max" : "mean", x, axes, false);
  for (const int axis : axes) y = unsqueeze(y, axis);
  return {y};
}

}  // namespace

Rules convolution_rules() {
  return {{"Conv", convolution},    {"ConvTranspose", transposed_convolution}, {"MaxPool", pooling},
          {"AveragePool", pooling}, {"GlobalMaxPool", global_pooling},         {"GlobalAveragePool", global_pooling}};
}

}  // namespace nnc::onnx
