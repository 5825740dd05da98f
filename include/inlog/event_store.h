// Event sourcing on a topic with a key index: each key is an aggregate, and its records are the
// aggregate's events.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "inlog/cluster.h"
#include "inlog/typed_topic.h"

namespace inlog {

template <typename State>
struct Aggregate {
  State state{};
  // The offset of the last event that `state` includes.
  Offset version = kNoRecord;
};

template <typename State>
struct EventStoreOptions {
  // If not empty, a topic with key.index=true that holds snapshots of the states, so that a load
  // need not apply every event. It should be compacted. Use a new topic when the meaning of the
  // events changes.
  std::string snapshot_topic{};
  // Needed with a `snapshot_topic`. A snapshot that it cannot decode is ignored.
  Serde<State> snapshot_serde{};
  // Update writes a snapshot once it has had to apply this many events.
  size_t snapshot_interval = 100;
  // How many races Update may lose before it fails with kUnexpectedKeyOffset.
  int retries_max = 1000;
};

namespace internal {

// The part of EventStore that needs no types. An object belongs to one load of one key.
class AggregateReader {
 public:
  using Visitor = absl::FunctionRef<absl::Status(const RecordView& event)>;

  // All arguments must outlive the reader.
  AggregateReader(Cluster& cluster, std::string_view topic, std::string_view snapshot_topic,
                  std::string_view key)
      : cluster_(cluster), topic_(topic), snapshot_topic_(snapshot_topic), key_(key) {}

  // If the key has a valid snapshot, calls `restore`. If that returns true, Replay starts after the
  // snapshot.
  absl::Status ReadSnapshot(absl::FunctionRef<bool(NullableBytes state)> restore);
  absl::Status Replay(Visitor apply);
  // Stores `state`, which includes every event that was replayed.
  absl::Status WriteSnapshot(Producer& producer, NullableBytes state) const;

  Offset version() const { return next_.offset - 1; }
  size_t replayed() const { return replayed_; }

 private:
  Cluster& cluster_;
  const std::string_view topic_;
  const std::string_view snapshot_topic_;
  const std::string_view key_;
  // After the last event that was read.
  Position next_;
  size_t replayed_ = 0;
};

}  // namespace internal

// Loads aggregates, and changes them with conditional appends, so any number of threads and
// attached processes can write without a lock. The topic needs key.index=true, and must keep all
// events: it should have no compaction and no retention.
//
// Safe to call from any thread. The cluster must outlive the store. An exception from `apply` or
// `decide` reaches the caller, and nothing is written then.
template <typename Key, typename Event, typename State>
class EventStore {
 public:
  // Changes a state by one event. A key without events has the state State{}.
  using Apply = std::function<void(State& state, const Event& event)>;
  using Decide = absl::FunctionRef<absl::StatusOr<std::vector<Event>>(const State& state)>;

  EventStore(Cluster& cluster, TypedTopic<Key, Event> topic, Apply apply,
             EventStoreOptions<State> options = {})
      : cluster_(cluster),
        topic_(std::move(topic)),
        apply_(std::move(apply)),
        options_(std::move(options)),
        producer_(cluster.NewProducer()) {}

  // The state after the key's acknowledged events. Also works in a read-only engine. Fails with
  // kUndecodable if an event cannot be decoded.
  absl::StatusOr<Aggregate<State>> Load(const Key& key) const {
    const absl::StatusOr<std::string> key_bytes = EncodeKey(key);
    if (!key_bytes.ok()) return key_bytes.status();
    internal::AggregateReader reader = ReaderOf(*key_bytes);
    return LoadWith(reader);
  }

