// Checks a producer's records and chooses their partitions.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <span>
#include <string>

#include "base/check.h"
#include "client/client.h"
#include "client/contract.h"
#include "format/record_encoder.h"
#include "inlog/listener.h"
#include "inlog/producer.h"

namespace inlog::internal {

using ProducerMutex = RankedMutex<Rank::kProducer>;
using ProducerLock = ScopedLock<ProducerMutex>;

// Caches topics, and looks a topic up again once it is marked outdated. A router is either guarded
// by the producer's lock, or used by only one thread, which passes a null mutex.
//
// `Source` has Client's methods FindOrCreateTopic and runtime, and its topics have partitions of
// the type `Target`.
template <typename Source, typename Target>
class BasicRouter {
 public:
  BasicRouter(Source client, Partitioner partitioner)
      : client_(std::move(client)), partitioner_(std::move(partitioner)) {}

  bool has_partitioner() const { return partitioner_ != nullptr; }

  // Returns the one partition that all of `records` go to. The pointer is valid until `held` is
  // released. Route itself may release `held` temporarily, to find or create a topic or to run the
  // application's partitioner.
  absl::StatusOr<const std::shared_ptr<Target>*> Route(std::span<const Record> records,
                                                       ProducerMutex* held);

 private:
  using Topic = BasicTopic<Target>;

  // Not an optional: its two parts would be stored apart and loaded together, which stalls.
  static constexpr int32_t kAnyPartition = -1;
  static constexpr int64_t kStickyBytes = int64_t{16} << 10;

  struct TopicRoute {
    std::shared_ptr<const Topic> topic;
    // Where records with a null key go, and for how many more bytes.
    int32_t sticky_partition = 0;
    int64_t sticky_bytes_left = 0;
  };

  template <typename Function>
  static auto WithoutAnyLock(ProducerMutex* held, Function function) {
    if (held == nullptr) return function();
    AssumeHeld(*held);
    return WithoutLock(*held, function);
  }

  // The rare paths are kept out of line, so that the code of a small append stays short.
  [[gnu::noinline]] absl::StatusOr<TopicRoute*> Find(std::string_view topic, ProducerMutex* held);
  [[gnu::noinline]] absl::StatusOr<const std::shared_ptr<Target>*> RouteByPartitioner(
      std::span<const Record> records, const TopicRoute& route, ProducerMutex* held);
  absl::Status Check(const Record& record, size_t payload_bytes, const Topic& topic) const;
  // For a timestamp that is too far ahead of last_wall_time_ms_. Reads the clock, and decides.
  [[gnu::noinline]] absl::Status CheckAgainstClock(int64_t timestamp_ms, const Topic& topic) const;
  // Checks the records, and adds their payload sizes to `bytes`. May return kAnyPartition.
  absl::StatusOr<int32_t> Choose(std::span<const Record> records, const Topic& topic,
                                 size_t& bytes) const;

