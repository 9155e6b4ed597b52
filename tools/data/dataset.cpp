#include "tools/data/dataset.h"

namespace nnc::data {

std::map<std::string, DataLayout> Set::layouts() const {
  std::map<std::string, DataLayout> layouts;
  for (const auto& [name, field] : fields) layouts[name] = field.layout;
  return layouts;
}

}  // namespace nnc::data
