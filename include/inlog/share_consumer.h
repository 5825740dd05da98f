// Taking records from a topic as jobs from a queue, as a member of a share group.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "inlog/record.h"
#include "inlog/share_group.h"

namespace inlog {

// The header's value is in decimal milliseconds since the Unix epoch, or in RFC 3339. A record with
// any other value is treated as rejected. Only share groups look at the header.
inline constexpr std::string_view kNotBeforeHeader = "inlog.not-before";

// Converts to a header that keeps share groups from delivering a record before `time`, by the wall
// clock. The header points into this object.
//
//   producer->Append({.topic = "jobs", .value = job, .headers = {inlog::NotBefore(time)}});
class INLOG_OWNER NotBefore {
 public:
  explicit NotBefore(absl::Time time)
      : text_(std::to_string(absl::ToUnixMillis(time + absl::Nanoseconds(999'999)))) {}

  // NOLINTNEXTLINE(google-explicit-constructor)
  operator Header() const INLOG_LIFETIME_BOUND { return {kNotBeforeHeader, text_}; }

 private:
  std::string text_;
};

struct INLOG_VIEW ShareRecord : RecordView {
  // The number of this attempt, from 1. After a crash it can be too low.
  int32_t delivery_count = 1;
};

// Records of one partition, in offset order. They stay valid as those of a Records do.
class INLOG_OWNER ShareRecords : public internal::OwnedViews<ShareRecord> {
 public:
  using OwnedViews::OwnedViews;
};

struct ShareConsumerOptions {
  // 1 to 255 bytes. A share group and a consumer group cannot have the same name.
  std::string group{};
  ShareGroupSettings settings{};
  // Shown when the group is described.
  std::string client_id{};
};

struct SharePollOptions {
  // The locks of all the records start at once, so take only what you can finish in time. A poll
  // also leaves the other members their share of what is available.
  size_t max_records = 1;
  // The poll takes nothing from these partitions.
  std::vector<TopicPartition> paused{};
};

struct Acknowledgement {
  enum class Type : uint8_t {
    kAccept,    // The record is finished.
    kRelease,   // The attempt failed. After the last attempt, this is the same as kReject.
    kPostpone,  // The record comes again, and this attempt does not count.
    kReject,    // The record goes to the group's dead-letter topic, or is parked.
  };

  Type type = Type::kAccept;
  // For kRelease and kReject. Its first 1 KiB is kept with the record.
  absl::Status error{};
  // How long the record waits. Unset: the group's back-off for kRelease, and no time for kPostpone.
  std::optional<absl::Duration> delay{};
};

// A member of a share group. Any number of members take records from any partition. The member
// holds each record under a lock until it acknowledges the record. If the lock expires or the
// member leaves, the attempt has failed, and the record is available again at once.
//
// Safe to call from any thread, but only one Poll may run at a time. A consumer may outlive its
// engine; its calls then fail with kClosed.
class ShareConsumer {
 public:
  // Leaves the group without committing. Prefer Close().
  virtual ~ShareConsumer() = default;

  // Joins the group, or changes the subscription, and returns once that would survive a power cut.
  // The first member creates the group.
  virtual absl::Status Subscribe(std::vector<std::string> topics) = 0;

  // First does what Commit does, if there are acknowledgements to commit. Then returns as soon as
  // there are records, or with no records after `timeout` or a Wake(). The member may still hold
  // records of earlier polls.
  //
  // If unfinished records were deleted from the log, one Poll of one member fails with
  // kOffsetOutOfRange and their range. A damaged partition gives kCorruption about once a second,
  // and the other partitions go on.
  Result<ShareRecords> Poll(absl::Duration timeout) { return Poll(timeout, {}); }
  virtual Result<ShareRecords> Poll(absl::Duration timeout, const SharePollOptions& options) = 0;
  // Makes the current Poll return. If no Poll is running, the next one returns at once.
  virtual void Wake() = 0;

  // These five only note the acknowledgement. It takes effect in the next Commit, CommitAsync, Poll
  // or Close. To accept a record in a transaction, call Producer::AddAccepted instead.
  absl::Status Accept(const ShareRecord& record) { return Acknowledge({&record, 1}, {}); }
  absl::Status Release(const ShareRecord& record, const absl::Status& error = {},
                       std::optional<absl::Duration> delay = {}) {
    return Acknowledge({&record, 1}, {Acknowledgement::Type::kRelease, error, delay});
  }
  absl::Status Postpone(const ShareRecord& record, absl::Duration delay) {
    return Acknowledge({&record, 1}, {Acknowledgement::Type::kPostpone, {}, delay});
  }
  absl::Status Reject(const ShareRecord& record, const absl::Status& error = {}) {
    return Acknowledge({&record, 1}, {Acknowledgement::Type::kReject, error});
  }
  virtual absl::Status Acknowledge(std::span<const ShareRecord> records,
                                   const Acknowledgement& acknowledgement) = 0;

  // Starts the locks again, at once. Fails with kLockLost if the member no longer holds one of the
  // records, and still renews the others.
  absl::Status Renew(const ShareRecord& record) { return Renew({&record, 1}); }
  virtual absl::Status Renew(std::span<const ShareRecord> records) = 0;

  // Applies the acknowledgements, and returns once they and all earlier ones would survive a power
  // cut. Members that commit at the same time share a sync. Fails with kLockLost if the member no
  // longer held one of the records, which may then be delivered again; the others still take
  // effect. After an error with MayBeWritten(), the acknowledgements hold unless the process dies
  // first.
  virtual absl::Status Commit() = 0;
  // Like Commit, but does not wait for the disk. The engine starts the write within 20 ms.
  virtual absl::Status CommitAsync() = 0;

  // Commits, releases the records that the member still holds, and leaves the group. After that,
  // calls other than Close() fail with kClosed.
  virtual absl::Status Close() = 0;
};

}  // namespace inlog
