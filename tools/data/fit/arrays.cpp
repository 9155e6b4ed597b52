#include "tools/data/fit/arrays.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <unordered_map>
#include <unordered_set>

#include "tools/data/text/number.h"
#include "tools/data/text/wording.h"

namespace nnc::data {
namespace {

Shape example_shape(const Array& array) { return {array.shape.begin() + 1, array.shape.end()}; }

[[noreturn]] void fail_at(const Array& array, int64_t index, const std::string& what) {
  const int64_t row = index / element_count(example_shape(array));
  fail("{}, row {} (index {}), holds {}", array.name, row + 1, row, what);
}

void check_range(const Array& array, const Declaration& field, const Range& range) {
  visit_numbers(array, [&]<class T>(const T* numbers) {
    using Limits = std::numeric_limits<T>;
    if (Limits::is_integer && range.low <= static_cast<double>(Limits::min()) &&
        static_cast<double>(Limits::max()) <= range.high)
      return;
    const T* end = numbers + array.size();
    const T* fault = std::find_if(numbers, end, [range](double x) {
      if (!(x >= range.low && x <= range.high)) return !range.contains(x);
      return range.whole && !Limits::is_integer && x != std::trunc(x);
    });
    if (fault != end) fail_at(array, fault - numbers, range.complaint(*fault, field));
  });
}

/// Replaces the array by `function(index, value)` of each number.
template <class T, class Function>
void rewrite(Array& array, Storage storage, Function function) {
  const Buffer buffer = allocate(static_cast<double>(array.size()) * sizeof(T), array.name);
  for_each_number(array, [&](int64_t i, double value) { buffer.as<T>()[i] = static_cast<T>(function(i, value)); });
  array.storage = storage;
  array.bytes = buffer.bytes();
}

/// Numbers the values of all the fields that share `field`'s open count of classes, in sorted order.
void learn_labels(Loading& loading, const Arrays& arrays, const Declaration& field) {
  std::vector<const Declaration*> sharers;
  std::unordered_set<int32_t> seen;
  for (const Declaration& other : loading.request.fields) {
    if (!other.classes || other.classes->open != field.classes->open || !arrays.contains(other.name)) continue;
    sharers.push_back(&other);
    check_range(arrays.at(other.name), other, range_of(other, loading));
    for_each_number(arrays.at(other.name), [&](int64_t, double value) { seen.insert(static_cast<int32_t>(value)); });
  }
  std::vector<int32_t> values(seen.begin(), seen.end());
  std::sort(values.begin(), values.end());
  loading.settle(*field.classes, values.size());
  if (values.front() == 0 && values.back() == std::ssize(values) - 1) return;
  for (const Declaration* sharer : sharers) {
    std::vector<std::string>& labels = loading.schema_of(*sharer).labels = {};
    for (int32_t value : values) labels.push_back(std::to_string(value));
  }
}

/// An array cannot hold labels that are text, so for those it holds the classes themselves.
void apply_labels(Array& array, const FieldSchema& schema) {
  std::unordered_map<double, int32_t> classes;
  for (const std::string& label : schema.labels) {
    const std::optional<double> value = parse_number(label);
    if (!value) return;
    classes.emplace(*value, classes.size());
  }
  if (classes.empty()) return;
  rewrite<int32_t>(array, Storage::I32, [&](int64_t index, double value) {
    auto found = classes.find(value);
    if (found == classes.end() && schema.has_unknown && !schema.is_target)
      return static_cast<int32_t>(schema.labels.size());
    if (found == classes.end()) fail_at(array, index, fmt::format("{}, a label that training did not have", value));
    return found->second;
  });
}

void check_shape(Loading& loading, const Declaration& field, const Array& array, const Array& first) {
  if (array.shape.empty()) fail("{} is a scalar, but an array's first axis must count examples", array.name);
  if (array.shape[0] == 0) fail("{} has no rows", array.name);
  if (!first.shape.empty() && array.shape[0] != first.shape[0]) {
    fail("{} has {}, but {} has {}", array.name, counted(array.shape[0], "row"), first.name, first.shape[0]);
  }
  const std::string wanted = declared(field);
  if (loading.fit(field, example_shape(array))) return;
  fail(field.span, "{} has the shape {}, so each example is {}, which does not fit {}", array.name,
       to_string(array.shape), to_string(example_shape(array)), wanted);
}

FieldData conform(Loading& loading, const Declaration& field, Array array) {
  apply_labels(array, loading.schema_of(field));
  check_range(array, field, range_of(field, loading));
  auto same = [](int64_t, double value) { return value; };
  if (field.dtype == DType::Bool && array.storage != Storage::U8) rewrite<uint8_t>(array, Storage::U8, same);
  if (field.dtype == DType::Int && (array.storage == Storage::F32 || array.storage == Storage::F64)) {
    rewrite<int32_t>(array, Storage::I32, same);
  }
  return field_data(array.bytes, array.storage, element_count(example_shape(array)));
}

}  // namespace

Examples array_examples(Loading& loading, Arrays arrays, const std::string& source) {
  std::vector<const Declaration*> fields;
  for (const Declaration& field : loading.request.fields) {
    if (arrays.contains(field.name)) fields.push_back(&field);
  }
  const Array& first = arrays.at(fields.front()->name);
  for (const Declaration* field : fields) check_shape(loading, *field, arrays.at(field->name), first);

  Examples examples{{.rows = all_rows(first.shape[0], source)}};
  for (const Declaration* field : fields) {
    if (!field->classes || classes_of(*field)) continue;
    if (!loading.learns()) {
      fail(field->span, "the weights do not settle the classes of {}; give them with --set", declared(*field));
    }
    learn_labels(loading, arrays, *field);
  }
  std::vector<std::string> supplied;
  for (const Declaration* field : fields) {
    examples.set.fields[field->name] = conform(loading, *field, std::move(arrays.at(field->name)));
    supplied.push_back(declared(*field));
  }
  loading.note("{}: {} of {}", source, counted(examples.set.rows.size(), "row"), listed(supplied));
  for (const Declaration* field : fields) {
    const std::vector<std::string>& labels = loading.schema_of(*field).labels;
    if (!labels.empty()) loading.note("The classes of `{}` are labelled {}", field->name, listed(shown(labels)));
  }
  examples.valid_rows = loading.take_random_share(examples.set.rows);
  return examples;
}

}  // namespace nnc::data
