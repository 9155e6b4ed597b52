// Which sums travel between ranks together, and when. Nothing here depends on the threads, so all ranks agree.
#include <algorithm>

#include "compiler/schedule/kernels/footprint.h"
#include "compiler/schedule/passes.h"

namespace nnc::schedule {
namespace {

bool is_summed(const Buffer& buffer) { return buffer.kind == Buffer::Kind::Summed; }

/// The updates go last, so that the whole backward pass runs while its first gradients travel.
Steps<TiledKernel> senders_first(Steps<TiledKernel> steps, const Buffers& buffers) {
  PerBuffer<int> read_by_senders(buffers);
  PerBuffer<int> written_by_senders(buffers);
  Steps<TiledKernel> senders;
  Steps<TiledKernel> rest;
  std::ranges::reverse(steps);
  for (Step<TiledKernel>& step : steps) {
    const Footprint footprint = footprint_of(step);
    const bool sends = std::ranges::any_of(footprint, [&](const Touch& touch) {
      return written_by_senders[touch.buffer] ||
             (touch.writes && (read_by_senders[touch.buffer] || is_summed(buffers[touch.buffer])));
    });
    for (const Touch& touch : footprint) (touch.writes ? written_by_senders : read_by_senders)[touch.buffer] |= sends;
    (sends ? senders : rest).push_back(std::move(step));
  }
  std::ranges::reverse(senders);
  std::move(rest.rbegin(), rest.rend(), std::back_inserter(senders));
  return senders;
}

/// A message for each summed buffer, in the order that they are ready.
std::vector<Message<StepCount>> lone_messages(const Tiled& plan) {
  std::map<BufferId, Message<StepCount>> by_buffer;
  for (size_t step = 0; step < plan.steps.size(); ++step) {
    for (const Touch& touch : footprint_of(plan.steps[step])) {
      if (!is_summed(plan.buffers[touch.buffer])) continue;
      const Message<StepCount> unread{.buffers = {touch.buffer}, .needed = StepCount{plan.steps.size()}};
      Message<StepCount>& message = by_buffer.try_emplace(touch.buffer, unread).first->second;
      if (touch.writes) message.ready = StepCount{step + 1};
      if (!touch.writes) message.needed = std::min(message.needed, StepCount{step});
    }
  }
  std::vector<Message<StepCount>> messages;
  for (auto& [buffer, message] : by_buffer) messages.push_back(std::move(message));
  std::ranges::stable_sort(messages, {}, &Message<StepCount>::ready);
  return messages;
}

}  // namespace

Ordered order_messages(Tiled tiled) {
  Ordered plan{std::move(tiled)};
  if (std::ranges::none_of(plan.buffers.ids(), [&](BufferId id) { return is_summed(plan.buffers[id]); })) return plan;
  plan.steps = senders_first(std::move(plan.steps), plan.buffers);
  int64_t bytes = 0;
  for (const auto& [buffers, ready, needed] : lone_messages(plan)) {
    if (plan.messages.empty() || bytes >= plan.machine.full_message_bytes || plan.messages.back().needed < ready) {
      plan.messages.push_back({.needed = needed});
      bytes = 0;
    }
    Message<StepCount>& message = plan.messages.back();
    message.buffers.push_back(buffers.front());
    message.ready = ready;
    message.needed = std::min(message.needed, needed);
    bytes += plan.layouts[buffers.front()].bytes;
  }
  return plan;
}

}  // namespace nnc::schedule
