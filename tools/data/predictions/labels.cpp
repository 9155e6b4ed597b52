#include "tools/data/predictions/labels.h"

namespace nnc::data {
namespace {

/// The field that an output most likely predicts, of those that `suits`: a target, and one that it is named after.
template <class Predicate>
const FieldSchema* predicted_field(const Schema& schema, const Output& output, Predicate suits) {
  const FieldSchema* best = nullptr;
  int best_rank = -1;
  for (const auto& [name, field] : schema.fields) {
    const int rank = 2 * field.is_target + (output.name.find(name) != std::string::npos);
    // A model of text may be trained on its own input, with no target.
    const bool is_predicted = output.predicts.contains(name) || (field.vocabulary && !field.is_target);
    if (!is_predicted || !suits(field) || rank < best_rank) continue;
    const bool is_tie = rank == best_rank && (!best || best->class_names() != field.class_names());
    best = is_tie ? nullptr : &field;
    best_rank = rank;
  }
  return best;
}

Names class_names(const FieldSchema& field) {
  Names names = field.class_names();
  if (field.has_unknown) names.push_back(unknown_label);
  return names;
}

}  // namespace

Names labels_of(const Schema& schema, const Output& output) {
  const int64_t classes = output.type.dtype == DType::Bool ? 2 : output.classes;
  const FieldSchema* field = predicted_field(schema, output, [&](const FieldSchema& candidate) {
    return classes > 0 && candidate.classes == classes && (candidate.is_target || output.classes > 0);
  });
  return field ? class_names(*field) : Names();
}

Names element_names(const Schema& schema, const Output& output) {
  if (output.type.shape.size() != 1) return {};
  const int64_t size = output.type.shape[0];
  const FieldSchema* field = predicted_field(schema, output, [&](const FieldSchema& candidate) {
    return candidate.is_target && (candidate.classes == size || std::ssize(candidate.columns) == size);
  });
  if (!field) return {};
  if (std::ssize(field->columns) != size) return class_names(*field);
  Names names;
  for (const ColumnSchema& column : field->columns) names.push_back(column.name);
  return names;
}

}  // namespace nnc::data
