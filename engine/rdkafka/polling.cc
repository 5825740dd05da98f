#include "rdkafka/polling.h"

#include "rdkafka/consumer/parts.h"

namespace inlog::internal::rdkafka {
namespace {

// One call that polls.
class Poll {
 public:
  Poll(Client& client, Queue& queue, int timeout_ms)
      : client_(client), queue_(queue), timeout_ms_(timeout_ms), watch_(client.consumer().polls) {
    yield_requested = false;
    watch_.Enter();
    client.GiveWay();
  }
  Poll(const Poll&) = delete;
  Poll& operator=(const Poll&) = delete;
  ~Poll() { watch_.Leave(client_.scheduler()); }

  // Later calls of Next do not wait.
  void StopWaiting() { timeout_ms_ = 0; }

  // An event is prepared, but a message is not yet handed over.
  Queue::Item Next(Queue::Wanted wanted) {
    Scheduler& scheduler = client_.scheduler();
    while (!yield_requested) {
      // The clock is read only if the queue is empty.
      Queue::Item item = queue_.Pop(scheduler, Instant(), wanted);
      if (item.is_empty() && !item.yielded && timeout_ms_ != 0) {
        if (!deadline_) deadline_ = DeadlineAfter(scheduler, timeout_ms_);
        item = queue_.Pop(scheduler, *deadline_, wanted);
      }
      if (item.event == nullptr || item.event->Prepare()) return item;
    }
    return {};
  }

  void Serve(std::unique_ptr<Event> event) {
    if (!event->Serve()) queue_.PushFront(std::move(event));
  }

  // As Next, but serves the events.
  Message::Owned NextMessage() {
    while (true) {
      Queue::Item item = Next(Queue::Wanted::kEverything);
      if (item.event == nullptr) return std::move(item.message);
      if (Message::Owned error = item.event->ReleaseMessage()) return error;
      Serve(std::move(item.event));
    }
  }

  // As Next, but turns a message into an event.
  std::unique_ptr<Event> NextEvent(Queue::Wanted wanted) {
    while (true) {
      Queue::Item item = Next(wanted);
      if (item.message == nullptr) return std::move(item.event);
      Client& owner = item.message->topic().client;
      if (HandOver(*item.message))
        return std::make_unique<MessageEvent>(owner, std::move(item.message));
    }
  }

 private:
  Client& client_;
  Queue& queue_;
  int timeout_ms_;
  std::optional<Instant> deadline_;
  PollWatch& watch_;
};

}  // namespace

int ServeQueue(Client& client, Queue& queue, int timeout_ms) {
  const bool takes_messages = client.conf().callbacks.consume != nullptr;
  Poll poll(client, queue, timeout_ms);
  int served = 0;
  // Things that arrive meanwhile are left for the next call, so that this one returns.
  for (size_t left = 1; left != 0; --left) {
    std::unique_ptr<Event> event =
        poll.NextEvent(takes_messages ? Queue::Wanted::kEverything : Queue::Wanted::kEvents);
    if (event == nullptr) break;
    if (served++ == 0) left += queue.size();
    poll.StopWaiting();
    poll.Serve(std::move(event));
  }
  return served;
}

std::unique_ptr<Event> NextEvent(Client& client, Queue& queue, int timeout_ms) {
  return Poll(client, queue, timeout_ms).NextEvent(Queue::Wanted::kEverything);
}

Message::Owned NextMessage(Client& client, Queue& queue, int timeout_ms) {
  Poll poll(client, queue, timeout_ms);
  while (Message::Owned message = poll.NextMessage()) {
    if (HandOver(*message)) return message;
  }
  return nullptr;
}

size_t NextMessages(Client& client, Queue& queue, int timeout_ms,
                    std::span<rd_kafka_message_t*> messages) {
  Poll poll(client, queue, timeout_ms);
  // A rebalance, seek or pause can outdate messages while the rest are awaited. So none is handed
  // over, and no offset is stored, until the end.
  std::vector<Message::Owned> taken;
  size_t visible = 0;
  while (visible < messages.size()) {
    Message::Owned message = poll.NextMessage();
    if (message == nullptr) break;
    visible += message->is_hidden ? 0U : 1U;
    taken.push_back(std::move(message));
    if (visible < messages.size()) continue;
    std::erase_if(taken, [&](const Message::Owned& earlier) {
      const bool is_dropped = MustDrop(*earlier);
      if (is_dropped && !earlier->is_hidden) --visible;
      return is_dropped;
    });
  }
  size_t count = 0;
  for (Message::Owned& message : taken) {
    if (HandOver(*message)) messages[count++] = &message.release()->fields;
  }
  return count;
}

void ServeEventsUntil(Client& client, Queue& queue, const std::function<bool()>& done) {
  for (bool is_last = false; true;) {
    is_last = done();
    Poll poll(client, queue, is_last ? 0 : -1);
    Queue::Item item = poll.Next(Queue::Wanted::kEvents);
    if (item.event != nullptr)
      poll.Serve(std::move(item.event));
    else if (is_last && !item.yielded)
      return;
  }
}

}  // namespace inlog::internal::rdkafka
