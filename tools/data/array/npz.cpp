// NumPy's .npz: a zip file of .npy files.
#include <zip.h>

#include <algorithm>
#include <exception>
#include <new>

#include "ir/diagnostic.h"
#include "tools/data/array/formats.h"
#include "tools/data/text/wording.h"

namespace nnc::data {
namespace {

constexpr std::string_view suffix = ".npy";
constexpr time_t fixed_time = 1'000'000'000;  // so that equal arrays give equal files
constexpr size_t chunk_size = 8 << 20;        // of a member, after which the pages of a mapped archive are given back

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

Bytes read_member(const Bytes& archive, zip_t* zip, zip_uint64_t index, const std::string& name) {
  zip_stat_t status;
  std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(zip, index, 0), zip_fclose);
  if (!file || zip_stat_index(zip, index, 0, &status) != 0) fail("cannot read {}: {}", name, zip_strerror(zip));
  // Asking for one byte more reaches the end, where the checksum is compared.
  const Buffer buffer = allocate(static_cast<double>(status.size) + 1, name);
  size_t used = 0;
  zip_int64_t count = 0;
  while ((count = zip_fread(file.get(), buffer.data.get() + used, std::min(buffer.size - used, chunk_size))) > 0) {
    used += count;
    archive.release(0, archive.view.size());
  }
  if (count < 0 || used != status.size) fail("{} is truncated or damaged", name);
  return buffer.bytes().slice(0, used);
}

/// An `OutputFile` as the empty archive that libzip replaces.
struct Destination {
  OutputFile& file;
  std::exception_ptr failure;  // which must not be thrown through libzip

  static zip_int64_t answer(void* self, void* data, zip_uint64_t size, zip_source_cmd_t command) try {
    OutputFile& file = static_cast<Destination*>(self)->file;
    switch (command) {
      case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_WRITABLE;
      case ZIP_SOURCE_WRITE: file.write({static_cast<const char*>(data), size}); return static_cast<zip_int64_t>(size);
      case ZIP_SOURCE_TELL_WRITE: return file.seek(0, SEEK_CUR);
      case ZIP_SOURCE_SEEK_WRITE: {
        const auto& to = *static_cast<const zip_source_args_seek_t*>(data);
        file.seek(to.offset, to.whence);
        return 0;
      }
      default: return 0;
    }
  } catch (...) {
    static_cast<Destination*>(self)->failure = std::current_exception();
    return -1;
  }
};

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
      return read_npy(read_member(bytes, zip.get(), index, what), what);
    };
  }
  if (archive.empty()) fail("{} is a zip file with no .npy arrays; unzip it, or save a spreadsheet as CSV", name);
  return archive;
}

void write_npz(OutputFile& file, const std::map<std::string, std::string>& members) {
  Destination destination{file};
  // Besides writing, only a lack of memory can fail.
  auto check = [&](bool succeeded) {
    if (destination.failure) std::rethrow_exception(destination.failure);
    if (!succeeded) throw std::bad_alloc();
  };
  const Source archive(zip_source_function_create(Destination::answer, &destination, nullptr), zip_source_free);
  check(archive != nullptr);
  std::unique_ptr<zip_t, decltype(&zip_discard)> zip(open_zip(archive, ZIP_TRUNCATE), zip_discard);
  check(zip != nullptr);
  for (const auto& [name, contents] : members) {
    const Source source = source_of(contents);
    const zip_int64_t index = zip_file_add(zip.get(), (name + std::string(suffix)).c_str(), source.get(), 0);
    check(index >= 0);
    zip_source_keep(source.get());
    zip_set_file_compression(zip.get(), index, ZIP_CM_STORE, 0);
    zip_file_set_mtime(zip.get(), index, fixed_time, 0);
  }
  const bool closed = zip_close(zip.get()) == 0;
  if (closed) std::ignore = zip.release();
  check(closed);
}

}  // namespace nnc::data
