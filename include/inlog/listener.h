// Runs a handler for every record of some topics, and manages the threads, commits and retries.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "inlog/cluster.h"
#include "inlog/retry.h"
#include "inlog/typed_topic.h"

namespace inlog {

// A handler fails by returning an error or by throwing. Unless the listener shares its partitions,
// it gets each partition's records in order, one call at a time. Calls can overlap if the
// concurrency is above 1. A handler may take as long as it needs. The views are valid until it
// returns.
using RecordHandler = std::function<absl::Status(const RecordView& record)>;
// Gets one or more records of one partition, in offset order.
using BatchHandler = std::function<absl::Status(std::span<const RecordView> records)>;

// For a batch handler to return: the records before `index` succeeded, and the record at `index`
// failed. After any other error the whole batch is retried, and after the last attempt its records
// are handled one at a time to find the record that fails.
absl::Status FailedAt(size_t index, absl::Status error);
// For any handler to return: marks `error` as permanent, so the record is not retried. kUndecodable
// is always permanent.
absl::Status Permanent(absl::Status error);

// For any handler to return: the attempt failed, and the next one comes after `delay` in place of
// the back-off.
absl::Status RetryAfter(absl::Duration delay, absl::Status error);
// For any handler to return: the record comes again after `delay`. That is no failure, and uses no
// attempt.
absl::Status Postponed(absl::Duration delay);

// What a handler can ask about its call. Any thread may use it until the handler returns.
class HandlerContext {
 public:
  // The context of the handler that runs on this thread. On other threads, such as in a unit test
  // of a handler, the attempt is 1, nothing stops, and Sleep fails with kMisuse.
  static const HandlerContext& Current();

  // From 1. For a batch, the highest among its records.
  virtual int32_t attempt() const = 0;
  // Whether the listener is stopping, or the record's lock in a share group is lost. A handler that
  // then returns a Cancelled status uses no attempt, and the record is handled later.
  virtual bool should_stop() const = 0;
  // Returns OK after `duration`, or a Cancelled status as soon as should_stop() is true.
  virtual absl::Status Sleep(absl::Duration duration) const = 0;

 protected:
  ~HandlerContext() = default;
};

// A dead letter has the key, value and headers of the original record, followed by these headers.
// Numbers are written in decimal. On an engine, these headers do not count against
// max.message.bytes, so a record that fitted its topic can be set aside whole.
inline constexpr std::string_view kDeadLetterTopic = "inlog.dead-letter.topic";
inline constexpr std::string_view kDeadLetterPartition = "inlog.dead-letter.partition";
inline constexpr std::string_view kDeadLetterOffset = "inlog.dead-letter.offset";
inline constexpr std::string_view kDeadLetterTimestamp = "inlog.dead-letter.timestamp-ms";
inline constexpr std::string_view kDeadLetterGroup = "inlog.dead-letter.group";
inline constexpr std::string_view kDeadLetterError = "inlog.dead-letter.error";  // Up to 1 KiB.

namespace internal {
// Returns all of a dead letter's headers. They point into `record`, `group` and `texts`. This
// function fills `texts`.
std::vector<Header> DeadLetterHeaders(const RecordView& record, std::string_view group,
                                      std::string error, std::vector<std::string>& texts);

inline bool IsDeadLetterHeader(const Header& header) {
  return header.key.starts_with("inlog.dead-letter.");
}

// The bytes by which a record with these headers may exceed max.message.bytes.
inline size_t DeadLetterRoom(const std::vector<Header>& headers) {
  constexpr size_t kBytesMax = 4096;
  size_t bytes = 0;
  for (const Header& header : headers) {
    if (IsDeadLetterHeader(header)) bytes += header.key.size() + header.value.value_or("").size();
  }
  return bytes < kBytesMax ? bytes : kBytesMax;
}
}  // namespace internal

struct ListenerFailure {
  enum class Step : uint8_t { kRead, kHandle, kDeadLetter, kCommit };
  enum class Outcome : uint8_t {
    kRetrying,
    kDeadLettered,
    kPaused,  // Until Resume or Skip, or until the partition changes owner.
    kGone,    // The records no longer exist, and the partition continues after them.
    kParked,  // In a share group: until Admin::ResolveParked.
  };

  Step step = Step::kHandle;
  Outcome outcome = Outcome::kRetrying;
  // Set if the failure concerns one partition or one record.
  std::optional<TopicPartition> partition{};
  std::optional<Offset> offset{};
  absl::Status error{};

  // A sentence for a person.
  std::string ToString() const;
};

// How a listener's members divide the records.
enum class Sharing : uint8_t {
  kNone,          // A consumer group: each partition goes to one member.
  kUnordered,     // A share group: any member takes any record.
  kOrderedByKey,  // A share group that handles one record of a key at a time, in order.
};

struct ListenerOptions {
  std::string group{};
  // Set exactly one of these two. The pattern is as for Consumer::SubscribePattern.
  std::vector<std::string> topics{};
  std::string topic_pattern{};
  // How many members join the group, each with a thread of its own: 1 to 1024.
  int32_t concurrency = 1;
  // With a share group, a record that fails or is slow holds up no other, except those of its key.
  // The listener renews the locks. It cannot have a topic_pattern or an instance_id, nor run on
  // Kafka.
  Sharing sharing = Sharing::kNone;
  // Set exactly one of these two.
  RecordHandler on_record{};
  BatchHandler on_batch{};

