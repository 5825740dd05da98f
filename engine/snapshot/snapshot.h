// A picture is all that is needed to read an engine's logs from outside it, as of one moment: the
// rows of its metadata, and these, which say what otherwise only its memory knows. Their tags are
// lower-case, and they are never in a store.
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

  // By name, so that two versions of inlog agree on it.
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

// What changes with every append. A partition without one has never had a leader.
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
  // Why there are none.
  StatusField offline_reason{};
  std::vector<Open> open{};
  // Past the marker of every aborted transaction.
  Offset aborted_end = 0;
};

// The transactions that the leader's log has aborted within a run of offsets.
struct AbortedRow {
  struct Entry : AbortedTransaction {
    auto Fields() { return std::tie(producer_id, first, marker, stable); }
  };

  static constexpr Offset kRun = 4096;
  // The row for a marker at `offset`, without entries.
  static AbortedRow At(const TopicId& topic_id, int32_t partition, Offset offset) {
    return {topic_id, partition, WireWriter().Fixed(offset / kRun).str()};
  }
  // That the keys of all of a partition's start with.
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
    // The greatest there is if it is infinite.
    int64_t timeout_ms = 0;
  };

  static constexpr char kTag = 't';
  auto Key() { return std::tie(); }
  auto Value() { return std::tie(entries); }

  std::vector<Entry> entries{};
};

// What changes when a segment is rolled, dropped or replaced.
struct FilesRow {
  struct Replica {
    auto Fields() { return std::tie(start_offset, sealed, epochs, heals); }

    Offset start_offset = 0;
    std::vector<SegmentSpan> sealed{};
    // As in leader-epoch-checkpoint.
    std::string epochs{};
    // Healing can replace a segment with one of the same size.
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
  auto Value() { return std::tie(state, assignor, members); }

  std::string name{};
  GroupState state = GroupState::kEmpty;
  std::string assignor{};
  std::vector<Member> members{};
};

struct HealthRow {
  struct Broker {
    auto Fields() { return std::tie(directory, status); }

    // Relative if it is within the engine's, which another process may know by another path.
    std::string directory{};
    StatusField status{};
  };
  struct EventField {
    auto Fields() { return std::tie(kind, partition, message); }

    Event::Kind kind{};
    // With an empty topic if there is none.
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

// These trust the rows to be well-formed.
//
// `row`, whose key fields are set, as `rows` have it.
template <typename Row>
std::optional<Row> FindRow(const StoreRows& rows, Row row) {
  const auto found = rows.find(EraseRow(row).key);
  if (found == rows.end()) return std::nullopt;
  DecodeFields(found->second, row.Value());
  return row;
}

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

struct ReplicaSnapshot {
  Offset end() const { return segments.back().end; }
  uint64_t SizeBytes() const;

  BrokerId broker = 0;
  std::string directory{};
  Offset start_offset = 0;
  // Never empty.
  std::vector<SegmentSpan> segments{};
  // The last segment's.
  int64_t max_timestamp_ms = 0;
  std::string epochs{};
  int64_t heals = 0;
  // The partition's.
  LeaderEpoch leader_epoch = 0;
};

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

struct ClusterSnapshot {
  std::vector<BrokerDescription> Brokers() const;
  // `brokers` is what Brokers() returns.
  PartitionSnapshot PartitionOf(const TopicRow& topic, int32_t partition,
                                const std::vector<BrokerDescription>& brokers) const;
  // The aborted transactions whose markers are at or after `from`.
  std::vector<AbortedTransaction> AbortedFrom(const PartitionSnapshot& partition,
                                              Offset from) const;
  // The topic's, or all if `topic` is empty.
  absl::StatusOr<std::vector<PartitionSnapshot>> Partitions(std::string_view topic) const;

  // The engine's, and the disk through which to read it.
  std::string directory{};
  std::shared_ptr<Disk> disk{};
  StoreRows rows{};
  // False if no engine had the directory open: the picture is then of what the next would find.
  bool live = false;
  // If it is not live: where each leader's log ends without the markers that the next owner will
  // write. Those exist only in `disk`, and the next owner may write them in another epoch.
  std::map<PartitionId, Offset> stored_ends{};
};

}  // namespace inlog::internal
