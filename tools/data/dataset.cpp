#include "tools/data/dataset.h"

#include <libdeflate.h>

#include <future>
#include <new>

#include "tools/data/files/bytes.h"
#include "tools/data/fit/sources.h"
#include "tools/data/one_hot.h"
#include "tools/data/text/number.h"
#include "tools/data/text/wording.h"

namespace nnc::data {
namespace {

namespace fs = std::filesystem;

bool is_folder(const std::vector<std::string>& arguments) {
  std::error_code ignored;
  return arguments.size() == 1 && fs::is_directory(arguments[0], ignored);
}

/// The share that `--valid` gives, or 0 if it names files.
double share_of(const std::vector<std::string>& valid) {
  const std::optional<double> share = valid.size() == 1 ? parse_number(valid[0]) : std::nullopt;
  std::error_code ignored;
  if (!share || fs::exists(valid[0], ignored)) return 0;
  if (*share <= 0 || *share >= 1) fail("--valid {} is neither a file nor a share between 0 and 1", valid[0]);
  return *share;
}

DataSource read_part(const std::vector<std::string>& arguments, Part part, const Loading& loading) {
  if (!is_folder(arguments)) return read_source(arguments, loading);
  if (auto source = read_folder(arguments[0], part, loading)) return *source;
  fail("{} is a folder with no IDX file like {}-images-idx3-ubyte.gz; name a data file", arguments[0],
       part == Part::Train ? "train" : "t10k");
}

/// Validation data is read as `nnc eval` would read it after this training.
void prepare_for_validation(Loading& loading, const Set& main) {
  Request& request = loading.request;
  request.purpose = Purpose::Eval;
  std::erase_if(request.fields, [&](const Declaration& field) { return !main.fields.contains(field.name); });
  request.optional.clear();
  TableOptions& table = request.table;
  table.target_column.clear();
  for (auto* columns : {&table.drop, &table.categories, &table.numbers, &table.id_columns, &table.time_columns})
    columns->clear();
}

std::string fingerprint(const Set& set) {
  uint32_t contents = 0;
  for (const auto& [name, field] : set.fields) {
    for_each_expanded(field,
                      [&](std::string_view part) { contents = libdeflate_crc32(contents, part.data(), part.size()); });
  }
  const uint32_t rows = checksum(std::as_bytes(std::span(set.rows)));
  return fmt::format("{}-{:08x}{:08x}", set.rows.size(), contents, rows);
}

}  // namespace

std::map<std::string, DataLayout> Set::layouts() const {
  std::map<std::string, DataLayout> layouts;
  for (const auto& [name, field] : fields) layouts[name] = field.layout;
  return layouts;
}

Dataset load(const Request& request) try {
  if (request.data.empty()) fail("there is no data; name a file or folder with --data");
  const bool training = request.purpose == Purpose::Train;
  Loading loading{request, share_of(request.valid), decode_schema(request.schema)};
  Dataset dataset;
  auto examples_from = [&](const DataSource& source) {
    for (const DataFile& file : source.files) dataset.files.push_back(file.path);
    return examples_of(loading, source);
  };

  // Inflating is most of the work for a folder, so its two parts share the cores.
  std::future<std::optional<DataSource>> test_part;
  if (training && request.valid.empty() && is_folder(request.data)) {
    test_part = std::async([loading] { return read_folder(loading.request.data[0], Part::Test, loading); });
  }
  Examples examples = examples_from(read_part(request.data, training ? Part::Train : Part::Test, loading));
  dataset.main = std::move(examples.set);
  dataset.keys = std::move(examples.keys);

  if (loading.share > 0) {
    dataset.valid = Set{dataset.main.fields, std::move(examples.valid_rows)};
  } else if (auto source = test_part.valid()       ? test_part.get()
                           : request.valid.empty() ? std::nullopt
                                                   : std::optional(read_part(request.valid, Part::Test, loading))) {
    std::erase_if(source->files, [&](const DataFile& file) {
      return !file.field.empty() && !dataset.main.fields.contains(file.field);
    });
    prepare_for_validation(loading, dataset.main);
    dataset.valid = examples_from(*source).set;
  }
  if (dataset.valid) {
    loading.note("Training on {}, validating on {}", counted(dataset.main.rows.size(), "example"),
                 dataset.valid->rows.size());
  }

  dataset.valid_is_explicit = !request.valid.empty();
  if (training) dataset.fingerprint = fingerprint(dataset.main);
  if (training && dataset.valid_is_explicit && loading.share == 0)
    dataset.fingerprint += "-" + fingerprint(*dataset.valid);
  dataset.sizes = std::move(loading.sizes);
  dataset.report = std::move(loading.report);
  dataset.schema = encode_schema(loading.schema);
  return dataset;
} catch (const std::bad_alloc&) {
  fail("there is not enough memory for {}", listed(request.data));
}

}  // namespace nnc::data