  RetryPolicy retry{};
  // An existing topic for the records that have used up their attempts. Empty: such a record pauses
  // its partition, or is parked in a share group.
  std::string dead_letter_topic{};
  // Called for every failure, on any of the listener's threads. Exceptions from it are ignored.
  std::function<void(const ListenerFailure& failure)> on_failure{};

  // How soon a commit starts after a handler has succeeded. A crash repeats about this much work.
  // In a share group, it is also how long a slow call keeps the records that were polled with it.
  absl::Duration commit_interval = absl::Milliseconds(100);
  size_t max_batch_records = 500;
  // As in ConsumerOptions. The members add "-0", "-1" and so on to `client_id` and `instance_id`.
  StartFrom start_from = StartFrom::kEarliest;
  std::string client_id{};
  std::string instance_id{};
  absl::Duration session_timeout = absl::Seconds(45);
  Assignor assignor = StickyAssignor();
  // For a share group, as in ShareGroupSettings.
  absl::Duration lock_duration = ShareGroupSettings().lock_duration;
  int64_t max_unfinished_records = ShareGroupSettings().max_unfinished_records;
};

// The counters start at zero with the listener.
struct ListenerMetrics {
  // In Prometheus's text format, version 0.0.4. docs/listeners.md lists the names.
  std::string ToPrometheus() const;

  std::string group{};
  // Whether Listener::Health is OK.
  bool healthy = true;
  // The records for which the handler succeeded.
  uint64_t records_handled = 0;
  // The calls of the handler that failed. The next two count those after which a record was set
  // aside.
  uint64_t handler_failures = 0;
  uint64_t dead_letters = 0;
  uint64_t paused_or_parked = 0;
  // The members that are in the handler now, and the time that all members have spent in it.
  int32_t busy_members = 0;
  absl::Duration handler_time{};
};

// Delivers each record at least once: an offset is committed only after the handler succeeded for
// the record, its dead letter was acknowledged, or the application skipped it.
//
// Safe to call from any thread, including from a handler or on_failure. A listener may outlive its
// cluster. Closing the cluster stops the listener without a final commit, so call Stop first.
class Listener {
 public:
  // Joins the group and starts the threads, which come from the cluster's runtime. The listener
  // runs for as long as the result lives.
  static Result<std::unique_ptr<Listener>> Start(Cluster& cluster, ListenerOptions options);

  // Calls Stop with no timeout. From its own handler or on_failure that cannot work, so the
  // destructor then stops the process with a message.
  virtual ~Listener() = default;

  // Handler calls in progress finish, and no more begin. The members stay in the group, and a pause
  // also applies to partitions that they are assigned later.
  virtual void Pause() = 0;
  virtual void Pause(const TopicPartition& partition) = 0;
  // Ends every pause. A record that paused its partition gets all its attempts again.
  virtual void Resume() = 0;
  // Ends one partition's pause. The partition still waits if the whole listener is paused.
  virtual void Resume(const TopicPartition& partition) = 0;
  // Skips the record, or the damaged offsets, at which the partition is stuck. Fails with kMisuse
  // if the partition is not stuck.
  virtual absl::Status Skip(const TopicPartition& partition) = 0;

  // The partitions that the listener's members hold, sorted. Members of a share group hold none.
  virtual std::vector<TopicPartition> assignment() const = 0;
  // OK, or what needs attention: a partition that is stuck on a failure or on its dead letter,
  // reads or commits that keep failing, or that the listener has stopped.
  virtual absl::Status Health() const = 0;
  virtual ListenerMetrics Metrics() const = 0;

  // Lets the handler calls in progress finish, commits and leaves the group. OK means that every
  // record that succeeded is committed, in the partitions that the listener still held.
  //
  // A handler or on_failure cannot wait for its own listener, so it must pass a timeout of zero;
  // any other timeout gives kMisuse. After kMisuse or kTimedOut the stop continues in the
  // background, and a member keeps its partitions while its handler is running. After any other
  // result, no handler runs again.
  virtual absl::Status Stop(absl::Duration timeout) = 0;
};

// Adapts a handler of `const TypedRecord<Key, Value>&`. A record that does not decode fails with
// kUndecodable, is not retried, and never reaches the handler.
template <typename Key, typename Value, typename Handler>
RecordHandler Decoding(TypedTopic<Key, Value> topic, Handler handler) {
  return [topic = std::move(topic),
          handler = std::move(handler)](const RecordView& record) -> absl::Status {
    const absl::StatusOr<TypedRecord<Key, Value>> typed = topic.Decode(record);
    return typed.ok() ? handler(*typed) : typed.status();
  };
}

// Like Decoding, for a handler of `std::span<const TypedRecord<Key, Value>>`. The handler's batch
// ends before the first record that does not decode.
template <typename Key, typename Value, typename Handler>
BatchHandler DecodingBatches(TypedTopic<Key, Value> topic, Handler handler) {
  return [topic = std::move(topic),
          handler = std::move(handler)](std::span<const RecordView> records) -> absl::Status {
    std::vector<TypedRecord<Key, Value>> batch;
    absl::Status undecodable;
    for (const RecordView& record : records) {
      absl::StatusOr<TypedRecord<Key, Value>> typed = topic.Decode(record);
      undecodable = typed.status();
      if (!typed.ok()) break;
      batch.push_back(*std::move(typed));
    }
    if (!batch.empty()) {
      absl::Status handled = handler(std::span<const TypedRecord<Key, Value>>(batch));
      if (!handled.ok()) return handled;
    }
    return FailedAt(batch.size(), std::move(undecodable));
  };
}

}  // namespace inlog
