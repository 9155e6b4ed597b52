#include "tools/data/files/access.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <optional>
#include <string>
#include <tuple>

namespace nnc::data {
namespace {

constexpr const char* list_attribute = "system.posix_acl_access";
constexpr auto same_owner = static_cast<uid_t>(-1);

struct Access {
  uid_t owner = 0;
  gid_t group = 0;
  mode_t mode = 0;
  std::string list;  // if there is one, the mode's group bits are only the most that it grants

  [[nodiscard]] mode_t of_group() const { return mode >> 3U & S_IRWXO; }
  [[nodiscard]] mode_t of_others() const { return mode & S_IRWXO; }
};

/// For a descriptor or a path, with the system's calls for it.
std::optional<Access> read_access(auto file, auto get_status, auto get_attribute) {
  struct stat status{};
  if (get_status(file, &status) != 0) return std::nullopt;
  std::string list(XATTR_SIZE_MAX, '\0');
  list.resize(std::max<ssize_t>(0, get_attribute(file, list_attribute, list.data(), list.size())));
  return Access{status.st_uid, status.st_gid, status.st_mode & ACCESSPERMS, list};
}

std::optional<Access> access_of(int descriptor) { return read_access(descriptor, fstat, fgetxattr); }
std::optional<Access> access_of(const std::filesystem::path& path) { return read_access(path.c_str(), stat, getxattr); }

/// The bits that a file with the group and the list of `own` may have. Reading and running count as one.
mode_t allowed(const Access& own, const Access& original) {
  const auto with_running = [](mode_t rights) { return (rights & S_IROTH) != 0 ? rights | S_IXOTH : rights; };
  const bool same_people = own.group == original.group && own.list == original.list;
  const mode_t of_all = original.of_group() & original.of_others();
  return S_IRWXU | with_running(same_people ? original.of_group() : of_all) << 3U |
         with_running(same_people ? original.of_others() : of_all);
}

}  // namespace

void copy_access(int descriptor, const std::filesystem::path& other) {
  const std::optional<Access> wanted = access_of(other);
  if (!wanted) return;
  const bool has_group =
      fchown(descriptor, wanted->owner, wanted->group) == 0 || fchown(descriptor, same_owner, wanted->group) == 0;
  fremovexattr(descriptor, list_attribute);  // the folder's default
  const bool has_list = wanted->list.empty() || (has_group && fsetxattr(descriptor, list_attribute, wanted->list.data(),
                                                                        wanted->list.size(), 0) == 0);
  const mode_t of_all = wanted->of_group() & wanted->of_others();
  fchmod(descriptor, has_group && has_list ? wanted->mode : wanted->mode & (S_IRWXU | of_all << 3U | of_all));
}

void adopt_group(int descriptor, const std::filesystem::path& other) {
  if (const std::optional<Access> wanted = access_of(other); wanted && wanted->of_group() != wanted->of_others())
    std::ignore = fchown(descriptor, same_owner, wanted->group);
}

void limit_access(int descriptor, const std::filesystem::path& original) {
  const std::optional<Access> own = access_of(descriptor);
  if (const std::optional<Access> limit = access_of(original); own && limit)
    fchmod(descriptor, own->mode & allowed(*own, *limit));
}

void limit_access(const std::filesystem::path& copy, const std::filesystem::path& original) {
  const int descriptor = open(copy.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
  if (descriptor < 0) return;
  limit_access(descriptor, original);
  close(descriptor);
}

}  // namespace nnc::data
