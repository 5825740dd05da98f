#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "rdkafka/event.h"

namespace inlog::internal::rdkafka {

// Fetched records that wait in a queue. They become messages only when they are taken, so that the
// application's thread both allocates and frees each message.
class Fetched {
 public:
  virtual ~Fetched() = default;

  // Both count what is left.
  virtual size_t size() const = 0;
  virtual size_t bytes() const = 0;
  virtual Message::Owned Take() = 0;
  // Their partition was moved, paused or given up after they were fetched.
  virtual bool is_outdated() const = 0;
};

// A queue of librdkafka's. Events overtake fetched records. While a queue is forwarded, it stays
// empty, and each call acts on the queue at the end of the chain. Safe to call from any thread.
class Queue : public std::enable_shared_from_this<Queue> {
 public:
  // What a poll has taken: an event, a message, or nothing.
  struct Item {
    std::unique_ptr<Event> event;
    Message::Owned message;
    bool yielded = false;

    bool is_empty() const { return event == nullptr && message == nullptr; }
  };
  enum class Wanted : uint8_t { kEvents, kEverything };

  // `name` is a string literal, for deadlock reports.
  explicit Queue(const char* name) : changed_(name) {}

  void Push(std::unique_ptr<Event> event) { Add(std::move(event), /*at_front=*/false); }
  void PushFront(std::unique_ptr<Event> event) { Add(std::move(event), /*at_front=*/true); }
  void Push(std::unique_ptr<Fetched> fetched) { Add({this, std::move(fetched)}); }
  // Returns nothing at the deadline, or after Yield. The event has not been prepared.
  Item Pop(Scheduler& scheduler, Instant deadline, Wanted wanted);
  // Ends the Pop that is waiting, or else the next one that finds nothing.
  void Yield();

  // Moves the contents to `target`. Null ends the forwarding, and takes back the fetched records
  // that came through this queue. A forwarding that would form a cycle is ignored.
  void Forward(const std::shared_ptr<Queue>& target);
  // The same, but does nothing once the application has called Forward.
  void ForwardByDefault(const std::shared_ptr<Queue>& target);
  // Destroys the events of `owner`, and the records that came through this queue.
  void Clear(const Client& owner);

  size_t size();
  size_t event_count();
  // If the queue holds this many fetched records or bytes, returns true. `on_drained` then runs
  // once, when half of the records are gone or the forwarding changes.
  bool IsFull(size_t records_max, size_t bytes_max,
              const std::shared_ptr<std::function<void()>>& on_drained);

  // `on_arrival` runs under the queue's lock whenever the queue stops being empty, and at once if
  // it is not empty now. It may be null.
  void SetOnArrival(std::function<void()> on_arrival);

 private:
  struct FetchedEntry {
    // The queue that it was pushed to.
    const Queue* origin;
    std::unique_ptr<Fetched> records;
  };
  using Waiters = std::vector<std::weak_ptr<std::function<void()>>>;

  // Returns `use(queue)` for the queue at the end of the chain, under that queue's lock.
  template <typename Use>
  auto AtEnd(const Use& use);
  void Add(std::unique_ptr<Event> event, bool at_front);
  void Add(FetchedEntry entry);
  static void Call(const Waiters& waiters);
  void Redirect(const std::shared_ptr<Queue>& target);
  std::vector<FetchedEntry> ExtractLocked(const Queue* origin) INLOG_REQUIRES(mutex_);
  void AnnounceLocked() INLOG_REQUIRES(mutex_);
  Message::Owned TakeMessageLocked() INLOG_REQUIRES(mutex_);

  Signal changed_;
  std::atomic<bool> forwarded_by_application_{false};
  std::mutex mutex_;
  std::shared_ptr<Queue> target_ INLOG_GUARDED_BY(mutex_);
  std::deque<std::unique_ptr<Event>> events_ INLOG_GUARDED_BY(mutex_);
  std::deque<FetchedEntry> fetched_ INLOG_GUARDED_BY(mutex_);
  size_t records_ INLOG_GUARDED_BY(mutex_) = 0;
  size_t bytes_ INLOG_GUARDED_BY(mutex_) = 0;
  bool yielded_ INLOG_GUARDED_BY(mutex_) = false;
  std::function<void()> on_arrival_ INLOG_GUARDED_BY(mutex_);
  // They run when `records_` has fallen to `drained_at_`.
  Waiters on_drained_ INLOG_GUARDED_BY(mutex_);
  size_t drained_at_ INLOG_GUARDED_BY(mutex_) = 0;
};

// Stands behind rd_kafka_queue_t: the application's reference to a queue.
class QueueHandle : public Opaque<QueueHandle, rd_kafka_queue_t> {
 public:
  QueueHandle(Client& owner, std::shared_ptr<Queue> shared)
      : client(owner), queue(std::move(shared)) {}
  static rd_kafka_queue_t* New(Client& owner, std::shared_ptr<Queue> shared) {
    return (new QueueHandle(owner, std::move(shared)))->handle();
  }

  Client& client;
  const std::shared_ptr<Queue> queue;
  // Whether the application made the queue, and so ends it with this handle.
  bool is_owner = false;
};

}  // namespace inlog::internal::rdkafka
