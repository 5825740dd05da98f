// A running sink is a listener whose handler is a SinkFeeder, and a thread for the sink's ticks.
#include <algorithm>
#include <atomic>
#include <mutex>

#include "base/handle.h"
#include "base/lock.h"
#include "connect/common.h"
#include "connect/position_topic.h"
#include "connect/sink_feeder.h"
#include "connect/sink_group.h"
#include "inlog/status_macros.h"
#include "listener/commit_note.h"
#include "listener/failure.h"

namespace inlog::connect {
namespace {

class RunningSink : public Connector {
 public:
  static constexpr const char* kDestroyedInUse = kConnectorDestroyedInUse;

  RunningSink(Cluster& cluster, std::unique_ptr<Sink> sink, SinkOptions options)
      : cluster_(cluster),
        options_(std::move(options)),
        runtime_(cluster.runtime().shared_from_this()),
        feeder_(*runtime_, std::move(sink), options_.name) {}

  ~RunningSink() override { RunningSink::Stop(absl::InfiniteDuration()).IgnoreError(); }

  absl::Status Begin() {
    for (const std::string& topic : options_.topics)
      INLOG_RETURN_IF_ERROR(cluster_.admin().DescribeTopic(topic).status());
    INLOG_ASSIGN_OR_RETURN(const PartitionOffsets committed,
                           CommittedBySink(cluster_.admin(), options_.name));
    INLOG_ASSIGN_OR_RETURN(const std::optional<SinkPositions> stored, feeder_.Open());
    if (stored) {
      INLOG_RETURN_IF_ERROR(AlignGroup(cluster_, options_, committed, *stored));
      const internal::ScopedLock lock(mutex_);
      stored_at_start_ = stored;
    }
    INLOG_ASSIGN_OR_RETURN(
        listener_,
        internal::StartListenerWithNotes(
            cluster_,
            {
                .group = IdOf(options_.name),
                .topics = options_.topics,
                .topic_pattern = options_.topic_pattern,
                .on_batch = [this](std::span<const RecordView> records) { return Put(records); },
                .retry = options_.retry,
                .dead_letter_topic = options_.dead_letter_topic,
                .on_failure = [this](const ListenerFailure& failure) { Failed(failure); },
                .max_batch_records = options_.max_batch_records,
                // On Kafka, a start after a crash waits for this long.
                .session_timeout = absl::Seconds(10),
            },
            [this](const TopicPartition& partition, Offset offset) {
              return NoteFor(partition, offset);
            }));
    INLOG_ASSIGN_OR_RETURN(ticker_, runtime_->Spawn("inlog-sink", [this] { TickUntilStopped(); }));
    return absl::OkStatus();
  }

  void Pause() override { listener_->Pause(); }
  void Resume() override { listener_->Resume(); }
  absl::Status Skip(const TopicPartition& partition) override { return listener_->Skip(partition); }
  absl::Status Health() const override { return listener_->Health(); }
  ListenerMetrics Metrics() const override {
    const uint64_t left_out = left_out_;
    ListenerMetrics metrics = listener_->Metrics();
    metrics.records_handled -= std::min(left_out, metrics.records_handled);
    return metrics;
  }

  absl::Status WaitUntilCaughtUp(absl::Duration timeout) override {
    INLOG_RETURN_IF_ERROR(creator_.Check());
    if (internal::CallFrame::Includes(this)) return CannotWaitForItself();
    const Instant deadline = runtime_->Now() + timeout;
    INLOG_ASSIGN_OR_RETURN(PartitionOffsets ends, EndsOfRecords(cluster_, options_));
    while (true) {
      // The group also shows what was skipped, set aside or stored by another process.
      INLOG_ASSIGN_OR_RETURN(const PartitionOffsets committed,
                             CommittedBySink(cluster_.admin(), options_.name));
      EraseReached(ends, committed);
      const Instant next_look = std::min(deadline, runtime_->Now() + absl::Milliseconds(100));
      const absl::Status waited = runtime_->Await(changed_, next_look, [&] {
        const internal::ScopedLock lock(mutex_);
        EraseReached(ends, stored_);
        return ends.empty();
      });
      if (!absl::IsDeadlineExceeded(waited)) return waited;
      INLOG_RETURN_IF_ERROR(Health());
      if (next_look == deadline) return NotCaughtUp(options_.name);
      if (records_gone_.exchange(false)) {
        INLOG_ASSIGN_OR_RETURN(ends, EndsOfRecords(cluster_, options_));
      }
    }
  }

