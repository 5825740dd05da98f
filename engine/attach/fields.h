// How the public types travel between a guest and the holder. Any change here changes the protocol,
// so raise kProtocolVersion with it.
#pragma once

#include <functional>
#include <optional>

#include "absl/strings/cord.h"
#include "client/consumer/progress.h"
#include "coordinator/id_claims.h"
#include "inlog/engine.h"
#include "metadata/row_codec.h"
#include "share/share_ack.h"

namespace inlog::internal {

// The view points into the message that was read.
template <>
struct FieldCodec<std::string_view> {
  static void Write(WireWriter& out, std::string_view text) { out.Bytes(text); }
  static void Read(WireReader& in, std::string_view& text) { text = in.Text(); }
};

template <typename T>
struct FieldCodec<std::optional<T>> {
  static void Write(WireWriter& out, const std::optional<T>& value) {
    WriteField(out, value.has_value());
    if (value) WriteField(out, *value);
  }
  static void Read(WireReader& in, std::optional<T>& value) {
    if (in.Varint() != 0) ReadField(in, value.emplace());
  }
};

// A function stays in its own process.
template <typename Signature>
struct FieldCodec<std::function<Signature>> {
  static void Write(WireWriter& /*out*/, const std::function<Signature>& /*function*/) {}
  static void Read(WireReader& /*in*/, std::function<Signature>& /*function*/) {}
};

template <>
struct FieldCodec<absl::Time> {
  static void Write(WireWriter& out, absl::Time time) {
    WriteField(out, absl::Floor(time - absl::UnixEpoch(), absl::Microseconds(1)));
  }
  static void Read(WireReader& in, absl::Time& time) {
    absl::Duration since_epoch;
    ReadField(in, since_epoch);
    time = absl::UnixEpoch() + since_epoch;
  }
};

template <>
struct FieldCodec<absl::Status> {
  using Payloads = std::map<std::string, std::string>;

