// Runs files, and the statements that name things.
#include "compiler/frontend/builtins/builtins.h"
#include "compiler/frontend/elaborate/interpreter.h"
#include "compiler/frontend/prelude/prelude.h"

namespace nnc::frontend {
namespace {

using S = Statement::Kind;

/// Every node of a statement holds a copy of its name, and every draw hashes it.
constexpr size_t longest_name = 256;

/// In steps: unwinding to the top level takes far longer than evaluating.
constexpr size_t cost_of_a_fault = 1000;

std::string short_name(const Statement& s) { return std::string(s.name.text.substr(0, longest_name)); }

bool is_field(const Statement& s) { return s.kind == S::Input || s.kind == S::Target; }

bool is_importable(const Statement& s) {
  return s.kind == S::Const || s.kind == S::Function || s.kind == S::Module || s.kind == S::Optimizer ||
         s.kind == S::Import;
}

Unknown left_open(const Name& name) {
  const auto message =
      fmt::format("`{0}` is left open; give it with `--set {0}=N`, or with weights or data", name.text);
  return {std::make_shared<const Error>(message, name.span), name.text};
}

bool is_fixed(Context& context, const Object& object) {
  context.spend(1);
  if (const auto* array = object.as<Array>()) return !context.ingredients.has(array->value.id, Ingredients::Anything);
  const auto* sequence = object.as<Sequence>();
  return sequence == nullptr || std::ranges::all_of(sequence->items(), [&](auto& x) { return is_fixed(context, x); });
}

/// A name outlives edits elsewhere in the file. `_` may be repeated, so it goes by its place.
std::string owner_of_draws(const Statement& s) {
  return s.name.text == "_" ? std::to_string(s.name.span.begin) : short_name(s);
}

Expression parse_text(std::string path, std::string_view text) {
  return parse_expression(std::make_shared<const Source>(Source{std::move(path), std::string(text)}));
}

std::vector<Name> names_in(const Name& first, const Pattern& pattern) {
  if (pattern.parts.empty()) return {first};
  std::vector<Name> names;
  for (const Pattern& part : pattern.parts) std::ranges::copy(names_in(part.name, part), std::back_inserter(names));
  return names;
}

}  // namespace

Interpreter::Interpreter(Program& program, Context& context, LayerNames frozen, std::vector<bool> skipped)
    : program_(program),
      context_(context),
      frozen_(std::move(frozen)),
      skipped_(std::move(skipped)),
      prelude_(std::make_shared<Scope>(nullptr, 0, true)) {
  context_.call = [this](const Object& callee, std::vector<Object> values) {
    std::vector<Argument> arguments;
    for (Object& value : values) arguments.push_back({"", std::move(value)});
    return call(callee, std::move(arguments));
  };
  const Scoped inside(at_file_level_, false);
  execute(prelude(), *prelude_);
}

std::shared_ptr<Scope> Interpreter::file_scope() {
  auto scope = std::make_shared<Scope>(prelude_.get(), prelude_->size(), false);
  keep(*scope);
  return scope;
}

Model Interpreter::run() {
  const auto scope = file_scope();
  execute(program_.files[0], *scope);
  return std::move(model_);
}

std::vector<Declaration> Interpreter::declarations() {
  const auto scope = file_scope();
  std::vector<Declaration> fields;
  const auto count = std::ranges::count_if(program_.files[0], is_field);
  for (const Statement* s = program_.files[0].data(); fields.size() < count; ++s) {
    if (is_field(*s)) fields.push_back(declaration(*s, *scope));
    try {
      if (s->kind != S::Train) execute(*s, *scope);
    } catch (const Error& error) {
      if (s->kind == S::Import) throw;
      context_.spend(cost_of_a_fault);
      context_.loops.clear();
      for (const Name& name : names_in(s->name, s->pattern)) {
        if (s->kind != S::Assert) scope->define(name, Unknown{std::make_shared<const Error>(error)});
      }
    }
  }
  return fields;
}

Object Interpreter::execute(const std::vector<Statement>& block, Scope& scope) {
  for (const Statement& s : block) {
    if (s.kind == S::Return) return evaluate(*s.value, scope);
    execute(s, scope);
  }
  return {};
}

void Interpreter::execute(const Statement& s, Scope& scope) {
  std::optional<Scoped<Draws>> draws;
  if (at_file_level_) draws.emplace(context_.draws, Draws{.owner = owner_of_draws(s)});
  at(s.name.span, scope, [&] { perform(s, scope); });
}

void Interpreter::perform(const Statement& s, Scope& scope) {
  context_.spend(1);
  switch (s.kind) {
    case S::Const: return define_const(s, scope);
    case S::Input:
    case S::Target: return define_field(s, scope);
    case S::Param:
    case S::State: return define_variable(s, scope);
    case S::Layer: return define_layer(s, scope);
    case S::Let:
    case S::Output: return define_value(s, scope);
    case S::Function:
    case S::Module:
    case S::Optimizer: return scope.define(s.name, Closure{&s, keep(scope), scope.size()});
    case S::Next: return record_next(s, scope);
    case S::Train: return define_stage(s, scope);
    case S::Import: return import_file(s, scope);
    case S::Assert: return check_assertion(s, scope);
    case S::Return:
    case S::Metric:
    case S::Option: throw std::logic_error("its block runs this statement");
  }
}

void Interpreter::define_const(const Statement& s, Scope& scope) {
  if (scope.in_prelude() && s.value->text == "primitive") return scope.define(s.name, Ambient{s.name.text});
  const auto given = at_file_level_ ? program_.settings.find(std::string(s.name.text)) : program_.settings.end();
  const bool is_set = given != program_.settings.end();
  if (!is_set && !s.value) return scope.define(s.name, left_open(s.name));

  Object value = is_set ? setting(s, given->second, scope) : evaluate(*s.value, scope);
  if (!is_fixed(context_, value)) {
    fail("`{}` depends on data, parameters or a random draw, so it cannot be a `const`; use `let`", s.name.text);
  }
  scope.define(s.name, std::move(value));
}

Object Interpreter::setting(const Statement& s, const std::string& text, const Scope& scope) {
  // A shell has usually taken the quotes off a string.
  const bool is_string = s.value && s.value->kind == Expression::Kind::String;
  if (is_string && !text.starts_with('"') && !text.starts_with('\'')) return std::string_view(text);
  try {
    return evaluate(program_.parsed_settings.emplace_back(parse_text("--set", text)), scope);
  } catch (const Error& error) {
    fail("cannot set `{}` to `{}`: {}", s.name.text, text, error.what());
  }
}

void Interpreter::define_value(const Statement& s, Scope& scope) {
  std::optional<Scoped<std::string>> named;
  if (!scope.in_prelude()) named.emplace(context_.builder.origin.name, short_name(s));
  bind(s, s.pattern, evaluate(*s.value, scope), scope);
}

void Interpreter::bind(const Statement& s, const Pattern& pattern, const Object& value, Scope& scope) {
  const auto& [name, parts] = pattern;
  if (!parts.empty()) {
    const auto* sequence = value.as<Sequence>();
    if (sequence == nullptr) fail("{} is not a tuple, so it cannot be taken apart", describe(value));
    if (sequence->items().size() != parts.size()) {
      fail("there are {} names, but {} has {} parts", parts.size(), describe(value), sequence->items().size());
    }
    context_.spend(parts.size());
    for (size_t i = 0; i < parts.size(); ++i) bind(s, parts[i], sequence->items()[i], scope);
    return;
  }
  scope.define(name, value);
  if (s.kind != S::Output || name.text == "_") return;
  const Array array = to_array(context_, value);
  check_shape(array.value.shape());  // Only windows may pass the limits, and only as long as they are not stored.
  model_.outputs.push_back({std::string(name.text), array.value.id, array.classes});
  const std::string what = fmt::format("`{}`", name.text);
  check_needs_no_target(array.value.id, what);
  check_needs_no_batch(array.value.id, what);
}

void Interpreter::define_layer(const Statement& s, Scope& scope) {
  scope.check_unused(s.name);
  if (s.name.text == "_") fail("a layer needs a name to be saved under");
  // The items of a list are numbered, as in PyTorch's `Sequential`, and need not all be layers.
  const std::function<Object(const Expression&, const std::string&)> create = [&](const Expression& e,
                                                                                  const std::string& name) {
    if (e.kind == Expression::Kind::List) {
      std::vector<Object> items;
      for (const Expression& item : e.parts) items.push_back(create(item, fmt::format("{}.{}", name, items.size())));
      return list(std::move(items));
    }
    const Scoped pending(new_layer_, NewLayer{{name, "", context_.builder.origin.span}, calls_});
    Object layer = evaluate(e, scope);
    const bool is_plain_item = &e != &*s.value && (layer.is<None>() || kind_of(layer) == "function");
    if (!layer.is<const Instance*>() && !is_plain_item) {
      fail("a `layer` is made by calling a module, as in `Linear(3, 5)`, but {} is of kind {}", describe(layer),
           kind_of(layer));
    }
    if (auto* function = std::get_if<Closure>(&layer.content))
      function->place = &instances_.emplace_back(Instance{name});
    return layer;
  };
  const std::string name = path_ + std::string(s.name.text);
  if (!s.detail) return scope.define(s.name, create(*s.value, name));

  const int64_t count = to_integer(evaluate(*s.detail, scope), "the number of layers");
  if (count < 0 || count > max_nodes) fail("the number of layers must be from 0 to {}, not {}", max_nodes, count);
  context_.spend(cost_of_a_scope * count);
  std::vector<Object> layers;
  for (int64_t i = 0; i < count; ++i) layers.push_back(create(*s.value, fmt::format("{}.{}", name, i)));
  scope.define(s.name, list(std::move(layers)));
}

void Interpreter::check_assertion(const Statement& s, const Scope& scope) {
  if (to_bool(evaluate(*s.value, scope), "an assertion")) return;
  if (!s.detail) fail("`{}` does not hold", text_of(s.value->span));

  // Expressions in braces are replaced by their values.
  std::string message;
  std::string_view rest = s.detail->text;
  for (size_t open, close; (close = rest.find('}', open = rest.find('{'))) != std::string_view::npos;) {
    const Expression part = parse_text("the message", rest.substr(open + 1, close - open - 1));
    Scope unlabelled(&scope, scope.size(), true);
    message += rest.substr(0, open);
    message += describe(evaluate(part, unlabelled));
    rest.remove_prefix(close + 1);
  }
  throw Error(message + std::string(rest));
}

void Interpreter::import_file(const Statement& s, Scope& scope) {
  const File* file = program_.imports.at(&s);
  if (!imported_.contains(file)) {
    const auto own = file_scope();
    for (const Statement& statement : *file) {
      if (is_importable(statement)) execute(statement, *own);
    }
    imported_[file] = own.get();
  }
  context_.spend(imported_[file]->size());
  for (const auto& [name, object] : imported_[file]->bindings()) {
    const Binding* known = scope.find_here(name->text);
    if (known == nullptr || known->name != name) scope.define(*name, object);
  }
}

}  // namespace nnc::frontend
