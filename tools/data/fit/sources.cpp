#include "tools/data/fit/sources.h"

#include <algorithm>

#include "tools/data/array/formats.h"
#include "tools/data/fit/arrays.h"
#include "tools/data/fit/running_text.h"
#include "tools/data/fit/table/examples.h"
#include "tools/data/table/records.h"
#include "tools/data/text/unicode.h"
#include "tools/data/text/wording.h"

namespace nnc::data {
namespace {

namespace fs = std::filesystem;

/// In lower case, and from before any `.gz`.
std::string extension(const fs::path& path) {
  std::string last = folded(path.extension().string());
  return last == ".gz" ? folded(path.stem().extension().string()) : last;
}

const Declaration* find_field(const Loading& loading, std::string_view name) {
  for (const Declaration& field : loading.request.fields) {
    if (field.name == name) return &field;
  }
  return nullptr;
}

/// The one input or target that a file with no name can be meant for; null if none is wanted.
const Declaration* sole_field(const Loading& loading, bool is_target, const fs::path& path) {
  std::vector<const Declaration*> fields;
  for (const Declaration& field : loading.request.fields) {
    if (field.is_target == is_target && loading.wants(field)) fields.push_back(&field);
  }
  if (fields.size() > 1) std::erase_if(fields, [&](const Declaration* field) { return !loading.needs(*field); });
  if (fields.size() > 1) {
    fail("the model has several {}s; say which one {} is for, as in --data {}=FILE", is_target ? "target" : "input",
         path.string(), fields[0]->name);
  }
  return fields.empty() ? nullptr : fields[0];
}

DataFile parse_argument(const std::string& argument, const Loading& loading) {
  const size_t equals = argument.find('=');
  const std::string name = argument.substr(0, equals);
  std::error_code ignored;
  if (equals == std::string::npos || name.find('/') != std::string::npos || fs::exists(argument, ignored)) {
    return {.path = argument};
  }
  if (find_field(loading, name)) return {name, argument.substr(equals + 1)};
  std::vector<std::string> names;
  for (const Declaration& field : loading.request.fields) names.push_back(field.name);
  fail("the model has no input or target {}; it has {}", shown(name), listed(shown(names)));
}

/// Names run like `train-images-idx3-ubyte.gz`, `t10k-labels.idx1-ubyte` or `emnist-digits-test-images-idx3-ubyte`.
std::optional<fs::path> find_idx(const fs::path& folder, Part part, const std::string& kind) {
  std::set<fs::path> found;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    const std::string name = folded(entry->path().filename().string());
    auto has = [&](const std::string& prefix) { return name.find(prefix + kind) != std::string::npos; };
    const bool matches = part == Part::Train ? has("train-") : has("t10k-") || has("test-");
    if (matches && !name.starts_with('.') && entry->is_regular_file(error)) found.insert(entry->path());
  }
  if (error) fail("cannot read {}: {}", folder.string(), error.message());
  if (found.empty()) return std::nullopt;
  const fs::path& first = *found.begin();
  for (const fs::path& other : found) {
    if (other == first || other == first.string() + ".gz") continue;
    fail("both {} and {} hold {}; choose with --data NAME=FILE", first.string(), other.string(), kind);
  }
  return first;
}

/// Tables in other formats are named, since a workbook would pass for a .npz and the rest for faulty text.
void check_format(const DataFile& file) {
  constexpr size_t zip_directory_size = 1 << 16;
  const std::string_view bytes = file.bytes.view;
  const auto has_member = [&](std::string_view name) {
    const std::string_view directory = bytes.substr(bytes.size() - std::min(bytes.size(), zip_directory_size));
    return is_zip(bytes) && directory.find(name) != std::string_view::npos;
  };
  for (const auto& [matches, format] : std::initializer_list<std::pair<bool, std::string_view>>{
           {has_member("xl/workbook.") || bytes.starts_with("\xd0\xcf\x11\xe0"), "an Excel workbook"},
           {has_member("META-INF/manifest.xml"), "an OpenDocument spreadsheet"},
           {bytes.starts_with("PAR1") && bytes.ends_with("PAR1"), "a Parquet file"},
           {bytes.starts_with("ARROW1") && bytes.ends_with("ARROW1"), "an Arrow or Feather file"},
           {bytes.starts_with("SQLite format 3"), "an SQLite database"},
           {bytes.starts_with("\x89HDF"), "an HDF5 file"}}) {
    if (matches) fail("{} is {}, which nnc does not read; save it as CSV", file.path.string(), format);
  }
}

bool has_arrays(const DataFile& file) {
  const std::string_view bytes = file.bytes.view;
  const std::string type = extension(file.path);
  return is_npy(bytes) || is_idx(bytes) || is_zip(bytes) || is_safetensors(bytes) || !file.field.empty() ||
         type == ".npy" || type == ".npz" || type == ".safetensors";
}

/// A file of one array is an archive whose one name is empty.
Archive open_arrays(const DataFile& file) {
  const std::string name = file.path.string();
  const Bytes& bytes = file.bytes;
  if (is_npy(bytes.view)) return {{"", [=] { return read_npy(bytes, name); }}};
  if (is_zip(bytes.view)) return read_npz(bytes, name);
  if (is_safetensors(bytes.view)) return open_safetensors(bytes, name).arrays;
  if (is_idx(bytes.view)) return {{"", [=] { return read_idx(bytes, name); }}};
  fail("{} is not a .npy, .npz, IDX or safetensors file", name);
}

Arrays arrays_of(const Loading& loading, const DataSource& source) {
  Arrays arrays;
  std::vector<std::string> others;
  auto supply = [&](const Declaration* field, const std::function<Array()>& read) {
    if (!field || !loading.wants(*field)) return;
    if (arrays.contains(field->name)) fail("`{}` is given twice, in {}", field->name, source.name);
    arrays[field->name] = read();
  };
  for (const DataFile& file : source.files) {
    if (!has_arrays(file)) fail("{} must be the only data file: only arrays can be combined", file.path.string());
    const Archive archive = open_arrays(file);
    if (!file.field.empty()) {
      auto member = archive.size() == 1 ? archive.begin() : archive.find(file.field);
      if (member == archive.end()) fail("{} has no array named `{}`", file.path.string(), file.field);
      supply(find_field(loading, file.field), member->second);
      continue;
    }
    for (const auto& [name, read] : archive) {
      supply(name.empty() ? sole_field(loading, false, file.path) : find_field(loading, name), read);
      if (!name.empty()) others.push_back(shown(name));
    }
  }
  for (const Declaration& field : loading.request.fields) {
    if (arrays.contains(field.name) || !loading.needs(field)) continue;
    fail(field.span, "`{0}` is missing from {1}{2}; add --data {0}=FILE", field.name, source.name,
         others.empty() ? "" : ", whose arrays are " + listed(others));
  }
  if (arrays.empty()) fail("{} has no array for any input or target of the model", source.name);
  return arrays;
}

void check_is_text(std::string_view text, const std::string& name) {
  if (text.find_first_not_of(" \t\r\n") == std::string_view::npos) fail("{} is empty", name);
  const std::string_view start = text.substr(0, 4096);
  const size_t controls = std::count_if(start.begin(), start.end(), [](unsigned char c) { return c > 0 && c < '\a'; });
  const size_t zeros = std::count(start.begin(), start.end(), '\0');
  // In compressed bytes one in forty is such a control character, and UTF-16 is half zeros.
  if (controls * 100 > start.size() || zeros * 4 > start.size()) {
    fail("{} is neither text nor a .npy, .npz, IDX or safetensors file; save a table as CSV, in UTF-8", name);
  }
}

/// For text with a tab on every line. Its quotes are text, unless every line has a cell in them, as R writes.
std::optional<Dialect> tabbed_dialect(std::string_view text) {
  auto is_quoted = [](std::string_view cell) {
    return cell.size() > 1 && cell.starts_with('"') && cell.ends_with('"');
  };
  RecordReader reader(text, {.separator = '\t', .quoting = false});
  bool quoting = true;
  for (Record record; reader.next(record);) {
    if (record.cells.size() < 2) return std::nullopt;
    quoting = quoting && std::any_of(record.cells.begin(), record.cells.end(), is_quoted);
  }
  return Dialect{'\t', quoting};
}

Examples text_examples(Loading& loading, const DataFile& file) {
  const std::string name = file.path.string();
  const Bytes text = decode_text(file.bytes, name);
  check_is_text(text.view, name);
  const std::vector<Declaration>& fields = loading.request.fields;
  const std::string type = extension(file.path);
  if (type == ".json" || type == ".jsonl" || type == ".xml" || type == ".html")
    fail("{} is not a table; save it as CSV", name);
  if (type == ".csv" || type == ".tsv" || std::none_of(fields.begin(), fields.end(), takes_text)) {
    return table_examples(loading, text, name);
  }
  const std::optional<Dialect> tabbed = tabbed_dialect(text.view);
  if (const Declaration* input = next_token_input(loading)) {
    const FieldSchema& saved = loading.schema_of(*input);
    if (saved.columns.empty() && (saved.vocabulary || !tabbed)) return running_text_examples(loading, text.view, name);
  }
  // To predict from, sentences may come alone, one to a line.
  if (!tabbed && type == ".txt" && loading.request.purpose == Purpose::Predict) {
    return table_examples(loading, text, name, Dialect{.separator = '\n', .quoting = false});
  }
  return table_examples(loading, text, name, tabbed);
}

}  // namespace

