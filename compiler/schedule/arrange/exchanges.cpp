// Which sums travel between ranks together, and when. Nothing here depends on the threads, so all ranks agree.
#include <algorithm>

#include "compiler/schedule/footprint.h"
#include "compiler/schedule/steps.h"

namespace nnc::schedule {
namespace {

// A message this long repays its latency on any network, so it leaves without waiting for more.
constexpr int64_t full_message_bytes = 1 << 20;

bool is_summed(const Buffer& buffer) { return buffer.kind == Buffer::Kind::Summed; }

/// The updates go last, so that the whole backward pass runs while its first gradients travel.
void put_senders_first(Plan& plan) {
  PerBuffer<int> read_by_senders(plan);
  PerBuffer<int> written_by_senders(plan);
  Block senders;
  Block rest;
  for (auto step = plan.steps.rbegin(); step != plan.steps.rend(); ++step) {
    const Footprint footprint = footprint_of(*step);
    const bool sends = std::ranges::any_of(footprint, [&](const Touch& touch) {
      return written_by_senders[touch.buffer] ||
             (touch.writes && (read_by_senders[touch.buffer] || is_summed(plan[touch.buffer])));
    });
    for (const Touch& touch : footprint) (touch.writes ? written_by_senders : read_by_senders)[touch.buffer] |= sends;
    (sends ? senders : rest).push_back(std::move(*step));
  }
  plan.steps.clear();
  std::move(senders.rbegin(), senders.rend(), std::back_inserter(plan.steps));
  std::move(rest.rbegin(), rest.rend(), std::back_inserter(plan.steps));
}

/// An exchange for each summed buffer, in the order that they are ready.
std::vector<Exchange> lone_exchanges(const Plan& plan) {
  std::map<BufferId, Exchange> by_buffer;
  for (size_t step = 0; step < plan.steps.size(); ++step) {
    for (const Touch& touch : footprint_of(plan.steps[step])) {
      if (!is_summed(plan[touch.buffer])) continue;
      Exchange& exchange = by_buffer.try_emplace(touch.buffer, Exchange{{touch.buffer}, 0, SIZE_MAX}).first->second;
      if (touch.writes) exchange.ready = step + 1;
      if (!touch.writes) exchange.needed = std::min(exchange.needed, step);
    }
  }
  std::vector<Exchange> exchanges;
  for (auto& [buffer, exchange] : by_buffer) exchanges.push_back(std::move(exchange));
  std::ranges::stable_sort(exchanges, {}, &Exchange::ready);
  return exchanges;
}

}  // namespace

void order_exchanges(Plan& plan) {
  if (std::ranges::none_of(plan.buffers, is_summed)) return;
  put_senders_first(plan);
  int64_t bytes = full_message_bytes;
  for (const Exchange& lone : lone_exchanges(plan)) {
    if (bytes >= full_message_bytes || plan.exchanges.back().needed < lone.ready) {
      plan.exchanges.push_back({.needed = lone.needed});
      bytes = 0;
    }
    Exchange& message = plan.exchanges.back();
    message.buffers.push_back(lone.buffers.front());
    message.ready = lone.ready;
    message.needed = std::min(message.needed, lone.needed);
    bytes += plan[lone.buffers.front()].bytes;
  }
}

}  // namespace nnc::schedule
