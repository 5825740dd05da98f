#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "rdkafka/address.h"
#include "rdkafka/conf.h"
#include "rdkafka/message.h"

namespace inlog::internal::rdkafka {

class Client;

// Stands behind rd_kafka_topic_t: a topic's settings in this client, and what the client last
// learned about the topic. It lives as long as the client. Safe to call from any thread.
class Topic : public Opaque<Topic, rd_kafka_topic_t> {
 public:
  // The settings that each message needs, parsed.
  struct Options {
    Options(const Conf& global, const TopicConf& given);

    TopicConf conf;
    PartitionerCallback partitioner;
    // How long messages without a key stay on one partition. Zero leaves them to the partitioner.
    absl::Duration sticky_time;
    absl::Duration message_timeout;
    Compression compression;
    bool wants_acknowledgement;
  };
  struct Traffic {
    int64_t messages = 0;
    int64_t bytes = 0;

    void Add(const Traffic& more) {
      messages += more.messages;
      bytes += more.bytes;
    }
  };

  Topic(Client& owner, std::string name, const TopicConf& conf);

  const std::string& name() const { return name_; }
  const Options& options() const { return *options_.load(std::memory_order_acquire); }
  // Counts the application's handles. A configuration applies only if there was none.
  void Retain(const TopicConf* conf);
  void Release() { --handles_; }

  // Asks the cluster about the topic, and remembers the answer. If `creator` is set and allows it,
  // a missing topic is created.
  absl::StatusOr<TopicDescription> Describe(Cluster& cluster, const BrokerSettings* creator);
  // Zero while the topic is not known to exist.
  int32_t partitions() const { return partitions_.load(std::memory_order_relaxed); }
  void Forget() { partitions_ = 0; }
  Instant described_at() const { return {described_at_.load()}; }
  rd_kafka_timestamp_type_t timestamp_type() const { return timestamp_type_.load(); }
  bool IsAvailable(int32_t partition);

  // Runs the partitioner, which may return any number.
  int32_t ChoosePartition(const Message& message, int32_t partitions);

  // What was produced to each partition, for the statistics.
  void AddTraffic(int32_t partition, Traffic traffic);
  std::map<int32_t, Traffic> traffic();

  Client& client;

 private:
  const std::string name_;
  std::atomic<const Options*> options_{nullptr};
  std::atomic<int64_t> handles_{0};
  std::atomic<int32_t> partitions_{0};
  std::atomic<int64_t> described_at_{0};
  std::atomic<rd_kafka_timestamp_type_t> timestamp_type_{RD_KAFKA_TIMESTAMP_CREATE_TIME};
  std::atomic<int32_t> sticky_partition_{0};
  std::atomic<int64_t> sticky_until_{0};

  std::mutex mutex_;
  // Other threads may still use earlier options, so each distinct one is kept.
  std::vector<std::unique_ptr<const Options>> all_options_ INLOG_GUARDED_BY(mutex_);
  // Sorted.
  std::vector<int32_t> offline_ INLOG_GUARDED_BY(mutex_);
  std::map<int32_t, Traffic> traffic_ INLOG_GUARDED_BY(mutex_);
};

// For Topic::Describe. A producer creates a topic by using it, and a consumer only if its settings
// allow that. The client must be connected.
const BrokerSettings* CreatorFor(Client& client);
// How long what is known about topics stays valid. Asking is cheap, so it is at most `longest`.
absl::Duration RefreshInterval(const Client& client, absl::Duration longest);

// A client's topics. Safe to call from any thread.
class Topics {
 public:
  explicit Topics(Client& client) : client_(client) {}

  // Adds the topic with the default configuration, if it is new.
  Topic& Get(std::string_view name);
  // Sorted by name.
  std::vector<Topic*> All();

 private:
  Client& client_;
  // Saves the lock for a producer that names the same topic in each call.
  std::atomic<Topic*> last_{nullptr};
  std::mutex mutex_;
  std::map<std::string, Topic, std::less<>> topics_ INLOG_GUARDED_BY(mutex_);
};

}  // namespace inlog::internal::rdkafka
