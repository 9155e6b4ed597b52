#include "compiler/frontend/values/ingredients.h"

#include <algorithm>

namespace nnc::frontend {
namespace {

int own_kind(const Op& op) {
  if (std::holds_alternative<op::BatchSum>(op)) return Ingredients::BatchSum;
  const auto* input = std::get_if<op::Input>(&op);
  if (input == nullptr) return 0;
  switch (input->role) {
    case op::Role::Data: return Ingredients::Input;
    case op::Role::Variable: return Ingredients::Variable;
    case op::Role::Argument: return Ingredients::Argument;
    case op::Role::Counter:
    case op::Role::Weight:
    case op::Role::Position: break;
  }
  return input->name == "seed" ? Ingredients::Seed : Ingredients::Step;
}

}  // namespace

void Ingredients::declare(ValueId input, Kind kind) { kinds_of(input) = kind; }

bool Ingredients::has(ValueId value, int kinds) { return (kinds_of(value) & kinds) != 0; }

const op::Input* Ingredients::find(ValueId value, int kinds) {
  if (!has(value, kinds)) return nullptr;
  while (true) {
    const Node& node = graph_[value];
    const auto next = std::ranges::find_if(node.operands, [&](ValueId id) { return has(id, kinds); });
    if (next == node.operands.end()) return std::get_if<op::Input>(&node.op);
    value = *next;
  }
}

uint8_t& Ingredients::kinds_of(ValueId value) {
  while (kinds_.size() <= index_of(value)) {
    const Node& node = graph_[id_at(kinds_.size())];
    int kinds = own_kind(node.op);
    for (const ValueId id : node.operands) kinds |= kinds_[index_of(id)];
    kinds_.push_back(kinds);
  }
  return kinds_[index_of(value)];
}

}  // namespace nnc::frontend
