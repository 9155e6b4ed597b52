#include "tools/nnc/json.h"

#include <nlohmann/json.hpp>

namespace nnc::cli {
namespace {

std::string encode(const nlohmann::json& value) {
  return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace

Json& Json::add(const std::string& key, const std::string& encoded) {
  members_ += (members_.empty() ? "" : ", ") + encode(key) + ": " + encoded;
  return *this;
}

Json& Json::text(const std::string& key, const std::string& value) { return add(key, encode(value)); }
Json& Json::number(const std::string& key, double value) { return add(key, encode(value)); }
Json& Json::count(const std::string& key, int64_t value) { return add(key, encode(value)); }
Json& Json::flag(const std::string& key, bool value) { return add(key, encode(value)); }
Json& Json::object(const std::string& key, const Json& value) { return add(key, value.braced()); }

Json& Json::list(const std::string& key, const std::vector<Json>& values) {
  std::string elements;
  for (const Json& value : values) elements += (elements.empty() ? "" : ", ") + value.braced();
  return add(key, "[" + elements + "]");
}

}  // namespace nnc::cli
