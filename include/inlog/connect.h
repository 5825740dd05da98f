// Connectors move records between a cluster and the world outside it, as Kafka Connect does. The
// built-in ones are in inlog/connect/file.h and inlog/connect/sqlite.h.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "inlog/cluster.h"
#include "inlog/listener.h"

namespace inlog::connect {

// How far a source has read. The source chooses the keys, such as one for each file, and the
// values. The key "inlog.claim" is reserved.
using SourcePositions = std::map<std::string, std::string>;

// What Source::Poll fills. Its records and positions are committed in one transaction.
class SourceBatch {
 public:
  // Copies the record, whose topic must exist. After an error, call Reject or return the error.
  virtual absl::Status Add(const Record& record) = 0;
  // For input that can never become a record. `why` should say where the input is. Returns OK if
  // `input` went to the dead-letter topic. Otherwise it returns the error for Poll to return.
  virtual absl::Status Reject(NullableBytes input, const absl::Status& why) = 0;
  // Call it after adding the records that come before the position. Without a value, it erases the
  // key.
  virtual void SetPosition(std::string key, std::optional<std::string> value) = 0;

  // Tells on_failure that some input no longer exists.
  virtual void ReportGone(const absl::Status& what) = 0;
  // Names input that cannot be read yet, for Connector::waiting_for.
  virtual void ReportWaiting(std::string what) = 0;
  // The cluster's clocks.
  virtual Runtime& runtime() = 0;

 protected:
  ~SourceBatch() = default;
};

// Its methods run one at a time. They fail by returning an error or by throwing.
class Source {
 public:
  virtual ~Source() = default;

  // Goes to the committed positions, which are empty at the first start. Called again after every
  // failure, so it must forget whatever was read beyond them.
  virtual absl::Status Open(const SourcePositions& positions) = 0;
  // Adds some of the input that is ready, and does not wait for more. A call that adds no record
  // and sets no position says that the source has caught up. After an error, the batch is still
  // committed if no record was added since the last position.
  virtual absl::Status Poll(SourceBatch& batch) = 0;
};

// For each partition, the RecordView::next_position of the last record that a sink has stored.
using SinkPositions = std::map<TopicPartition, Position>;

// Its methods run one at a time, but not on one thread. They fail by returning an error or by
// throwing. A sink gets each record at least once. To get it exactly once, store each batch's
// position atomically with its records, and override LoadPositions and StorePosition.
//
// Only a Permanent or kUndecodable error of Put blames a record, which then becomes a dead letter
// or pauses its partition. Any other failure is taken for an outage of the sink's store. It is
// retried for as long as it takes, and after the last attempt Health shows it.
class Sink {
 public:
  virtual ~Sink() = default;

  // Called before the first Put, and again after every outage. `runtime` has the cluster's clocks,
  // and is valid until Close.
  virtual absl::Status Open(const std::string& /*connector*/, Runtime& /*runtime*/) {
    return absl::OkStatus();
  }
  // Gets records of one partition, in order, and returns once they are durable. It names a bad
  // record as a BatchHandler does. With FailedAt, the records before the index must be stored.
  virtual absl::Status Put(std::span<const RecordView> records) = 0;
  // For work that is due at a time. Called after Open, and then after each duration that it
  // returns.
  virtual absl::StatusOr<absl::Duration> Tick() { return absl::InfiniteDuration(); }
  // Called when the connector stops, if the sink is open.
  virtual absl::Status Close() { return absl::OkStatus(); }

  // Returns nothing if the sink keeps no positions. Otherwise Put continues at these positions, and
  // at the start of every other partition. It must also work before Open, and change nothing.
  virtual absl::StatusOr<std::optional<SinkPositions>> LoadPositions(
      const std::string& /*connector*/) {
    return std::nullopt;
  }
  // Durably stores a position that comes with no records: after a dead letter, a skip or a reset.
  virtual absl::Status StorePosition(const TopicPartition& /*partition*/,
                                     const Position& /*position*/) {
    return absl::OkStatus();
  }
};

struct SourceOptions {
  // Up to 200 characters of [a-zA-Z0-9._-]. The positions are in the compacted topic
  // "connect-NAME-positions", which the first start creates. Starting a second source of the same
  // name fences the first, which stops with kFenced at its next write.
  std::string name{};
  // These three are as in ListenerOptions. A failure of the source is retried, and after the last
  // attempt the connector pauses. Only what the source rejects becomes a dead letter.
  RetryPolicy retry{};
  std::string dead_letter_topic{};
  std::function<void(const ListenerFailure& failure)> on_failure{};
  // How long a source that has caught up rests before the next poll.
  absl::Duration poll_interval = absl::Milliseconds(100);
  // How long a transaction stays open while the source has more.
  absl::Duration commit_interval = absl::Milliseconds(100);
};

struct SinkOptions {
  // As in SourceOptions. The sink is a Listener in the group "connect-NAME".
  std::string name{};
  // The rest is as in ListenerOptions.
  std::vector<std::string> topics{};
  std::string topic_pattern{};
  RetryPolicy retry{};
  std::string dead_letter_topic{};
  std::function<void(const ListenerFailure& failure)> on_failure{};
  size_t max_batch_records = 50'000;
};

// A running source or sink. Safe to call from any thread. The cluster must outlive it.
class Connector {
 public:
  // Calls Stop with no timeout, so the source, the sink and on_failure must not destroy it.
  virtual ~Connector() = default;

  // These six are as in Listener. A source has no partitions, so its Skip fails with kMisuse.
  virtual void Pause() = 0;
  virtual void Resume() = 0;
  virtual absl::Status Skip(const TopicPartition& partition) = 0;
  virtual absl::Status Health() const = 0;
  virtual ListenerMetrics Metrics() const = 0;
  virtual absl::Status Stop(absl::Duration timeout) = 0;

  // Returns OK once all that was ready before the call is durable at the other end, or was set
  // aside. Returns the error of Health as soon as there is one, and otherwise kTimedOut.
  virtual absl::Status WaitUntilCaughtUp(absl::Duration timeout) = 0;
  // What a source's latest poll gave to ReportWaiting, such as a line that has no end yet.
  virtual std::vector<std::string> waiting_for() const { return {}; }
};

// These two fail if the first Open fails. The connector runs for as long as the result lives, on
// threads of the cluster's runtime.
Result<std::unique_ptr<Connector>> StartSource(Cluster& cluster, std::unique_ptr<Source> source,
                                               SourceOptions options);
Result<std::unique_ptr<Connector>> StartSink(Cluster& cluster, std::unique_ptr<Sink> sink,
                                             SinkOptions options);

// These two change nothing, so they also work beside a running connector and on a read-only engine.
absl::StatusOr<SourcePositions> DescribeSource(Cluster& cluster, const std::string& name);
// The next offset in each partition that the sink has read.
absl::StatusOr<std::map<TopicPartition, Offset>> DescribeSink(Cluster& cluster, Sink& sink,
                                                              const std::string& name);

// These two make the next start begin at the beginning, and remove nothing that was written. A
// running source is fenced. While the sink runs, ResetSink fails with kGroupNotEmpty.
absl::Status ResetSource(Cluster& cluster, const std::string& name);
absl::Status ResetSink(Cluster& cluster, Sink& sink, const std::string& name);

}  // namespace inlog::connect
