// Where something stands in a user's file, and how a fault there is reported.
#pragma once

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <fmt/core.h>

namespace nnc {

struct Source {
  std::string path;
  std::string text;
};

/// Bytes `begin` to `end` of a source. A span with no source points nowhere.
struct Span {
  std::shared_ptr<const Source> source;
  uint32_t begin = 0;
  uint32_t end = 0;

  [[nodiscard]] int line() const;
};

struct Remark {
  Span span;
  std::string message;
};

/// A fault in the user's model, data or training. Faults of nnc itself are `std::logic_error`.
struct Error : std::runtime_error {
  Span span;
  std::vector<Remark> notes;

  explicit Error(const std::string& message, Span span = {}, std::vector<Remark> notes = {})
      : std::runtime_error(message), span(std::move(span)), notes(std::move(notes)) {}
};

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
[[noreturn]] void fail(const Span& span, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...), span);
}

/// The message as people read it: file, line, column, the source line with a caret, then the notes.
std::string render(const Error& error, bool colour = false);

}  // namespace nnc
