#include "compiler/frontend/values/scope.h"

namespace nnc::frontend {

void Scope::check_unused(const Name& name) const {
  if (const Binding* earlier = find_here(name.text)) {
    throw Error(fmt::format("`{}` is already defined; a name keeps its first value, so choose another", name.text),
                name.span, {{earlier->name->span, "it is defined here"}});
  }
}

void Scope::define(const Name& name, Object object) {
  if (name.text == "_") return;
  if (!places_.emplace(name.text, size()).second) check_unused(name);
  bindings_.push_back({&name, std::move(object)});
}

const Binding* Scope::find_here(std::string_view name) const {
  const auto found = places_.find(name);
  return found == places_.end() ? nullptr : &bindings_[found->second];
}

bool Scope::hides(const Scope& owner, std::string_view name) const {
  return owner.in_prelude_ && !in_prelude_ && name.starts_with('_');
}

const Binding* Scope::find(std::string_view name) const {
  size_t visible = size();
  for (const Scope* scope = this; scope != nullptr; visible = scope->visible_, scope = scope->parent_) {
    const Binding* found = scope->find_here(name);
    if (found != nullptr && found - scope->bindings_.data() < visible && !hides(*scope, name)) return found;
  }
  return nullptr;
}

std::vector<std::string_view> Scope::visible_names() const {
  std::vector<std::string_view> names;
  size_t visible = size();
  for (const Scope* scope = this; scope != nullptr; visible = scope->visible_, scope = scope->parent_) {
    for (size_t i = visible; i-- > 0;) {
      const std::string_view name = scope->bindings_[i].name->text;
      if (!hides(*scope, name)) names.push_back(name);
    }
  }
  return names;
}

}  // namespace nnc::frontend