  static void Write(WireWriter& out, const absl::Status& status) {
    out.Varint(status.raw_code());
    if (status.ok()) return;
    Payloads payloads;
    status.ForEachPayload([&](absl::string_view name, const absl::Cord& value) {
      payloads[std::string(name)] = std::string(value);
    });
    WriteField(out, MessageOf(status));
    WriteField(out, payloads);
  }
  static void Read(WireReader& in, absl::Status& status) {
    const auto code = static_cast<absl::StatusCode>(in.Varint());
    status = absl::OkStatus();
    if (code == absl::StatusCode::kOk) return;
    status = absl::Status(code, std::string(in.Text()));
    Payloads payloads;
    ReadField(in, payloads);
    for (const auto& [name, value] : payloads) status.SetPayload(name, absl::Cord(value));
  }
};

template <typename T>
struct FieldCodec<absl::StatusOr<T>> {
  static void Write(WireWriter& out, const absl::StatusOr<T>& result) {
    WriteField(out, result.status());
    if (result.ok()) WriteField(out, *result);
  }
  static void Read(WireReader& in, absl::StatusOr<T>& result) {
    absl::Status status;
    ReadField(in, status);
    if (status.ok()) return ReadField(in, result.emplace());
    result = std::move(status);
  }
};

// An enumeration whose values run from zero to kLast. Any other value is malformed.
template <auto kLast>
struct EnumCodec {
  static void Write(WireWriter& out, decltype(kLast) value) {
    out.Varint(static_cast<int64_t>(value));
  }
  static void Read(WireReader& in, decltype(kLast)& value) {
    const int64_t number = in.Varint();
    if (number < 0 || number > static_cast<int64_t>(kLast)) return in.Fail();
    value = static_cast<decltype(kLast)>(number);
  }
};
#define INLOG_ENUM_FIELD(Type, last) \
  template <>                        \
  struct FieldCodec<Type> : EnumCodec<Type::last> {}

INLOG_ENUM_FIELD(Acks, kLeader);
INLOG_ENUM_FIELD(AtStuckRecord, kSkip);
INLOG_ENUM_FIELD(Compression, kZstd);
INLOG_ENUM_FIELD(Direction, kBackward);
INLOG_ENUM_FIELD(Durability, kProcessCrash);
INLOG_ENUM_FIELD(Isolation, kReadUncommitted);
INLOG_ENUM_FIELD(OffsetReset::To, kTime);
INLOG_ENUM_FIELD(ParkedAction, kDiscard);
INLOG_ENUM_FIELD(RebalanceProtocol, kEager);
INLOG_ENUM_FIELD(ShareAck::Type, kRenew);
INLOG_ENUM_FIELD(ShareRecordState, kParked);
INLOG_ENUM_FIELD(StartFrom, kNowhere);
INLOG_ENUM_FIELD(WhenFull, kFail);

// TopicPartition, OffsetRange and other structs of two members need no entry.
INLOG_STRUCT_FIELDS(Position, topic_id, offset, leader_epoch);
INLOG_STRUCT_FIELDS(CommittedOffset, partition, offset, metadata);
INLOG_STRUCT_FIELDS(Receipt, partition, offset, timestamp_ms);
INLOG_STRUCT_FIELDS(AppendOptions, expected_end, expected_key_offset, timeout);
INLOG_STRUCT_FIELDS(KeyQuery, topic, partition, key, from, direction, limit, timeout);
INLOG_STRUCT_FIELDS(ProducerOptions, partitioner, buffer_bytes, when_full, max_block, batch_bytes,
                    linger, compression, acks, delivery_timeout, transactional_id,
                    transaction_timeout);
INLOG_STRUCT_FIELDS(ConsumerOptions, group, start_from, isolation, auto_commit,
                    auto_commit_interval, max_poll_records, max_poll_bytes, client_id, instance_id,
                    session_timeout, max_poll_interval, assignor, on_ready, return_on_progress,
                    rebalance_protocol, fallback_assignors, replace_instance);
INLOG_STRUCT_FIELDS(GroupMetadata, group, member_id, generation);
INLOG_STRUCT_FIELDS(AssignorInput::Member, id, topics, previous);
INLOG_STRUCT_FIELDS(FetchProgress, partition, topic_id, position, rewind_position, committed,
                    delivered_end, lost_uncommitted, has_read, paused);
INLOG_STRUCT_FIELDS(ConsumerProgress, held, dropped, dropped_midway, ends_at_subscribing);

INLOG_STRUCT_FIELDS(TopicSpec, name, partitions, replication_factor, durability, settings,
                    replica_assignment);
INLOG_STRUCT_FIELDS(PartitionDescription, partition, leader, leader_epoch, replicas, in_sync,
                    eligible, moving_to, offsets, size_bytes, stable_offset, key_index_lag);
INLOG_STRUCT_FIELDS(TopicDescription, name, id, replication_factor, durability, settings,
                    effective_settings, partitions);
INLOG_STRUCT_FIELDS(MemberDescription, member_id, client_id, instance_id, present, assignment,
                    stuck, topics);
INLOG_STRUCT_FIELDS(GroupPartition, partition, committed, metadata, end, lag, member_id,
                    commit_time, time_lag);
INLOG_STRUCT_FIELDS(GroupDescription, name, state, assignor, members, partitions);
INLOG_STRUCT_FIELDS(OffsetReset, topic, partitions, to, offset, time, dry_run);
INLOG_STRUCT_FIELDS(TransactionDescription, transactional_id, state, producer_id, producer_epoch,
                    start_time, timeout, partitions);

INLOG_STRUCT_FIELDS(ShareConsumerOptions, group, settings, client_id);
INLOG_STRUCT_FIELDS(ShareAck, partition, offsets, leader_epoch, delivery_count, type, delay, error);
INLOG_STRUCT_FIELDS(AcceptedRecords, group, member, acks);
INLOG_STRUCT_FIELDS(ShareMemberDescription, member_id, client_id, topics);
INLOG_STRUCT_FIELDS(SharePartitionDescription, partition, start_offset, lag, time_lag, in_flight,
                    delayed, parked, lost, at_limit);
INLOG_STRUCT_FIELDS(ShareGroupDescription, name, settings, members, partitions);
INLOG_STRUCT_FIELDS(ShareRecordDescription, partition, offset, state, delivery_count, member_id,
                    until, error);
INLOG_STRUCT_FIELDS(ShareRecordFilter, topic, partition, offset, state);

INLOG_STRUCT_FIELDS(BrokerDescription, id, directory, status);
INLOG_STRUCT_FIELDS(Event, kind, partition, message, time, severity);
INLOG_STRUCT_FIELDS(PartitionMetrics, partition, offsets, records_in, bytes_in, records_out,
                    bytes_out, size_bytes, replicas, in_sync, offline);
INLOG_STRUCT_FIELDS(GroupLag, group, partition, records, time_lag, commit_time, stuck);
INLOG_STRUCT_FIELDS(BrokerMetrics, id, running, disk_bytes);
INLOG_STRUCT_FIELDS(LatencyHistogram, buckets, count, sum);
INLOG_STRUCT_FIELDS(EngineMetrics, healthy, records_in, bytes_in, records_out, bytes_out,
                    under_replicated_partitions, offline_partitions, disk_bytes, healed_batches,
                    sync_latency, append_latency, send_latency, commit_latency, transaction_latency,
                    producer_buffer_bytes, producer_buffer_limit_bytes, open_transactions,
                    oldest_transaction_age, partitions, lags, brokers, share_partitions);

template <typename... Fields>
std::string Encode(const Fields&... fields) {
  WireWriter out;
  (WriteField(out, fields), ...);
  return std::move(out).str();
}

// Reads the rest of a message. Returns false if it is malformed.
template <typename... Fields>
bool Decode(WireReader& in, Fields&... fields) {
  (ReadField(in, fields), ...);
  return in.done();
}

}  // namespace inlog::internal
