// Object code that is loaded into a process whose address space is already crowded.
#include <sys/mman.h>
#include <unistd.h>

#include <gtest/gtest.h>

#include "compiler/transforms/programs.h"
#include "tests/support/compiled/run.h"

namespace nnc::testing {
namespace {

char* reserve(size_t bytes) {
  return static_cast<char*>(mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
}

TEST(Loading, KeepsCodeNearItsConstantsBesideALargeDataSet) {
  const Model model = model_of("input x: float\noutput y = 3 * x + 0.25");
  const Graph graph = transforms::prediction(model, model.outputs);
  const auto page = static_cast<size_t>(getpagesize());
  constexpr size_t data_bytes = size_t{6} << 30U;
  char* data = reserve(data_bytes);
  if (data == MAP_FAILED) GTEST_SKIP() << "the address space is limited";

  // The system fills gaps from the top. This leaves one, of a page, above the data, and the next below it.
  std::vector<char*> fillers{reserve(page)};
  while (fillers.back() > data + data_bytes - page && fillers.size() < 50'000) fillers.push_back(reserve(page));
  munmap(data + data_bytes - page, page);

  EXPECT_EQ(run_compiled(graph, {{"x", {{{}, {2}}}}}, 1, {}).begin()->second[0].values, std::vector{6.25});
  munmap(data, data_bytes - page);
  for (char* filler : fillers) munmap(filler, page);
}

}  // namespace
}  // namespace nnc::testing
