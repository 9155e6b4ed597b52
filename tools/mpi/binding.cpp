#include "tools/mpi/binding.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <string_view>

namespace nnc::mpi {
namespace {

constexpr std::array binding_names{// Options
                                   "bind-to", "bindto", "bind-to-core", "bind-to-socket", "cpu-list", "cpu-set",
                                   "cpus-per-proc", "cpus-per-rank", "rankfile", "rf",
                                   // The parameters of Open MPI 4
                                   "hwloc_base_binding_policy", "hwloc_base_bind_to_core", "hwloc_base_bind_to_socket",
                                   "hwloc_base_cpu_list", "hwloc_base_cpu_set", "hwloc_base_slot_list",
                                   "rmaps_base_cpus_per_proc", "rmaps_base_cpus_per_rank", "rmaps_rank_file_path",
                                   "orte_rankfile",
                                   // The parameters of Open MPI 5
                                   "hwloc_default_binding_policy", "hwloc_default_cpu_list"};

constexpr std::array mapping_names{"map-by", "mapby", "rmaps_base_mapping_policy", "rmaps_default_mapping_policy"};

/// A plain mapping says where ranks go, not how many cores each gets.
constexpr std::array mappings_with_cores{"pe=", "pe-list=", "rankfile"};

/// For `NAME=VALUE`.
bool is_choice(std::string_view setting) {
  const std::string_view name = setting.substr(0, setting.find('='));
  const std::string value(setting.substr(name.size()));
  const auto is_in_value = [&](const char* part) { return strcasestr(value.c_str(), part) != nullptr; };
  return std::ranges::count(binding_names, name) > 0 ||
         (std::ranges::count(mapping_names, name) > 0 && std::ranges::any_of(mappings_with_cores, is_in_value));
}

}  // namespace

bool chooses_cores(const std::vector<std::string>& words) {
  for (char** variable = environ; *variable != nullptr; ++variable)
    for (const std::string_view prefix : {"OMPI_MCA_", "PRTE_MCA_"})
      if (const std::string_view text = *variable; text.starts_with(prefix) && is_choice(text.substr(prefix.size())))
        return true;

  for (size_t i = 1; i < words.size(); ++i) {
    const size_t dashes = words[i].find_first_not_of('-');
    const bool is_name = dashes == 1 || dashes == 2 || (dashes == 0 && words[i - 1].ends_with("mca"));
    if (is_name && is_choice(words[i].substr(dashes) + "=" + (i + 1 < words.size() ? words[i + 1] : ""))) return true;
  }
  return false;
}

}  // namespace nnc::mpi
