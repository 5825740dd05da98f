// Checks a producer's records and chooses their partitions, as the engine does.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <span>

#include "base/lock.h"
#include "kafka/message_sender.h"

namespace inlog::internal::kafka {

// Looks up partition counts through the Connection, and caches them. Safe to call from any thread.
// `connection` and `sender` must outlive it.
class Router {
 public:
  Router(Connection& connection, MessageSender& sender, Partitioner partitioner)
      : connection_(connection), sender_(sender), partitioner_(std::move(partitioner)) {}

  // The one partition that all of `records` go to.
  absl::StatusOr<MessageSender::Target> Route(std::span<const Record> records);

 private:
  struct Topic {
    rd_kafka_topic_t* handle = nullptr;
    int32_t partitions = 0;
    // Connection::topic_changes and the wall time, when the topic was looked up.
    uint64_t topic_changes = 0;
    int64_t seen_ms = 0;
    // Counts the bytes of records with a null key.
    uint64_t unkeyed_bytes = 0;
  };

  // Returns the topic as it was before `unkeyed_bytes` was added to its count.
  absl::StatusOr<Topic> Find(std::string_view name, int32_t partitions_min, size_t unkeyed_bytes);

  Connection& connection_;
  MessageSender& sender_;
  const Partitioner partitioner_;
  FutexMutex mutex_;
  std::map<std::string, Topic, std::less<>> topics_ INLOG_GUARDED_BY(mutex_);
};

}  // namespace inlog::internal::kafka
