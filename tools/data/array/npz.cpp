// NumPy's .npz: a zip file of .npy files.
#include <zip.h>

#include <new>

#include "ir/diagnostic.h"
#include "tools/data/array/formats.h"
#include "tools/data/text/wording.h"

namespace nnc::data {
namespace {

constexpr std::string_view suffix = ".npy";
constexpr time_t fixed_time = 1'000'000'000;  // so that equal arrays give equal files

using Source = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;

Source source_of(std::string_view bytes) {
  Source source(zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr), zip_source_free);
  if (!source) throw std::bad_alloc();
  return source;
}

/// The archive takes a share of the source. Null if the source is not a zip file.
zip_t* open_zip(const Source& source, int flags) {
  zip_t* zip = zip_open_from_source(source.get(), flags, nullptr);
  if (zip) zip_source_keep(source.get());
  return zip;
}

Bytes read_member(zip_t* zip, zip_uint64_t index, const std::string& name) {
  zip_stat_t status;
  std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(zip, index, 0), zip_fclose);
  if (!file || zip_stat_index(zip, index, 0, &status) != 0) fail("cannot read {}: {}", name, zip_strerror(zip));
  // Asking for one byte more reaches the end, where the checksum is compared.
  const Buffer buffer = allocate(static_cast<double>(status.size) + 1, name);
  size_t used = 0;
  zip_int64_t count = 0;
  while ((count = zip_fread(file.get(), buffer.data.get() + used, buffer.size - used)) > 0) used += count;
  if (count < 0 || used != status.size) fail("{} is truncated or damaged", name);
  return buffer.bytes().slice(0, used);
}

}  // namespace

bool is_zip(std::string_view bytes) { return bytes.starts_with("PK\3\4") || bytes.starts_with("PK\5\6"); }

Archive read_npz(const Bytes& bytes, const std::string& name) {
  zip_t* opened = open_zip(source_of(bytes.view), ZIP_RDONLY);
  if (!opened) fail("{} is a truncated or damaged zip file", name);
  const std::shared_ptr<zip_t> zip(opened, zip_discard);
  Archive archive;
  for (zip_int64_t index = 0; index < zip_get_num_entries(opened, 0); ++index) {
    const char* path = zip_get_name(opened, index, 0);
    std::string_view member = path ? path : "";
    if (!member.ends_with(suffix)) continue;
    member.remove_suffix(suffix.size());
    archive[std::string(member)] = [bytes, zip, index, what = fmt::format("{} in {}", shown(member), name)] {
      const Bytes contents = read_member(zip.get(), index, what);
      bytes.release(0, bytes.view.size());
      return read_npy(contents, what);
    };
  }
  if (archive.empty()) fail("{} is a zip file with no .npy arrays; unzip it, or save a spreadsheet as CSV", name);
  return archive;
}

Bytes encode_npz(const std::map<std::string, std::string>& members) {
  const Source file = source_of({});
  std::unique_ptr<zip_t, decltype(&zip_discard)> zip(open_zip(file, ZIP_TRUNCATE), zip_discard);
  // All of this happens in memory, so only a lack of memory can fail it.
  auto check = [](bool succeeded) {
    if (!succeeded) throw std::bad_alloc();
  };
  check(zip != nullptr);
  for (const auto& [name, contents] : members) {
    const Source source = source_of(contents);
    const zip_int64_t index = zip_file_add(zip.get(), (name + std::string(suffix)).c_str(), source.get(), 0);
    check(index >= 0);
    zip_source_keep(source.get());
    zip_set_file_compression(zip.get(), index, ZIP_CM_STORE, 0);
    zip_file_set_mtime(zip.get(), index, fixed_time, 0);
  }
  check(zip_close(zip.get()) == 0);
  std::ignore = zip.release();
  zip_stat_t status;
  check(zip_source_stat(file.get(), &status) == 0 && zip_source_open(file.get()) == 0);
  const Buffer buffer = allocate(status.size, "the .npz file");
  check(zip_source_read(file.get(), buffer.data.get(), buffer.size) == static_cast<zip_int64_t>(buffer.size));
  return buffer.bytes();
}

}  // namespace nnc::data