  absl::Status Stop(absl::Duration timeout) override {
    INLOG_RETURN_IF_ERROR(creator_.Check());
    stopping_ = true;
    stopped_.Notify();
    if (internal::CallFrame::Includes(this)) {
      listener_->Stop(absl::ZeroDuration()).IgnoreError();
      return timeout > absl::ZeroDuration()
                 ? CannotWaitForItself()
                 : MakeError(Reason::kTimedOut, "the connector is stopping");
    }
    absl::Status stopped = listener_ != nullptr ? listener_->Stop(timeout) : absl::OkStatus();
    if (ReasonOf(stopped) == Reason::kTimedOut) return stopped;
    if (ticker_ != nullptr) ticker_->Join();
    // A simulated process that was killed cleans nothing up.
    if (ReasonOf(runtime_->status()) == Reason::kKilled) return stopped;
    // The listener does not say when it skips a record, but its last commit shows that.
    if (has_failed_.exchange(false)) {
      for (const auto& [partition, next] :
           CommittedBySink(cluster_.admin(), options_.name).value_or(PartitionOffsets()))
        stopped.Update(feeder_.PassFailed(partition, next));
    }
    stopped.Update(feeder_.Close());
    return stopped;
  }

 private:
  static void EraseReached(PartitionOffsets& ends, const PartitionOffsets& reached) {
    std::erase_if(ends, [&](const auto& end) {
      const auto found = reached.find(end.first);
      return found != reached.end() && found->second >= end.second;
    });
  }

  absl::Status Put(std::span<const RecordView> records) {
    const internal::CallFrame frame(this);
    // RE2's syntax cannot take these topics out of the listener's pattern.
    if (options_.topics.empty() && IsPositionTopic(records.front().topic)) {
      left_out_ += records.size();
      return absl::OkStatus();
    }
    INLOG_RETURN_IF_ERROR(feeder_.Put(records));
    {
      const internal::ScopedLock lock(mutex_);
      stored_[records.back().topic_partition()] = records.back().offset + 1;
    }
    changed_.Notify();
    return absl::OkStatus();
  }

  std::string NoteFor(const TopicPartition& partition, Offset committed) {
    const internal::ScopedLock lock(mutex_);
    if (!stored_at_start_) return "";
    Offset next = 0;
    if (stored_at_start_->contains(partition)) next = stored_at_start_->at(partition).offset;
    if (stored_.contains(partition)) next = stored_.at(partition);
    return next < committed ? SinkNote(next) : "";
  }

  void Failed(const ListenerFailure& failure) {
    const internal::CallFrame frame(this);
    has_failed_ = true;
    if (failure.outcome == ListenerFailure::Outcome::kGone) records_gone_ = true;
    // If this fails, the letter is only written again after a restart.
    if (failure.outcome == ListenerFailure::Outcome::kDeadLettered && failure.partition &&
        failure.offset)
      feeder_.PassFailed(*failure.partition, *failure.offset + 1).IgnoreError();
    Report(options_.on_failure, failure);
  }

  void TickUntilStopped() {
    const internal::CallFrame frame(this);
    for (int64_t failures = 0; !stopping_ && runtime_->status().ok();) {
      const absl::StatusOr<absl::Duration> wait = feeder_.Tick();
      failures = wait.ok() ? 0 : failures + 1;
      if (!wait.ok() && runtime_->status().ok())
        Report(options_.on_failure, {.error = wait.status()});
      const Instant due =
          runtime_->Now() + (wait.ok() ? *wait : internal::Backoff(options_.retry, failures));
      runtime_->Await(stopped_, due, [&] { return stopping_.load(); }).IgnoreError();
    }
  }

  const internal::CreatingProcess creator_;
  Cluster& cluster_;
  const SinkOptions options_;
  const std::shared_ptr<Runtime> runtime_;
  SinkFeeder feeder_;

  std::mutex mutex_;
  // One past the last record that Put has taken.
  PartitionOffsets stored_ INLOG_GUARDED_BY(mutex_);
  // Unset if the sink keeps no positions.
  std::optional<SinkPositions> stored_at_start_ INLOG_GUARDED_BY(mutex_);
  Signal changed_{"a sink to catch up"};
  std::atomic<uint64_t> left_out_{0};
  std::atomic<bool> has_failed_{false};
  std::atomic<bool> records_gone_{false};
  std::atomic<bool> stopping_{false};
  Signal stopped_{"a sink's next tick"};

  std::unique_ptr<Listener> listener_;
  std::shared_ptr<Task> ticker_;
};

}  // namespace

Result<std::unique_ptr<Connector>> StartSink(Cluster& cluster, std::unique_ptr<Sink> sink,
                                             SinkOptions options) try {
  INLOG_RETURN_IF_ERROR(CheckName(options.name));
  if (sink == nullptr) return MakeError(Reason::kInvalidArgument, "the sink is null");
  if (!options.dead_letter_topic.empty() && Reads(options, options.dead_letter_topic)) {
    return MakeError(Reason::kInvalidArgument, "the sink would read its own dead-letter topic '" +
                                                   options.dead_letter_topic + "'");
  }
  auto connector = internal::MakeHandle<RunningSink>(cluster, std::move(sink), std::move(options));
  INLOG_RETURN_IF_ERROR(connector->Begin());
  return connector;
} catch (const std::bad_alloc&) {
  return internal::OutOfMemory();
}

}  // namespace inlog::connect