  const Source client_;
  const Partitioner partitioner_;
  std::map<std::string, TopicRoute, std::less<>> routes_;
  TopicRoute* last_ = nullptr;
  size_t routes_after_pruning_ = 0;
  // Keeps alive what Route returned after running the application's partitioner.
  std::shared_ptr<Target> chosen_;
  // The last reading of the clock, which lets ordinary timestamps be checked without a new reading.
  // It is atomic because records are checked outside the lock while the application's partitioner
  // runs.
  mutable std::atomic<int64_t> last_wall_time_ms_{0};
};

using Router = BasicRouter<Client, Partition>;

template <typename Source, typename Target>
inline absl::StatusOr<const std::shared_ptr<Target>*> BasicRouter<Source, Target>::Route(
    std::span<const Record> records, ProducerMutex* held) {
  if (records.empty()) return NoRecords();
  TopicRoute* route = last_;
  if (route == nullptr || route->topic->row.name != records.front().topic ||
      route->topic->outdated.load(std::memory_order_acquire)) [[unlikely]] {
    INLOG_ASSIGN_OR_RETURN(route, Find(records.front().topic, held));
  }

  if (partitioner_) [[unlikely]]
    return RouteByPartitioner(records, *route, held);

  size_t bytes = 0;
  const Topic& topic = *route->topic;
  INLOG_ASSIGN_OR_RETURN(const int32_t chosen, Choose(records, topic, bytes));
  if (chosen != kAnyPartition) return &topic.partitions[static_cast<size_t>(chosen)];
  if (route->sticky_bytes_left <= 0) {
    route->sticky_partition = (route->sticky_partition + 1) % topic.row.partitions;
    route->sticky_bytes_left = kStickyBytes;
  }
  route->sticky_bytes_left -= static_cast<int64_t>(bytes + (8 * records.size()));
  return &topic.partitions[static_cast<size_t>(route->sticky_partition)];
}

template <typename Source, typename Target>
inline absl::StatusOr<int32_t> BasicRouter<Source, Target>::Choose(std::span<const Record> records,
                                                                   const Topic& topic,
                                                                   size_t& bytes) const {
  const std::string_view name = records.front().topic;
  const int32_t partitions = topic.row.partitions;
  int32_t chosen = kAnyPartition;
  for (const Record& record : records) {
    const bool same_view = record.topic.data() == name.data() && record.topic.size() == name.size();
    if (!same_view && record.topic != name) [[unlikely]]
      return TwoTopics(name, record.topic);
    const size_t payload_bytes = PayloadSize(record);
    INLOG_RETURN_IF_ERROR(Check(record, payload_bytes, topic));
    bytes += payload_bytes;

    int32_t partition = 0;
    if (record.partition) {
      partition = *record.partition;
    } else if (partitioner_) {
      partition = partitioner_(record, partitions);
    } else if (!record.key) {
      continue;
    } else if (partitions > 1) {
      partition = PartitionForKey(*record.key, partitions);
    }
    if (partition < 0 || partition >= partitions) [[unlikely]]
      return NoSuchPartition(topic.row.name, partition, partitions);
    if (chosen != kAnyPartition && chosen != partition) [[unlikely]]
      return TwoPartitions(topic.row.name, chosen, partition);
    chosen = partition;
  }
  return chosen;
}

template <typename Source, typename Target>
inline absl::Status BasicRouter<Source, Target>::Check(const Record& record, size_t payload_bytes,
                                                       const Topic& topic) const {
  const auto bytes_max = static_cast<size_t>(topic.config.max_message_bytes);
  if (payload_bytes > bytes_max && payload_bytes > bytes_max + DeadLetterRoom(record.headers))
      [[unlikely]] {
    return Error(Reason::kRecordTooLarge,
                 "a record of %d bytes is too large: max.message.bytes of topic %s is %d",
                 payload_bytes, topic.row.name, topic.config.max_message_bytes);
  }
  if (!record.key && topic.config.compacts()) [[unlikely]] {
    return Error(Reason::kInvalidArgument, "topic %s is compacted, so a record needs a key",
                 topic.row.name);
  }
  if (record.timestamp_ms) {
    if (!IsValidTimestamp(*record.timestamp_ms)) [[unlikely]]
      return InvalidTimestamp(*record.timestamp_ms);
    if (*record.timestamp_ms - topic.config.timestamp_after_max_ms >
        last_wall_time_ms_.load(std::memory_order_relaxed)) [[unlikely]] {
      INLOG_RETURN_IF_ERROR(CheckAgainstClock(*record.timestamp_ms, topic));
    }
  }
  // A small header adds more to the batch than to the payload.
  if (record.headers.size() > kBatchBytesMax / 64) [[unlikely]] {
    return Error(Reason::kRecordTooLarge, "a record has %d headers; the limit is %d",
                 record.headers.size(), kBatchBytesMax / 64);
  }
  return absl::OkStatus();
}

template <typename Source, typename Target>
absl::StatusOr<const std::shared_ptr<Target>*> BasicRouter<Source, Target>::RouteByPartitioner(
    std::span<const Record> records, const TopicRoute& route, ProducerMutex* held) {
  const std::shared_ptr<const Topic> topic = route.topic;
  WatchThreadForExit();
  size_t bytes = 0;
  INLOG_ASSIGN_OR_RETURN(const int32_t chosen,
                         WithoutAnyLock(held, [&] { return Choose(records, *topic, bytes); }));
  chosen_ = topic->partitions[static_cast<size_t>(std::max(chosen, 0))];
  return &chosen_;
}

template <typename Source, typename Target>
absl::Status BasicRouter<Source, Target>::CheckAgainstClock(int64_t timestamp_ms,
                                                            const Topic& topic) const {
  const int64_t now_ms = client_.runtime().WallTimeMs();
  last_wall_time_ms_.store(now_ms, std::memory_order_relaxed);
  const int64_t limit_ms = topic.config.timestamp_after_max_ms;
  // LogAppendTime replaces the record's timestamp.
  if (timestamp_ms - limit_ms <= now_ms || topic.config.log_append_time) return absl::OkStatus();
  return Error(Reason::kInvalidArgument,
               "the timestamp %d is too far ahead of the clock, which is at %d milliseconds: "
               "message.timestamp.after.max.ms of topic %s is %d",
               timestamp_ms, now_ms, topic.row.name, limit_ms);
}

template <typename Source, typename Target>
auto BasicRouter<Source, Target>::Find(std::string_view topic, ProducerMutex* held)
    -> absl::StatusOr<TopicRoute*> {
  const auto known = routes_.find(topic);
  if (known != routes_.end() && !known->second.topic->outdated) return last_ = &known->second;

  uint64_t random = 0;
  INLOG_ASSIGN_OR_RETURN(std::shared_ptr<const Topic> found, WithoutAnyLock(held, [&] {
                           auto result = client_.FindOrCreateTopic(topic);
                           if (result.ok()) random = client_.runtime().Random();
                           return result;
                         }));
  if (routes_.size() > 2 * routes_after_pruning_) {
    std::erase_if(routes_, [](const auto& entry) { return entry.second.topic->outdated.load(); });
    routes_after_pruning_ = routes_.size();
  }
  const auto first = static_cast<int32_t>(random % found->partitions.size());
  last_ = &routes_[std::string(topic)];
  *last_ = {std::move(found), first};
  return last_;
}

}  // namespace inlog::internal
