#include "tools/data/fit/loading.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>

#include "tools/data/text/wording.h"

namespace nnc::data {
namespace {

using frontend::Size;

constexpr int64_t largest_count = std::numeric_limits<int32_t>::max();

bool is_open(const Size& size) { return !size.open.empty(); }

/// Stops growing just past the limit, so that it cannot overflow.
int64_t product_of_closed(const std::vector<Size>& sizes) {
  int64_t product = 1;
  for (const Size& size : sizes) {
    if (!is_open(size)) product = std::min(product * std::min(size.value, largest_count + 1), largest_count + 1);
  }
  return product;
}

/// The products of the leading axes. One shape merges axes of another if its products are among the other's.
std::set<int64_t> boundaries(const Shape& shape) {
  std::set<int64_t> products = {1};
  for (int64_t size : shape) products.insert(*products.rbegin() * size);
  return products;
}

size_t share_size(double share, size_t count) {
  if (share == 0) return 0;
  if (count < 2) fail("--valid cannot take a share of one example");
  return std::clamp<size_t>(std::llround(share * count), 1, count - 1);
}

std::string to_string(const Size& size) { return is_open(size) ? size.open : std::to_string(size.value); }

Range range_of_type(const Declaration& field, const Request& request) {
  if (const auto classes = classes_of(field)) return {0, static_cast<double>(*classes - 1), true};
  if (field.dtype != DType::Float) return {-largest_count - 1, largest_count, true};
  const double largest =
      request.precision == Precision::F64 ? std::numeric_limits<double>::max() : std::numeric_limits<float>::max();
  return {-largest, largest, false, request.tested_for_nan.contains(field.name)};
}

}  // namespace

bool Loading::wants(const Declaration& field) const { return !field.is_target || request.purpose != Purpose::Predict; }

bool Loading::needs(const Declaration& field) const { return wants(field) && !request.optional.contains(field.name); }

void Loading::fail_untrained(const std::string& what, std::string_view lacking) {
  fail("{}, and the weights hold no {}. Add that from the training data: nnc train --weights W --data D --steps 0",
       what, lacking);
}

bool Loading::keeps_old_rules() const {
  return schema.from_0_2 && (!learns() || request.resumes) && request.table.id_columns.empty() &&
         request.table.time_columns.empty();
}

void Loading::settle(const Size& size, int64_t value) {
  if (!is_open(size)) return;
  const std::string name = size.open;
  sizes[name] = std::to_string(value);
  for (Declaration& field : request.fields) {
    if (field.classes && field.classes->open == name) field.classes = Size{value};
    for (Size& axis : field.shape) {
      if (axis.open == name) axis = Size{value};
    }
  }
}

bool Loading::fit(const Declaration& field, const Shape& shape) {
  const int64_t elements = element_count(shape);
  if (elements > largest_count)
    fail("one example of `{}` has {} elements; the limit is {}", field.name, elements, largest_count);
  if (elements == 0) return false;
  if (field.shape.size() == shape.size()) {
    for (size_t axis = 0; axis < shape.size(); ++axis) settle(field.shape[axis], shape[axis]);
  } else if (std::count_if(field.shape.begin(), field.shape.end(), is_open) == 1) {
    const int64_t closed = product_of_closed(field.shape);
    if (closed <= 0 || elements % closed != 0) return false;
    settle(*std::find_if(field.shape.begin(), field.shape.end(), is_open), elements / closed);
  }
  if (elements_of(field) != elements) return false;
  // [28, 28] may fill [784], but [32, 32, 3] would be scrambled in [3, 32, 32].
  Shape declared;
  for (const Size& size : field.shape) declared.push_back(size.value);
  const std::set<int64_t> ours = boundaries(declared);
  const std::set<int64_t> theirs = boundaries(shape);
  return std::includes(ours.begin(), ours.end(), theirs.begin(), theirs.end()) ||
         std::includes(theirs.begin(), theirs.end(), ours.begin(), ours.end());
}

FieldSchema& Loading::schema_of(const Declaration& field) {
  FieldSchema& entry = schema.fields[field.name];
  entry.is_target = field.is_target;
  entry.classes = classes_of(field).value_or(0);
  return entry;
}

Rows Loading::take_random_share(Rows& rows) const {
  const size_t wanted = share_size(share, rows.size());
  Rows taken;
  if (wanted == 0) return taken;
  // Selection sampling. The standard's distributions are avoided because they differ between libraries.
  std::mt19937_64 random(request.seed);
  size_t kept = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (random() % (rows.size() - i) < wanted - taken.size()) {
      taken.push_back(rows[i]);
    } else {
      rows[kept++] = rows[i];
    }
  }
  rows.resize(kept);
  return taken;
}

Rows Loading::take_final_share(Rows& rows) const {
  Rows taken(rows.end() - share_size(share, rows.size()), rows.end());
  rows.resize(rows.size() - taken.size());
  return taken;
}

bool Range::contains(double value) const {
  if (std::isnan(value)) return takes_nan;
  return value >= low && value <= high && (!whole || value == std::trunc(value));
}

std::string Range::complaint(double value, const Declaration& field) const {
  if (!std::isfinite(value)) return fmt::format("{}, which is not finite", value);
  if (is_narrowed && std::abs(value) > high) {
    return fmt::format("{}, but {} takes none beyond {}, since the model's 64-bit integers would not fit in 32 bits",
                       value, declared(field), high);
  }
  if (!whole) return fmt::format("{}, which is not finite as a 32-bit float; use --precision f64", value);
  return fmt::format("{}, but {} takes whole numbers from {} to {}", value, declared(field), low, high);
}

Range range_of(const Declaration& field, const Loading& loading) {
  Range range = range_of_type(field, loading.request);
  const auto saved = loading.schema.fields.find(field.name);
  if (saved == loading.schema.fields.end() || !saved->second.largest || classes_of(field)) return range;
  range.low = std::max(range.low, -*saved->second.largest);
  range.high = std::min(range.high, *saved->second.largest);
  range.is_narrowed = true;
  return range;
}

std::optional<int64_t> elements_of(const Declaration& field) {
  if (std::any_of(field.shape.begin(), field.shape.end(), is_open)) return std::nullopt;
  return product_of_closed(field.shape);
}

std::optional<int64_t> classes_of(const Declaration& field) {
  if (field.dtype == DType::Bool) return 2;
  if (!field.classes || is_open(*field.classes)) return std::nullopt;
  return field.classes->value;
}

bool takes_text(const Declaration& field) {
  return !field.is_target && field.classes && field.shape.size() == 1 && elements_of(field) != 1;
}

std::string declared(const Declaration& field) {
  std::vector<std::string> sizes;
  for (const Size& size : field.shape) sizes.push_back(to_string(size));
  return fmt::format("`{}: {}{}`", field.name,
                     field.classes ? "class(" + to_string(*field.classes) + ")" : nnc::to_string(field.dtype),
                     sizes.empty() ? "" : "[" + listed(sizes) + "]");
}

Rows all_rows(int64_t count, const std::string& source) {
  if (count <= 0) fail("{} has no rows of data", source);
  if (count > largest_count) fail("{} has {} rows; the limit is {}", source, count, largest_count);
  require_memory(static_cast<double>(count) * sizeof(int32_t), source);
  Rows rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

FieldData field_data(const Bytes& bytes, Storage storage, int64_t stride) {
  return {{bytes.owner, bytes.view.data()}, {storage, stride}, bytes.view.size()};
}

}  // namespace nnc::data
