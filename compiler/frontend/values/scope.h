// The names of one block, in the order of their definitions.
#pragma once

#include <memory>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "compiler/frontend/values/object.h"

namespace nnc::frontend {

/// In steps of evaluation, for a scope that is kept to the end.
inline constexpr size_t cost_of_a_scope = 8;

struct Binding {
  const Name* name = nullptr;
  Object object;
};

class Scope : public std::enable_shared_from_this<Scope> {
 public:
  /// It sees only the first `visible` names of its parent, so nothing can be used before its definition.
  Scope(const Scope* parent, size_t visible, bool in_prelude)
      : parent_(parent), visible_(visible), in_prelude_(in_prelude) {}

  [[nodiscard]] size_t size() const { return bindings_.size(); }
  [[nodiscard]] bool in_prelude() const { return in_prelude_; }
  [[nodiscard]] const Scope* parent() const { return parent_; }
  [[nodiscard]] const std::vector<Binding>& bindings() const { return bindings_; }

  /// Throws `Error` if this scope has the name already. `_` names nothing.
  void define(const Name& name, Object object);
  void check_unused(const Name& name) const;

  [[nodiscard]] const Binding* find_here(std::string_view name) const;
  [[nodiscard]] const Binding* find(std::string_view name) const;

  /// What `find` would find, from the innermost.
  [[nodiscard]] std::vector<std::string_view> visible_names() const;

 private:
  [[nodiscard]] bool hides(const Scope& owner, std::string_view name) const;

  const Scope* parent_;
  size_t visible_;
  bool in_prelude_;
  std::vector<Binding> bindings_;
  std::unordered_map<std::string_view, size_t> places_;
};

}  // namespace nnc::frontend
