// A snapshot holds all that is needed to read an engine's logs from outside, as of one moment. It
// has the rows of the engine's metadata, and the rows defined here, which describe state that is
// otherwise only in the engine's memory. The rows defined here have lower-case tags, and are never
// written to a store.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "env/disk.h"
#include "env/store_rows.h"
#include "inlog/engine.h"
#include "log/transaction_table.h"
#include "metadata/row_codec.h"
#include "metadata/tables.h"

namespace inlog::internal {

struct StatusField {
  static StatusField Of(const absl::Status& status) {
    return {std::string(ReasonName(ReasonOf(status))), std::string(MessageOf(status))};
  }
  absl::Status status() const;
  auto Fields() { return std::tie(reason, message); }

  // The reason is stored by name, so that different versions of inlog agree on it.
  std::string reason = "None";
  std::string message{};
};

// A segment, and how much of its file is data.
struct SegmentSpan {
  auto Fields() { return std::tie(base, end, size_bytes); }

  Offset base = 0;
  Offset end = 0;
  uint32_t size_bytes = 0;

  friend bool operator==(const SegmentSpan&, const SegmentSpan&) = default;
};

// The state of a partition that changes with every append. A partition without this row has never
// had a leader.
struct EndsRow {
  struct Tail {
    auto Fields() { return std::tie(broker, segment, max_timestamp_ms, last_epoch); }

    BrokerId broker = 0;
    SegmentSpan segment{};
    int64_t max_timestamp_ms = 0;
    LeaderEpoch last_epoch = kNoEpoch;
  };

  struct Open {
    auto Fields() { return std::tie(span.producer.id, span.producer.epoch, span.first); }

    TransactionSpan span{};
  };

  static constexpr char kTag = 'e';
  auto Key() { return std::tie(topic_id, partition); }
  auto Value() {
    return std::tie(leader_epoch, high_watermark, stable_offset, tails, offline_reason, open,
                    aborted_end);
  }

  TopicId topic_id{};
  int32_t partition = 0;
  LeaderEpoch leader_epoch = 0;
  Offset high_watermark = 0;
  Offset stable_offset = 0;
  // The leader's last segment, then those of the followers that agree with it.
  std::vector<Tail> tails{};
  // Why `tails` is empty, if it is.
  StatusField offline_reason{};
  std::vector<Open> open{};
  // An offset after the marker of every aborted transaction.
  Offset aborted_end = 0;
};

// The aborted transactions of the leader's log whose markers are in one range of kRun offsets.
struct AbortedRow {
  struct Entry : AbortedTransaction {
    auto Fields() { return std::tie(producer_id, first, marker, stable); }
  };

  static constexpr Offset kRun = 4096;
  // The row for a marker at `offset`, without entries.
  static AbortedRow At(const TopicId& topic_id, int32_t partition, Offset offset) {
    return {topic_id, partition, WireWriter().Fixed(offset / kRun).str()};
  }
  // The key prefix that all of a partition's AbortedRows share.
  static std::string Prefix(const TopicId& topic_id, int32_t partition) {
    return kTag + EncodeFields(std::tie(topic_id, partition));
  }

  static constexpr char kTag = 'a';
  auto Key() { return std::tie(topic_id, partition, run); }
  auto Value() { return std::tie(entries); }

  TopicId topic_id{};
  int32_t partition = 0;
  // Big-endian, so that the keys are in order.
  std::string run{};
  std::vector<Entry> entries{};
};

// What Admin::ListTransactions returns.
struct TransactionsRow {
  struct Entry {
    auto Fields() {
      return std::tie(about.transactional_id, about.state, about.producer_id, about.producer_epoch,
                      about.partitions, start_ms, timeout_ms);
    }

    TransactionDescription about{};
    int64_t start_ms = 0;
    // INT64_MAX if the timeout is infinite.
    int64_t timeout_ms = 0;
  };

  static constexpr char kTag = 't';
  auto Key() { return std::tie(); }
  auto Value() { return std::tie(entries); }

  std::vector<Entry> entries{};
};

// The state of a partition that changes when a segment is rolled, dropped or replaced.
struct FilesRow {
  struct Replica {
    auto Fields() { return std::tie(start_offset, sealed, epochs, heals); }

    Offset start_offset = 0;
    std::vector<SegmentSpan> sealed{};
    // As in leader-epoch-checkpoint.
    std::string epochs{};
    // Counts heals, because healing can replace a segment with another of the same size.
    int64_t heals = 0;
  };

