// The objects that `--json` prints.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace nnc::cli {

/// Its members keep their order.
class Json {
 public:
  Json& text(const std::string& key, const std::string& value);
  Json& number(const std::string& key, double value);  // null unless it is finite
  Json& count(const std::string& key, int64_t value);
  Json& flag(const std::string& key, bool value);
  Json& object(const std::string& key, const Json& value);
  Json& list(const std::string& key, const std::vector<Json>& values);

  /// On one line, with its end.
  [[nodiscard]] std::string line() const { return braced() + "\n"; }

 private:
  Json& add(const std::string& key, const std::string& encoded);
  [[nodiscard]] std::string braced() const { return "{" + members_ + "}"; }

  std::string members_;
};

}  // namespace nnc::cli
