// The operators of `ai.onnx.ml` that scikit-learn's linear models, perceptrons and scalers become.
#include <cmath>
#include <set>

#include "compiler/onnx/import/stage.h"
#include "compiler/onnx/import/translate.h"

namespace nnc::onnx {
namespace {

using Reals = std::vector<double>;

Term features(Call& c) { return cast(c.any(0), DType::Float); }
Term list(Call& c, const Reals& values) { return constant(c.script, DType::Float, {std::ssize(values)}, values); }

Term integers(Call& c, const Shape& values) {
  return constant(c.script, DType::Int, {std::ssize(values)}, {values.begin(), values.end()});
}

/// The classes that an attribute lists, as strings or as the integers of this name.
Term class_table(Call& c, const std::string& integers_name) {
  const auto strings = c.attribute<std::vector<std::string>>("classlabels_strings");
  return strings ? label_table(c.script, *strings) : integers(c, c.required<Shape>(integers_name));
}

/// None unless it is a list of strings, or of different integers.
Labels labels_in(const Term& table) {
  if (!table.known() || table.dtype != DType::Int || std::ssize(*table.values) != table.shape.back()) return nullptr;
  if (std::set(table.values->begin(), table.values->end()).size() < table.values->size()) return nullptr;
  std::vector<std::string> labels;
  for (const double value : *table.values) {
    labels.push_back(table.narrow == proto::Element::String && table.labels
                         ? table.labels->at(static_cast<size_t>(value))
                         : fmt::format("{:.0f}", value));
  }
  return std::make_shared<const std::vector<std::string>>(std::move(labels));
}

Terms scaler(Call& c) {
  return {(features(c) - list(c, c.attribute<Reals>("offset").value_or(Reals{0}))) *
          list(c, c.attribute<Reals>("scale").value_or(Reals{1}))};
}

Terms normalizer(Call& c) {
  const Term x = named(features(c));
  const std::string norm = c.choice("norm", {"MAX", "L1", "L2"});
  return {divided_unless_zero(
      x, reduce(norm == "MAX" ? "max" : "norm", x, {x.axis(-1)}, true, norm == "L1" ? ", p = 1" : ""))};
}

Terms binarizer(Call& c) {
  const Term x = c.input(0);
  return {cast(pointwise({">", nullptr, DType::Bool}, {x, scalar(c.script, c.real("threshold", 0))}), x.dtype)};
}

Terms imputer(Call& c) {
  const Term x = named(c.input(0));
  if (x.dtype == DType::Int) {
    const auto missing = static_cast<double>(c.integer("replaced_value_int64", 0));
    return {where(equal(x, scalar(c.script, missing, DType::Int)),
                  integers(c, c.required<Shape>("imputed_value_int64s")), x)};
  }
  const double missing = c.real("replaced_value_float", 0);
  const Term is_missing = std::isnan(missing) ? is_nan(x) : equal(x, scalar(c.script, missing));
  return {where(is_missing, list(c, c.required<Reals>("imputed_value_floats")), x)};
}

Term scores(Call& c) {
  const Term x = features(c);
  if (x.rank() != 2 || x.shape[1] == 0) fail("its input must be rows of features");
  const Term weight = list(c, c.required<Reals>("coefficients"));
  const int64_t outputs = weight.shape[0] / x.shape[1];
  const auto bias = c.attribute<Reals>("intercepts");
  return dense(c, x, reshape(weight, {outputs, x.shape[1]}), bias ? std::optional(list(c, *bias)) : std::nullopt);
}

Terms regressor(Call& c) {
  c.choice("post_transform", {"NONE"});
  const Term y = scores(c);
  c.only("targets", y.shape[1]);
  return {y};
}

Terms classifier(Call& c) {
  c.ignore("multi_class");
  const Term labels = class_table(c, "classlabels_ints");
  const std::string transform = c.choice("post_transform", {"NONE", "SOFTMAX", "LOGISTIC"});
  const Term logits = named(scores(c), "logits");
  if (logits.shape[1] != labels.shape[0]) fail("only a score for each class is supported");
  c.reveal(logits_within(c.node), logits);
  Term best = reduce("argmax", logits, {1}, false);
  best.dtype = DType::Int;
  return {look_up(labels, best, 0),
          transform == "NONE" ? logits : pointwise({transform == "SOFTMAX" ? "softmax({})" : "sigmoid({})"}, {logits})};
}

Terms extractor(Call& c) {
  const Term x = c.any(0).rank() == 1 ? unsqueeze(c.any(0), 0) : c.any(0);
  return {look_up(x, reshape(c.input(1), {product(c.input(1).shape)}), x.axis(-1))};
}

/// A map from each label to its probability becomes the probabilities, in the labels' order.
Terms zip_map(Call& c) {
  Term probabilities = c.input(0);
  probabilities.labels = labels_in(class_table(c, "classlabels_int64s"));
  return {probabilities};
}

}  // namespace

Term look_up(const Term& table, const Term& indices, int axis) {
  const Labels labels = axis + 1 == table.rank() && !indices.known() ? labels_in(table) : nullptr;
  const bool has_strings = table.narrow == proto::Element::String;
  Term found = has_strings ? indices : gather(table, indices, axis);
  if (has_strings) {
    if (!labels) fail("strings are supported only as a classifier's labels");
    while (found.rank() + 1 < table.rank() + indices.rank()) found = unsqueeze(found, 0);
    found.narrow = table.narrow;
  }
  found.labels = labels;
  return found;
}

Rules classical_rules() {
  return {{"ai.onnx.ml.Scaler", scaler},
          {"ai.onnx.ml.Normalizer", normalizer},
          {"ai.onnx.ml.Imputer", imputer},
          {"ai.onnx.ml.Binarizer", binarizer},
          {"ai.onnx.ml.LinearRegressor", regressor},
          {"ai.onnx.ml.LinearClassifier", classifier},
          {"ai.onnx.ml.ArrayFeatureExtractor", extractor},
          {"ai.onnx.ml.ZipMap", zip_map}};
}

}  // namespace nnc::onnx
