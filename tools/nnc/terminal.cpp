#include "tools/nnc/terminal.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <cstdlib>
#include <cstring>

#include <fmt/format.h>

#include "tools/data/text/unicode.h"
#include "tools/mpi/job.h"

namespace nnc::cli {
namespace {

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

int output_error = 0;

}  // namespace

void print(std::string_view text) {
  try_to_print(text);
  require_printed();
}

void try_to_print(std::string_view text) {
  const bool written = std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0;
  if (!written && errno != EPIPE && errno != EIO) output_error = errno;
}

void require_printed() {
  if (output_error != 0) fail("cannot write to standard output: {}", std::strerror(output_error));
}

void reserve_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    if (fcntl(stream, F_GETFD) < 0) ::open("/dev/null", O_RDWR);
}

void note(const Arguments& arguments, std::string_view text) {
  if (!arguments.quiet) std::fputs(fmt::format("{}\n", text).c_str(), stderr);
}

// `mpirun` makes each rank's standard output a terminal, wherever its own goes.
bool is_terminal(std::FILE* stream) {
  return isatty(fileno(stream)) != 0 && environment("TERM") != "dumb" && !mpi::is_under_mpirun();
}

bool has_colour(std::FILE* stream) { return is_terminal(stream) && environment("NO_COLOR").empty(); }

std::string bold(const std::string& text) {
  static const bool colour = has_colour(stdout);
  return colour ? "\033[1m" + text + "\033[0m" : text;
}

std::string grouped(int64_t count) { return fmt::format("{}", fmt::group_digits(count)); }

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", grouped(count), noun, count == 1 ? "" : "s");
}

std::string figure(double value) {
  const double size = std::abs(value);
  if (size != 0 && !(size >= 1e-3 && size < 1e6)) return fmt::format("{:.3e}", value);
  return fmt::format("{:.{}f}", value, size == 0 ? 4 : std::max(0, 3 - static_cast<int>(std::floor(std::log10(size)))));
}

std::string scaled(double value) {
  constexpr std::array prefixes{"", "k", "M", "G", "T", "P"};
  size_t prefix = 0;
  for (; value >= 999.5 && prefix + 1 < prefixes.size(); ++prefix) value /= 1000;
  return fmt::format("{:.3g} {}", value, prefixes[prefix]);
}

std::string duration(double seconds) {
  if (seconds < 1e-3) return fmt::format("{:.0f} µs", 1e6 * seconds);
  if (seconds < 0.1) return fmt::format("{:.1f} ms", 1000 * seconds);
  if (seconds < 60) return fmt::format("{:.{}f} s", seconds, seconds < 10 ? 2 : 0);
  const int64_t whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{} min {} s", whole / 60, whole % 60);
  return fmt::format("{} h {} min", whole / 3600, whole / 60 % 60);
}

std::string listed(const std::vector<std::string>& names, size_t most) {
  const auto shown = static_cast<ptrdiff_t>(std::min(names.size(), most));
  const std::string text = fmt::format("`{}`", fmt::join(names.begin(), names.begin() + shown, "`, `"));
  return shown == std::ssize(names) ? text : fmt::format("{} and {} more", text, std::ssize(names) - shown);
}

std::string table(const std::vector<std::vector<std::string>>& rows, std::string_view alignment) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], data::display_width(row[i]));
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string room(widths[i] - data::display_width(row[i]), ' ');
      line += (alignment[std::min(i, alignment.size() - 1)] == '<' ? row[i] + room : room + row[i]) + "  ";
    }
    line.erase(line.find_last_not_of(' ') + 1);
    text += (text.empty() ? bold(line) : line) + "\n";
  }
  return text;
}

}  // namespace nnc::cli
