#include "support.h"

#include <libdeflate.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "tools/data/array/array.h"
#include "tools/data/one_hot.h"

namespace nnc::data {

void DataTest::SetUp() {
  std::string name = testing::TempDir() + "nnc-data-XXXXXX";
  folder_ = mkdtemp(name.data());
}

void DataTest::TearDown() { std::filesystem::remove_all(folder_); }

std::string DataTest::write(const std::string& name, std::string_view bytes) const {
  std::ofstream(path(name), std::ios::binary) << bytes;
  return path(name);
}

std::string DataTest::read(const std::string& name) const {
  std::ostringstream bytes;
  bytes << std::ifstream(path(name), std::ios::binary).rdbuf();
  return bytes.str();
}

Dataset DataTest::train(const std::string& model, std::string_view table, const TableOptions& options) const {
  return load(request_for(model, write("table.csv", table), options));
}

Request request_for(const std::string& model, const std::string& data, const TableOptions& options,
                    const frontend::Settings& settings) {
  std::string text = model + "\n";
  for (const std::string open : {"features", "classes", "length"}) {
    if (model.find(open) != std::string::npos) text = "const " + open + "\n" + text;
  }
  const auto source = std::make_shared<const Source>(Source{"model.nn", text});
  return {.data = {data}, .table = options, .fields = frontend::declarations(source, settings)};
}

Dataset load_after(const Dataset& trained, Purpose purpose, const std::string& model, const std::string& data,
                   const TableOptions& options) {
  Request request = request_for(model, data, options, trained.sizes);
  request.purpose = purpose;
  request.schema = trained.schema;
  return load(request);
}

Table2D examples(const Set& set, const std::string& field, int64_t width) {
  const FieldData& data = set.fields.at(field);
  std::string bytes;
  for_each_expanded(data, [&](std::string_view part) { bytes += part; });
  const Array array{.storage = data.layout.storage, .bytes = copy_bytes(bytes)};
  int64_t stride = data.layout.stride;
  for (const int64_t categories : data.categories) stride += std::max<int64_t>(categories - 1, 0);
  if (width == 0) width = stride;
  Table2D table;
  visit_numbers(array, [&](const auto* numbers) {
    for (int32_t row : set.rows) {
      const int64_t begin = row * stride;
      ASSERT_LE(begin + width, array.size());
      table.emplace_back(numbers + begin, numbers + begin + width);
    }
  });
  return table;
}

Values scalars(const Set& set, const std::string& field) {
  Values values;
  for (const Values& row : examples(set, field, 1)) values.push_back(row[0]);
  return values;
}

testing::AssertionResult mentions(const std::string& text, const std::vector<std::string>& parts) {
  for (const std::string& part : parts) {
    if (text.find(part) == std::string::npos)
      return testing::AssertionFailure() << "no \"" << part << "\" in: " << text;
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult reports(const Dataset& dataset, const std::vector<std::string>& parts) {
  std::string text;
  for (const std::string& line : dataset.report) text += line + "\n";
  return mentions(text, parts);
}

testing::AssertionResult fails(const std::function<void()>& action, const std::vector<std::string>& parts) {
  try {
    action();
  } catch (const Error& error) {
    return mentions(error.what(), parts);
  }
  return testing::AssertionFailure() << "there was no error";
}

std::string repeated(int count, const std::function<std::string(int)>& piece) {
  std::string text;
  for (int i = 0; i < count; ++i) text += piece(i);
  return text;
}

std::string gzip(std::string_view bytes) {
  libdeflate_compressor* compressor = libdeflate_alloc_compressor(1);
  std::string result(libdeflate_gzip_compress_bound(compressor, bytes.size()), '\0');
  result.resize(libdeflate_gzip_compress(compressor, bytes.data(), bytes.size(), result.data(), result.size()));
  libdeflate_free_compressor(compressor);
  return result;
}

}  // namespace nnc::data
