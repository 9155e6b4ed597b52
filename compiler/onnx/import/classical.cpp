// The operators of `ai.onnx.ml` that scikit-learn's linear models, perceptrons and scalers become.
#include <cmath>

#include "compiler/onnx/import/translate.h"

namespace nnc::onnx {
namespace {

using Reals = std::vector<double>;

Term features(Call& c) { return cast(c.any(0), DType::Float); }
Term list(Call& c, const Reals& values) { return constant(c.script, DType::Float, {std::ssize(values)}, values); }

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
  const Term x = named(c.floats(0));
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
  if (c.node.attributes.contains("classlabels_strings")) fail("labels that are strings are not supported");
  const auto labels = c.required<Shape>("classlabels_ints");
  const std::string transform = c.choice("post_transform", {"NONE", "SOFTMAX", "LOGISTIC"});
  const Term logits = named(scores(c), "logits");
  if (logits.shape[1] != std::ssize(labels)) fail("only a score for each class is supported");
  Term best = reduce("argmax", logits, {1}, false);
  best.dtype = DType::Int;
  return {gather(constant(c.script, DType::Int, {std::ssize(labels)}, {labels.begin(), labels.end()}), best, 0),
          transform == "NONE" ? logits : pointwise({transform == "SOFTMAX" ? "softmax({})" : "sigmoid({})"}, {logits})};
}

Terms extractor(Call& c) {
  const Term x = c.input(0).rank() == 1 ? unsqueeze(c.input(0), 0) : c.input(0);
  return {gather(x, reshape(c.input(1), {product(c.input(1).shape)}), x.axis(-1))};
}

/// A map from each label to its probability becomes the probabilities, in the labels' order.
Terms zip_map(Call& c) {
  c.ignore("classlabels_int64s");
  c.ignore("classlabels_strings");
  return {c.input(0)};
}

}  // namespace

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