DataSource read_source(const std::vector<std::string>& arguments, const Loading& loading) {
  DataSource source;
  for (const std::string& argument : arguments) {
    DataFile& file = source.files.emplace_back(parse_argument(argument, loading));
    file.bytes = read_file(file.path);
    if (file.bytes.view.empty()) fail("{} is empty", file.path.string());
    check_format(file);
    source.name += (source.name.empty() ? "" : " and ") + file.path.string();
  }
  return source;
}

std::optional<DataSource> read_folder(const fs::path& folder, Part part, const Loading& loading) {
  if (!find_idx(folder, part, "images")) return std::nullopt;
  DataSource source{(folder / (part == Part::Train ? "train-*" : "t10k-*")).string()};
  for (const bool is_target : {false, true}) {
    const Declaration* field = sole_field(loading, is_target, folder);
    const std::optional<fs::path> path = find_idx(folder, part, is_target ? "labels" : "images");
    if (field && path) source.files.push_back({field->name, *path, read_file(*path)});
  }
  return source;
}

Examples examples_of(Loading& loading, const DataSource& source) {
  if (source.files.size() == 1 && !has_arrays(source.files[0])) return text_examples(loading, source.files[0]);
  const TableOptions& table = loading.request.table;
  const bool names_columns = !table.target_column.empty() || !table.drop.empty() || !table.categories.empty() ||
                             !table.numbers.empty() || !table.id_columns.empty() || !table.time_columns.empty();
  if (loading.schema.columns.empty() && names_columns) {
    fail("flags that name columns, such as --target-column and --drop, are for tables, but {} holds arrays",
         source.name);
  }
  return array_examples(loading, arrays_of(loading, source), source.name);
}

}  // namespace nnc::data