  static constexpr char kTag = 'f';
  auto Key() { return std::tie(topic_id, partition); }
  auto Value() { return std::tie(replicas); }

  TopicId topic_id{};
  int32_t partition = 0;
  // In the order of EndsRow::tails.
  std::vector<Replica> replicas{};
};

// A group that has members.
struct GroupRow {
  struct Member : MemberDescription {
    auto Fields() { return std::tie(member_id, client_id, instance_id, present, assignment); }
  };

  static constexpr char kTag = 'g';
  auto Key() { return std::tie(name); }
  auto Value() { return std::tie(state, assignor, members, stuck, topics); }

  std::string name{};
  GroupState state = GroupState::kEmpty;
  std::string assignor{};
  std::vector<Member> members{};
  // Both by member id. They are not in Member, so that a row from format 1 can still be read.
  std::map<std::string, std::vector<StuckRecord>> stuck{};
  std::map<std::string, std::vector<std::string>> topics{};
};

struct HealthRow {
  struct Broker {
    auto Fields() { return std::tie(directory, status); }

    // Relative if it is inside the engine's directory, because another process may reach that
    // directory by a different path.
    std::string directory{};
    StatusField status{};
  };
  struct EventField {
    auto Fields() { return std::tie(kind, partition, message); }

    Event::Kind kind{};
    // The topic is empty if the event concerns no partition.
    TopicPartition partition{};
    std::string message{};
  };

  static constexpr char kTag = 'h';
  auto Key() { return std::tie(); }
  auto Value() { return std::tie(health, brokers, events); }

  StatusField health{};
  std::vector<Broker> brokers{};
  std::vector<EventField> events{};
};

inline bool IsMetadataKey(std::string_view key) { return key.front() < 'a' || key.front() > 'z'; }

// Assumes that the rows are well-formed.
template <typename Row>
std::vector<Row> AllRows(const StoreRows& rows) {
  std::vector<Row> all;
  ScanRows(rows, {&Row::kTag, 1}, [&](std::string_view key, std::string_view value) {
    DecodeFields(key.substr(1), all.emplace_back().Key());
    DecodeFields(value, all.back().Value());
    return true;
  });
  return all;
}

// One replica's log, decoded from the partition's EndsRow and FilesRow.
struct ReplicaSnapshot {
  Offset end() const { return segments.back().end; }
  uint64_t SizeBytes() const;

  BrokerId broker = 0;
  std::string directory{};
  Offset start_offset = 0;
  // Never empty.
  std::vector<SegmentSpan> segments{};
  // The greatest timestamp in the last segment.
  int64_t max_timestamp_ms = 0;
  std::string epochs{};
  int64_t heals = 0;
  // The partition's leader epoch.
  LeaderEpoch leader_epoch = 0;
};

// One partition, decoded from a ClusterSnapshot.
struct PartitionSnapshot {
  TopicPartition name{};
  PartitionRow state{};
  // Neither is below state.start_offset.
  Offset high_watermark = 0;
  Offset stable_offset = 0;
  std::vector<TransactionSpan> open{};
  // The leader first. Empty while the partition is offline, and then `offline_reason` says why.
  std::vector<ReplicaSnapshot> replicas{};
  absl::Status offline_reason{};
};

// The rows of a snapshot, and the place where the files that they describe can be read.
struct ClusterSnapshot {
  std::vector<BrokerDescription> Brokers() const;
  // `brokers` is what Brokers() returns.
  PartitionSnapshot PartitionOf(const TopicRow& topic, int32_t partition,
                                const std::vector<BrokerDescription>& brokers) const;
  // The aborted transactions whose markers are at or after `from`.
  std::vector<AbortedTransaction> AbortedFrom(const PartitionSnapshot& partition,
                                              Offset from) const;
  // The partitions of `topic`, or of all topics if `topic` is empty.
  absl::StatusOr<std::vector<PartitionSnapshot>> Partitions(std::string_view topic) const;

  // The engine's directory, and the disk through which to read it.
  std::string directory{};
  std::shared_ptr<Disk> disk{};
  StoreRows rows{};
  // False if no engine had the directory open. The snapshot then shows what the next engine would
  // find.
  bool live = false;
  // If the snapshot is not live: where each leader's log ends without the markers that the next
  // owner will write. Those markers exist only in `disk`, and the next owner may write them in
  // another epoch.
  std::map<PartitionId, Offset> stored_ends{};
};

}  // namespace inlog::internal
