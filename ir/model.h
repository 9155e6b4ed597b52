// What a model file means: one graph for one example, and the names that people gave to its values.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ir/graph/graph.h"

namespace nnc {

/// An `input` or a `target`.
struct Field {
  std::string name;
  bool is_target = false;
  int64_t classes = 0;          // n for `class(n)`, else 0
  ValueId value{};              // an input with the role `Data`
  std::optional<ValueId> draw;  // what stands for it when no data supplies it
};

/// A tensor that lasts between steps.
struct Variable {
  enum class Kind : uint8_t {
    Parameter,
    State,      // of a module
    Statistic,  // `data_mean` or `data_std`
  };

  std::string name;  // as saved: `fc1.weight`
  Kind kind = Kind::Parameter;
  ValueId value{};    // an input with the role `Variable`
  ValueId initial{};  // shared; it may use the `seed` and earlier variables
};

/// A variable that the trainer measures over the training rows before the first step, in this order.
struct Statistic {
  enum class Kind : uint8_t { Mean, Deviation };

  std::string variable;
  Kind kind = Kind::Mean;
  ValueId of{};           // an expression of the data and of earlier statistics
  bool weighted = false;  // then `of` has two rows: the elements, and the weight of each
};

struct NamedValue {
  std::string name;
  ValueId value{};
  int64_t classes = 0;  // n if it is a `class(n)`
};

/// How a training step changes one variable.
struct Update {
  ValueId variable{};
  ValueId next{};
  bool is_running_average = false;  // then a short batch moves it only by its share of a full one
};

/// A use of `pooled`. In the graph, `value` is one example's own ratio. In a stage, it stands for the ratio of the sums
/// over the examples.
struct Pool {
  ValueId value{};
  ValueId numerator{};
  ValueId denominator{};
};

/// A parameter that a stage trains, and the `Argument` that stands for its gradient in the updates.
struct Trained {
  ValueId parameter{};
  ValueId gradient{};
};

struct Stage {
  std::string name;
  Span span;
  ValueId loss{};
  std::vector<NamedValue> metrics;
  std::vector<Pool> pools;  // that the stage uses, each after those that it uses

  std::vector<Trained> trained;           // reached by the loss, and not frozen
  std::vector<Variable> optimizer_state;  // fresh at the stage's start
  std::vector<Update> updates;            // of parameters, optimizer state and module state
  bool lbfgs = false;                     // then the trainer updates the parameters itself

  int64_t batch = 64;
  std::optional<int64_t> epochs;  // exactly one of these two is set
  std::optional<int64_t> steps;
  std::optional<double> clip_norm;
  std::optional<int64_t> patience;
  std::optional<Span> compares_examples;  // where the loss does what a batch of one makes meaningless
};

struct Layer {
  std::string name;
  std::string description;         // `Linear(784, 256)`
  std::string result;              // the shape that calling it gives, such as `[256]`; empty if nothing does
  std::vector<std::string> state;  // the names of all that it declares, used or not
};

struct Model {
  Graph graph;
  std::vector<Field> fields;
  std::vector<Variable> variables;
  std::vector<Statistic> statistics;
  std::vector<NamedValue> outputs;
  std::vector<Stage> stages;
  std::vector<Layer> layers;
};

}  // namespace nnc
