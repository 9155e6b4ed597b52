#include "compiler/frontend/deep_stack.h"

#include <pthread.h>

#include <future>

namespace nnc::frontend {
namespace {

/// Several times what the deepest model takes, even unoptimised. Only the pages that it reaches cost memory.
constexpr size_t stack_bytes = size_t{16} << 20U;

using Task = std::packaged_task<void()>;

void* perform(void* task) {
  (*static_cast<Task*>(task))();
  return nullptr;
}

}  // namespace

void on_deep_stack(const std::function<void()>& action) {
  Task task(action);
  std::future<void> outcome = task.get_future();
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_bytes);
  if (pthread_t thread{}; pthread_create(&thread, &attributes, perform, &task) == 0) {
    pthread_join(thread, nullptr);
  } else {
    task();  // A process may be denied threads, and then its own stack is all that there is.
  }
  pthread_attr_destroy(&attributes);
  outcome.get();
}

}  // namespace nnc::frontend
