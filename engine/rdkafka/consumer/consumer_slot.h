#pragma once

#include <memory>
#include <mutex>

#include "inlog/cluster.h"
#include "rdkafka/abi.h"

namespace inlog::internal::rdkafka {

// The inlog Consumer of a task, if the task has one now. Any thread can wake the task, whether it
// is polling that consumer or sleeping. The other methods are the task's own.
class ConsumerSlot {
 public:
  explicit ConsumerSlot(Scheduler& scheduler) : scheduler_(scheduler) {}

  void Wake() {
    woken_.Notify();
    ScopedLock lock(mutex_);
    const std::shared_ptr<Open> open = shared_;
    lock.unlock();
    if (open != nullptr) open->consumer->Wake();
  }

  // Take a ticket before looking for work, and sleep with it.
  Signal::Ticket ticket() const { return woken_.ticket(); }
  void Sleep(Signal::Ticket ticket, Instant deadline) {
    scheduler_.Wait(woken_, ticket, deadline).IgnoreError();
  }

  absl::Status Fill(const std::shared_ptr<Cluster>& cluster, ConsumerOptions options) {
    INLOG_ASSIGN_OR_RETURN(std::unique_ptr<Consumer> consumer,
                           cluster->NewConsumer(std::move(options)));
    Replace(std::make_shared<Open>(Open{cluster, std::move(consumer)}));
    return absl::OkStatus();
  }
  // Leaves the group without callbacks.
  void Clear() { Replace(nullptr); }
  bool is_empty() const { return open_ == nullptr; }
  Consumer* operator->() const { return open_->consumer.get(); }
  Consumer& operator*() const { return *open_->consumer; }
  Cluster& cluster() const { return *open_->cluster; }

 private:
  struct Open {
    std::shared_ptr<Cluster> cluster;
    std::unique_ptr<Consumer> consumer;
  };

  void Replace(std::shared_ptr<Open> open) {
    ScopedLock lock(mutex_);
    shared_ = open;
    lock.unlock();
    open_ = std::move(open);
  }

  Scheduler& scheduler_;
  Signal woken_{"work for a librdkafka consumer"};
  std::shared_ptr<Open> open_;
  std::mutex mutex_;
  // The same as `open_`, for other threads.
  std::shared_ptr<Open> shared_ INLOG_GUARDED_BY(mutex_);
};

}  // namespace inlog::internal::rdkafka
