// The only file that includes MPI. Any failure of MPI's own ends the job, by its default handler.
#include <mpi.h>

#include <algorithm>
#include <condition_variable>
#include <cstdlib>
#include <map>
#include <mutex>
#include <thread>

#include "tools/mpi/world.h"

namespace nnc::mpi {
namespace {

using namespace std::chrono_literals;

// A sum goes in parts that stay in the cache between its two halves, and whose lengths fit MPI's ints.
constexpr int64_t part_bytes = 1 << 20;

// A shorter message is mostly latency, and is over soonest if it is waited for.
constexpr int64_t least_background_bytes = 256 << 10;

// Between looks at a request, when nobody is in a hurry. A socket's buffer holds more than this time sends.
constexpr auto nap = 100us;

template <class Visit>
void for_each_part(int64_t bytes, Visit visit) {
  for (int64_t first = 0; first < bytes; first += part_bytes)
    visit(first, static_cast<int>(std::min(part_bytes, bytes - first)));
}

MPI_Datatype type_of(const runtime::Floats& floats) { return floats.width == sizeof(double) ? MPI_DOUBLE : MPI_FLOAT; }

class MpiWorld final : public World {
 public:
  MpiWorld() {
    // On few ranks Open MPI would send a sum in the background up a tree and down again, which takes twice as long.
    setenv("OMPI_MCA_coll_libnbc_iallreduce_algorithm", "ring", 0);
    int granted = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &granted);
    MPI_Comm_rank(MPI_COMM_WORLD, &own);
    MPI_Comm_size(MPI_COMM_WORLD, &count);
    MPI_Comm_dup(MPI_COMM_WORLD, &endings_);

    MPI_Comm neighbours = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, own, MPI_INFO_NULL, &neighbours);
    MPI_Allreduce(&own, &machine, 1, MPI_INT, MPI_MIN, neighbours);
    MPI_Comm_free(&neighbours);
    machines = machine == own ? 1 : 0;
    MPI_Allreduce(MPI_IN_PLACE, &machines, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (machines > 1 && granted >= MPI_THREAD_SERIALIZED)
      courier_ = std::jthread([this](const std::stop_token& stop) { keep_moving(stop); });
  }

  ~MpiWorld() override {
    courier_ = {};
    MPI_Finalize();
  }

  void sum(const runtime::Floats& floats) override {
    const std::lock_guard lock(calling_);
    for_each_part(floats.bytes, [&](int64_t first, int bytes) {
      MPI_Allreduce(MPI_IN_PLACE, floats.data + first, bytes / floats.width, type_of(floats), MPI_SUM, MPI_COMM_WORLD);
    });
  }

  void start_sum(const runtime::Floats& floats) override {
    // On one machine the cores themselves move the numbers, so nothing is gained by computing meanwhile.
    if (machines == 1 || floats.bytes < least_background_bytes) return sum(floats);
    const std::lock_guard lock(calling_);
    // The ring needs the shares apart from the sums.
    Transfer& transfer = transfers_[floats.data];
    transfer.shares.assign(floats.data, floats.data + floats.bytes);
    for_each_part(floats.bytes, [&](int64_t first, int bytes) {
      MPI_Iallreduce(&transfer.shares[first], floats.data + first, bytes / floats.width, type_of(floats), MPI_SUM,
                     MPI_COMM_WORLD, &transfer.requests.emplace_back());
    });
    ++under_way_;
    has_transfers_.notify_one();
  }

  void finish_sum(const runtime::Floats& floats) override {
    const std::lock_guard lock(calling_);
    std::vector<MPI_Request>& requests = transfers_[floats.data].requests;
    if (requests.empty()) return;
    MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
    requests.clear();
    --under_way_;
  }

  std::vector<std::string> gather(const std::string& bytes) override {
    const std::lock_guard lock(calling_);
    const int64_t size = std::ssize(bytes);
    std::vector<int64_t> sizes(count);
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Iallgather(&size, 1, MPI_INT64_T, sizes.data(), 1, MPI_INT64_T, MPI_COMM_WORLD, &request);
    while (!is_over(request)) std::this_thread::sleep_for(nap);

    std::vector<std::string> all;
    for (int rank = 0; rank < count; ++rank) {
      std::string& theirs = all.emplace_back(rank == own ? bytes : std::string(sizes[rank], '\0'));
      for_each_part(sizes[rank], [&](int64_t first, int length) {
        MPI_Bcast(&theirs[first], length, MPI_BYTE, rank, MPI_COMM_WORLD);
      });
    }
    return all;
  }

  std::optional<int> least_at_end(int number, std::chrono::duration<double> patience) override {
    const std::lock_guard lock(calling_);
    number_ = number;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Iallreduce(&number_, &least_, 1, MPI_INT, MPI_MIN, endings_, &request);
    for (const auto start = std::chrono::steady_clock::now(); !is_over(request); std::this_thread::sleep_for(nap))
      if (std::chrono::steady_clock::now() - start > patience) return std::nullopt;
    return least_;
  }

 private:
  struct Transfer {
    std::vector<std::byte> shares;
    std::vector<MPI_Request> requests;
  };

  static bool is_over(MPI_Request& request) {
    int done = 0;
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    return done != 0;
  }

  /// Open MPI moves a message only while some thread is in a call. One that waited there would spin on a core.
  void keep_moving(const std::stop_token& stop) {
    for (std::unique_lock lock(calling_); has_transfers_.wait(lock, stop, [&] { return under_way_ > 0; });) {
      for (auto& [values, transfer] : transfers_) std::ranges::find_if_not(transfer.requests, is_over);
      lock.unlock();
      std::this_thread::sleep_for(nap);
      lock.lock();
    }
  }

  MPI_Comm endings_ = MPI_COMM_NULL;  // apart, since a rank that fails leaves the others in some other collective
  int number_ = 0;                    // these two outlive a request that is given up
  int least_ = 0;
  std::mutex calling_;
  std::map<void*, Transfer> transfers_;  // kept from step to step, since fresh memory is slow
  int under_way_ = 0;
  std::condition_variable_any has_transfers_;
  std::jthread courier_;
};

}  // namespace

World* nnc_join_world() { return new MpiWorld; }

}  // namespace nnc::mpi
