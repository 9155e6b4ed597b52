#include "tools/nnc/signals.h"

#include <atomic>
#include <csignal>
#include <cstdlib>

#include "tools/nnc/commands.h"

namespace nnc::cli {
namespace {

std::atomic<bool> deferred;
std::atomic<bool> pending;

void on_interruption(int /*signal*/) {
  if (!deferred) std::_Exit(static_cast<int>(Status::Interrupted));
  pending = true;
}

}  // namespace

void handle_signals() {
  std::signal(SIGINT, on_interruption);
  std::signal(SIGTERM, on_interruption);
  if (std::signal(SIGHUP, on_interruption) == SIG_IGN) std::signal(SIGHUP, SIG_IGN);  // under nohup
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

void defer_interruptions() { deferred = true; }

bool interrupted() { return pending; }

void end_with_the_pipe() {
  std::signal(SIGPIPE, [](int) { std::_Exit(static_cast<int>(Status::Success)); });
}

}  // namespace nnc::cli
