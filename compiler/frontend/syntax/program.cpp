#include "compiler/frontend/syntax/program.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "compiler/frontend/syntax/lexer.h"
#include "compiler/frontend/syntax/suggest.h"

namespace nnc::frontend {
namespace {

namespace fs = std::filesystem;

class Loader {
 public:
  explicit Loader(Program& program) : program_(program) {}

  const File* load(const std::shared_ptr<const Source>& source, size_t depth) {
    const fs::path key = identity(source->path);
    loaded_[key] = nullptr;
    const File& file = program_.files.emplace_back(parse_file(source));
    bytes_ += source->text.size();
    for (const Statement& s : file) {
      if (s.kind != Statement::Kind::Import) continue;
      try {
        program_.imports[&s] = import_file(fs::path(source->path).parent_path() / s.value->text, depth);
      } catch (Error& error) {
        if (!error.span.source) error.span = s.value->span;
        throw;
      }
    }
    return loaded_[key] = &file;
  }

 private:
  static fs::path identity(const fs::path& path) {
    std::error_code unreadable;
    const fs::path resolved = fs::canonical(path, unreadable);
    return unreadable ? path : resolved;
  }

  const File* import_file(const fs::path& path, size_t depth) {
    if (const auto found = loaded_.find(identity(path)); found != loaded_.end()) {
      if (found->second == nullptr) fail("{} imports itself, directly or through other files", path.string());
      return found->second;
    }
    if (depth >= max_nesting) fail("imports are nested more than {} deep", max_nesting);
    const auto source = read_source(path);
    if (bytes_ + source->text.size() > max_source_bytes) {
      fail("with this file, the model is larger than the limit of {} MiB", max_source_bytes >> 20U);
    }
    return load(source, depth + 1);
  }

  Program& program_;
  std::map<fs::path, const File*> loaded_;  // null until its own imports are
  size_t bytes_ = 0;
};

void check_settings(const Program& program) {
  const std::vector<std::string_view> consts = settable_consts(program);
  for (const auto& [name, value] : program.settings) {
    if (std::ranges::count(consts, name) > 0) continue;
    fail("cannot set `{}`, since the model has no `const` of that name{}", name, did_you_mean(name, consts));
  }
}

}  // namespace

std::shared_ptr<const Source> read_source(const fs::path& path) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rb"), std::fclose);
  Source source{path.string()};
  for (char block[1U << 14U]; file && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0;) {
    source.text.append(block, std::fread(block, 1, sizeof block, file.get()));
    check_size(source);
  }
  if (!file || std::ferror(file.get()) != 0) fail("cannot read {}: {}", source.path, std::strerror(errno));
  return std::make_shared<const Source>(std::move(source));
}

std::vector<std::string_view> settable_consts(const Program& program) {
  std::vector<std::string_view> consts;
  for (const File& file : program.files) {
    for (const Statement& s : file) {
      if (s.kind == Statement::Kind::Const) consts.push_back(s.name.text);
    }
  }
  return consts;
}

Program load_program(const std::shared_ptr<const Source>& source, const Settings& settings) {
  Program program{.settings = settings};
  Loader(program).load(source, 0);
  check_settings(program);
  return program;
}

}  // namespace nnc::frontend
