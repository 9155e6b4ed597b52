// Where the layers and tensors of an imported model are declared, so that they are saved under their own names.
// `body.0.weight` needs a list called `body`, and `encoder.fc.weight` a module around `fc`.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace nnc::onnx {

/// Something that has tensors in the weights file.
struct Holder {
  enum class Kind : uint8_t { Layer, Parameter, Fixed };

  Kind kind = Kind::Layer;
  std::string name;    // that the lines use so far, and that it keeps if it cannot have `wanted`
  std::string wanted;  // any text
  std::string detail;  // a layer's constructor, or a tensor's sizes
};

struct Layout {
  struct Place {
    std::string expression;  // `body[0]`
    std::string saved;       // `body.0`
  };

  std::string modules;
  std::string declarations;
  std::map<std::string, Place> places;  // by `Holder::name`
};

/// `text` is all else in the file, whose names must not be hidden. `claim` gives an unused name like the one given.
Layout lay_out(const std::vector<Holder>& holders, const std::string& text,
               const std::function<std::string(const std::string&)>& claim);

/// `text`, with `change` applied to each name in it that is not a member's or an argument's.
std::string with_names(std::string_view text, const std::function<std::string(std::string)>& change);

}  // namespace nnc::onnx
