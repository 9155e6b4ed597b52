#include "tools/nnc/signals.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <string_view>

#include "tools/nnc/commands.h"

namespace nnc::cli {
namespace {

std::atomic<bool> deferred;
std::atomic<bool> pending;

void on_interruption(int /*signal*/) {
  if (!deferred) std::_Exit(static_cast<int>(Status::Interrupted));
  pending = true;
}

/// Reading past the end of a mapped file is a fault of the bus.
void on_bus_error(int signal, siginfo_t* info, void* /*context*/) {
  constexpr std::string_view message = "error: a file was cut short, or its disk failed, while it was being read\n";
  if (info->si_code == BUS_ADRERR && write(STDERR_FILENO, message.data(), message.size()) != 0)
    std::_Exit(static_cast<int>(Status::Fault));
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

void handle_signals() {
  std::signal(SIGINT, on_interruption);
  std::signal(SIGTERM, on_interruption);
  if (std::signal(SIGHUP, on_interruption) == SIG_IGN) std::signal(SIGHUP, SIG_IGN);  // under nohup
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  struct sigaction bus_error{};
  bus_error.sa_sigaction = on_bus_error;
  bus_error.sa_flags = SA_SIGINFO;
  sigaction(SIGBUS, &bus_error, nullptr);
}

void defer_interruptions() { deferred = true; }

bool interrupted() { return pending; }

void end_with_the_pipe() {
  std::signal(SIGPIPE, [](int) { std::_Exit(static_cast<int>(Status::Success)); });
}

}  // namespace nnc::cli
