#pragma once

#include <mutex>
#include <vector>

#include "rdkafka/client.h"
#include "rdkafka/producer/delivery_report.h"

namespace inlog::internal::rdkafka {

using Messages = std::vector<Message::Owned>;

// The messages that the application has produced and the Sender is not writing. It applies the
// limits and linger.ms, and reports outcomes. Safe to call from any thread.
class Outbox {
 public:
  // What the Sender should write now, oldest first.
  struct Round {
    Messages messages;
    // It starts with all the messages that earlier rounds gave back.
    bool is_retry = false;
  };

  explicit Outbox(Client& client);

  // Makes room for the message, which Add or Unreserve must then be given.
  Code Reserve(const Message& message, bool may_block);
  void Unreserve(const Message& message);
  void Add(Message::Owned message);

  // Ignores linger.ms, and waits until every message is reported and the reports are served.
  Code Flush(int timeout_ms);
  // Fails the messages that are not being written. With `waits`, first lets a write finish.
  void Purge(bool waits);
  // Messages and events that the application has yet to be told about.
  int Length();

  // These three are for the Sender. NextRound waits, and returns nothing after Stop.
  std::optional<Round> NextRound();
  // The messages have their outcomes.
  void Report(Messages finished);
  // The messages in `retried` come again later. All others of the round have been reported.
  void EndRound(Messages retried);
  // Makes the Sender and every waiting call look at the client's state again.
  void Wake();
  void Stop();

  const std::shared_ptr<OutboxUsage>& usage() const { return usage_; }
  // Whether batch.num.messages and batch.size allow it.
  bool FitOneBatch(const Messages& messages) const;
  size_t message_bytes_max() const { return message_bytes_max_; }

 private:
  void ReportPurged(Messages messages);
  Instant FreshDueLocked() const INLOG_REQUIRES(mutex_);

  Client& client_;
  const size_t message_bytes_max_;
  const int64_t messages_max_;
  const int64_t bytes_max_;
  const int64_t linger_nanos_;
  const absl::Duration retry_backoff_;
  const size_t batch_messages_;
  const size_t batch_bytes_;
  const bool has_report_events_;
  const bool has_reports_;
  const bool reports_only_errors_;
  const std::shared_ptr<OutboxUsage> usage_ = std::make_shared<OutboxUsage>();
  Signal work_{"messages to send"};

  std::mutex mutex_;
  Messages fresh_ INLOG_GUARDED_BY(mutex_);
  size_t fresh_bytes_ INLOG_GUARDED_BY(mutex_) = 0;
  Messages retried_ INLOG_GUARDED_BY(mutex_);
  Instant retry_due_ INLOG_GUARDED_BY(mutex_);
  // How many calls want messages sent without lingering.
  int hurried_ INLOG_GUARDED_BY(mutex_) = 0;
  // Odd during a round.
  uint64_t round_ INLOG_GUARDED_BY(mutex_) = 0;
  bool purges_round_ INLOG_GUARDED_BY(mutex_) = false;
  bool stopped_ INLOG_GUARDED_BY(mutex_) = false;
};

}  // namespace inlog::internal::rdkafka
