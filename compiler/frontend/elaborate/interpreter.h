// Runs a model file at compile time. Functions and layers unfold, and what is left is the graph.
//
// The comments among its members say which file defines each.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compiler/frontend/syntax/program.h"
#include "compiler/frontend/values/context.h"
#include "compiler/frontend/values/scope.h"

namespace nnc::frontend {

using LayerNames = std::set<std::string, std::less<>>;

/// One pass over a program.
class Interpreter {
 public:
  /// Within the `frozen` layers, `training` is false. The stages that are `skipped` are left empty.
  Interpreter(Program& program, Context& context, LayerNames frozen = {}, std::vector<bool> skipped = {});

  /// The model, less what the context holds. For inference, a stage has only its loss and metrics.
  Model run();

  /// Runs as far as the last field, putting off each fault until a field's type needs the faulty value.
  std::vector<Declaration> declarations();

  /// After a run: the layers that each stage freezes, and whether `training` was read within any of some layers.
  [[nodiscard]] const std::vector<LayerNames>& frozen_by_stage() const { return frozen_by_stage_; }
  [[nodiscard]] bool reads_training(const LayerNames& layers) const;

 private:
  struct Argument {
    std::string_view name;  // empty if it is given by position
    Object value;
  };

  /// The layer that a `layer` statement is about to create.
  struct NewLayer {
    Instance instance;
    size_t depth = 0;  // of calls
  };

  /// How many nodes and `next`s there were when a call began.
  struct Start {
    size_t nodes = 0;
    size_t nexts = 0;
  };

  /// A `next` statement that has run.
  struct Next {
    Update update;
    Start call;
    std::vector<ValueId> results;  // of its function, if it is in one: it counts only where they are used
  };

  /// The parameter that an optimizer is being applied to.
  struct Updating {
    std::string prefix;  // of its state's names
    Value parameter;
    std::vector<Variable> state;
    std::multiset<std::string_view> names;
  };

  // expressions.cpp
  Object evaluate(const Expression& e, const Scope& scope);
  Object compute(const Expression& e, const Scope& scope);
  Object look_up(const Expression& e, const Scope& scope);
  Object ambient(std::string_view name);
  Object renewed(Object result, size_t first_node, const Scope& scope);
  Object sequence(const Expression& e, const Scope& scope);
  Object chain(const Expression& e, const Scope& scope);
  Object member(const Object& owner, std::string_view name);
  Object subscripted(const Expression& e, const Scope& scope);

  /// Runs `action` with the nodes that it adds, and its faults, attributed to a place in the user's file.
  template <class Action>
  auto at(const Span& span, const Scope& scope, Action action) {
    if (scope.in_prelude()) return action();
    const Scoped here(context_.builder.origin.span, span);
    try {
      return action();
    } catch (Error& error) {
      if (!error.span.source) error.span = span;
      throw;
    }
  }

  // calls.cpp
  Object call(const Expression& e, const Scope& scope);
  Object call(const Object& callee, std::vector<Argument> arguments);
  Object call_layer(const Instance& layer, std::vector<Argument> arguments);
  Object call_function(const Closure& function, std::vector<Object> values);
  void note_result(const Instance& layer, const Closure& function, const Object& result);
  Object instantiate(const Closure& module, std::vector<Object> values);
  Object apply_rule(const Rule& rule, std::vector<Argument> arguments);
  std::vector<Object> match(const Closure& callee, std::vector<Argument> arguments, size_t skipped = 0);
  std::shared_ptr<Scope> argument_scope(const Closure& callee, std::vector<Object> values);
  void explain(Error& error, const Object& callee, const Span& call) const;
  const Scope* keep(const Scope& scope);

  // statements.cpp
  Object execute(const std::vector<Statement>& block, Scope& scope);
  void execute(const Statement& s, Scope& scope);
  void perform(const Statement& s, Scope& scope);
  std::shared_ptr<Scope> file_scope();
  void define_const(const Statement& s, Scope& scope);
  Object setting(const Statement& s, const std::string& text, const Scope& scope);
  void define_value(const Statement& s, Scope& scope);
  void bind(const Statement& s, const Pattern& pattern, const Object& value, Scope& scope);
  void define_layer(const Statement& s, Scope& scope);
  void check_assertion(const Statement& s, const Scope& scope);
  void import_file(const Statement& s, Scope& scope);

  // variables.cpp
  Declaration declaration(const Statement& s, const Scope& scope);
  int64_t declared_size(const Expression& e, const Scope& scope);
  Type declared_type(const TypeSyntax& syntax, const Scope& scope);
  void define_field(const Statement& s, Scope& scope);
  void define_variable(const Statement& s, Scope& scope);
  void record_next(const Statement& s, const Scope& scope);

  // stages.cpp
  void define_stage(const Statement& s, const Scope& outer);
  void claim_stage_name(const Name& name);
  void set_option(const Statement& s, const Object& value, Stage& stage, std::set<ValueId>& frozen);

  // updates.cpp
  void freeze(const Object& what, std::set<ValueId>& frozen);
  std::vector<Variable> trainable(const Stage& stage, const std::set<ValueId>& frozen);
  void optimize(Stage& stage, const Rule& rule, const std::vector<Variable>& parameters);
  void update_state(Stage& stage, const std::set<ValueId>& frozen);

  // checks.cpp
  void check_needs_no_target(ValueId value, const std::string& what);
  void check_needs_no_batch(ValueId value, const std::string& what);
  std::vector<ValueId> search(ValueId value);

  Program& program_;
  Context& context_;
  LayerNames frozen_;
  std::vector<bool> skipped_;
  Model model_;

  std::shared_ptr<Scope> prelude_;
  std::set<std::shared_ptr<const Scope>> kept_;  // scopes that closures and layers point to
  std::deque<Instance> instances_;
  std::deque<Rule> rules_;
  std::map<const File*, const Scope*> imported_;

  size_t depth_ = 0;  // of evaluation
  size_t calls_ = 0;
  bool at_file_level_ = true;
  Start call_;                        // of the innermost
  const Instance* within_ = nullptr;  // the innermost layer being made or called
  std::string path_;                  // of the layer under construction, with its dot
  std::optional<NewLayer> new_layer_;
  std::optional<Updating> updating_;
  std::map<std::string_view, Span> stage_names_;
  std::set<ValueId> states_;
  std::vector<Next> nexts_;
  std::set<const Instance*> forwarded_;  // layers whose `forward` has been called
  LayerNames training_readers_;
  std::vector<LayerNames> frozen_by_stage_;
};

}  // namespace nnc::frontend