  // Loads the aggregate, calls `decide`, and appends the events that it returns, all or none. If
  // another writer has changed the aggregate meanwhile, starts again, so `decide` can run several
  // times. Returns the aggregate with the new events, once they are acknowledged. If `decide`
  // returns an error or no events, nothing is written.
  //
  // After an error with MayBeWritten(), the events may be stored. Calling again is safe if `decide`
  // can tell from the state that its command is already done.
  absl::StatusOr<Aggregate<State>> Update(const Key& key, Decide decide) const {
    if (!producer_.ok()) return producer_.status();
    const absl::StatusOr<std::string> key_bytes = EncodeKey(key);
    if (!key_bytes.ok()) return key_bytes.status();
    for (int retries = 0;; ++retries) {
      internal::AggregateReader reader = ReaderOf(*key_bytes);
      absl::StatusOr<Aggregate<State>> aggregate = LoadWith(reader);
      if (!aggregate.ok()) return aggregate;
      SnapshotIfDue(reader, aggregate->state);
      const absl::StatusOr<std::vector<Event>> events = decide(aggregate->state);
      if (!events.ok()) return events.status();
      const absl::Status appended = Append(key, *events, *aggregate);
      if (appended.ok()) return aggregate;
      if (ReasonOf(appended) != Reason::kUnexpectedKeyOffset || MayBeWritten(appended) ||
          retries >= options_.retries_max)
        return appended;
    }
  }

 private:
  absl::StatusOr<std::string> EncodeKey(const Key& key) const {
    absl::StatusOr<Encoded> bytes = internal::CallSerde(topic_.keys().encode, key);
    if (!bytes.ok()) return internal::EncodeError(topic_.name(), "key", bytes.status());
    if (!*bytes) return MakeError(Reason::kInvalidArgument, "an aggregate's key cannot be null");
    return **std::move(bytes);
  }

  internal::AggregateReader ReaderOf(std::string_view key) const {
    return {cluster_, topic_.name(), options_.snapshot_topic, key};
  }

  absl::StatusOr<Aggregate<State>> LoadWith(internal::AggregateReader& reader) const {
    const Serde<State>& serde = options_.snapshot_serde;
    if (!options_.snapshot_topic.empty() && !(serde.encode && serde.decode))
      return MakeError(Reason::kInvalidArgument, "a snapshot_topic needs a snapshot_serde");
    Aggregate<State> aggregate;
    absl::Status loaded = reader.ReadSnapshot([&](NullableBytes bytes) {
      absl::StatusOr<State> state = internal::CallSerde(serde.decode, bytes);
      if (!state.ok()) return false;
      aggregate.state = *std::move(state);
      return true;
    });
    if (!loaded.ok()) return loaded;
    loaded = reader.Replay([&](const RecordView& record) {
      const absl::StatusOr<Event> event = internal::CallSerde(topic_.values().decode, record.value);
      if (!event.ok()) return internal::DecodeError(record, "value", event.status());
      apply_(aggregate.state, *event);
      return absl::OkStatus();
    });
    if (!loaded.ok()) return loaded;
    aggregate.version = reader.version();
    return aggregate;
  }

  // A snapshot only saves time, so a failure is ignored. The next Update tries again.
  void SnapshotIfDue(const internal::AggregateReader& reader, const State& state) const {
    if (options_.snapshot_topic.empty() || reader.replayed() == 0 ||
        reader.replayed() < options_.snapshot_interval)
      return;
    const absl::StatusOr<Encoded> bytes =
        internal::CallSerde(options_.snapshot_serde.encode, state);
    if (bytes.ok()) reader.WriteSnapshot(**producer_, *bytes).IgnoreError();
  }

  // The events are applied first, so that an event which `apply` rejects is never stored.
  absl::Status Append(const Key& key, const std::vector<Event>& events,
                      Aggregate<State>& aggregate) const {
    if (events.empty()) return absl::OkStatus();
    RecordBatch batch;
    for (const Event& event : events) {
      const absl::StatusOr<EncodedRecord> record = topic_.Encode(key, event);
      if (!record.ok()) return record.status();
      batch.Add(record->view());
      apply_(aggregate.state, event);
    }
    const absl::StatusOr<Receipt> receipt =
        (*producer_)->AppendBatch(batch, {.expected_key_offset = aggregate.version});
    if (receipt.ok()) aggregate.version = receipt->offset + static_cast<Offset>(events.size()) - 1;
    return receipt.status();
  }

  Cluster& cluster_;
  const TypedTopic<Key, Event> topic_;
  const Apply apply_;
  const EventStoreOptions<State> options_;
  const absl::StatusOr<std::unique_ptr<Producer>> producer_;
};

}  // namespace inlog
