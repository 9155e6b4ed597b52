// Which tensors of a weights file show that it was made for another model.
#pragma once

#include <string>
#include <vector>

#include "ir/model.h"

namespace nnc::train {

/// Of tensors that the model has no variable for, those that lie under a layer, or a list of layers, that it uses.
/// Such a layer computes something else than the one that was saved. State that it declares and ignores is no sign.
std::vector<std::string> strays(const Model& model, std::vector<std::string> unused);

}  // namespace nnc::train
