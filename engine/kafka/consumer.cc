#include "client/contract.h"
#include "client/guards/guarded_consumer.h"
#include "coordinator/assignors.h"
#include "coordinator/subscription.h"
#include "kafka/consumer_coordinator.h"
#include "kafka/handles.h"
#include "kafka/wakeup.h"

namespace inlog::internal::kafka {
namespace {

// Consumer, on Kafka. A ConsumerCoordinator does the fetching and committing.
class KafkaConsumer final : public Consumer, public LinkableConsumer {
 public:
  KafkaConsumer(std::shared_ptr<Connection> connection, ConsumerOptions options)
      : connection_(std::move(connection)),
        options_(std::move(options)),
        wakeup_(std::make_shared<ConsumerWakeup>(
            *connection_, options_.on_ready,
            std::min(options_.max_poll_interval, absl::Hours(24)) / 3)),
        coordinator_(
            *connection_, options_, &wakeup_->callbacks(),
            options_.on_ready ? std::function<void()>([this] { wakeup_->Wake(); }) : nullptr) {}
  ~KafkaConsumer() override { wakeup_->Disconnect(); }

  absl::Status Subscribe(std::vector<std::string> topics, RebalanceCallbacks callbacks) override {
    INLOG_RETURN_IF_ERROR(EnterOutsideCallback("subscribe"));
    return topics.empty()
               ? coordinator_.Quit()
               : coordinator_.Subscribe(Subscription(std::move(topics)), std::move(callbacks));
  }

  absl::Status SubscribePattern(std::string_view pattern, RebalanceCallbacks callbacks) override {
    INLOG_RETURN_IF_ERROR(EnterOutsideCallback("subscribe"));
    INLOG_ASSIGN_OR_RETURN(const Subscription subscription, Subscription::Pattern(pattern));
    return coordinator_.Subscribe(subscription, std::move(callbacks));
  }

  absl::Status Assign(std::vector<TopicPartition> partitions) override {
    INLOG_RETURN_IF_ERROR(EnterOutsideCallback("assign"));
    return coordinator_.Assign(std::move(partitions));
  }

  absl::Status Unsubscribe() override { return Subscribe({}, {}); }
  std::vector<TopicPartition> assignment() const override { return coordinator_.names(); }

  Result<Records> Poll(absl::Duration timeout) override {
    INLOG_RETURN_IF_ERROR(EnterOutsideCallback("poll"));
    if (!coordinator_.subscribed() && coordinator_.fetch_states().empty())
      return Misuse(kNothingToPoll);
    Delivery delivery{options_.max_poll_records,
                      static_cast<int64_t>(std::min<size_t>(options_.max_poll_bytes, INT64_MAX))};
    Scheduler& scheduler = connection_->scheduler();
    const Instant deadline = scheduler.Now() + timeout;
    for (absl::Duration wait; !woken_.exchange(false);) {
      const Instant commit_due = AutoCommitIfDue();
      INLOG_RETURN_IF_ERROR(Deal(delivery));
      if (!delivery.views.empty()) break;
      // Arm before the last fetch, so that no record can arrive without a call of on_ready.
      if (options_.on_ready) wakeup_->Arm();
      INLOG_ASSIGN_OR_RETURN(const bool happened, coordinator_.Fetch(wait));
      INLOG_RETURN_IF_ERROR(coordinator_.RewindIfDue());
      INLOG_RETURN_IF_ERROR(Deal(delivery));
      const Instant now = scheduler.Now();
      if (!delivery.views.empty() || (!happened && now >= deadline)) return Finish(delivery);
      wait = happened ? absl::ZeroDuration()
                      : std::min(std::min(deadline, commit_due) - now, absl::Hours(1));
    }
    if (options_.on_ready && delivery.views.empty()) {
      wakeup_->Arm();
      wakeup_->Wake();
    }
    return Finish(delivery);
  }

  void Wake() override {
    woken_ = true;
    coordinator_.Interrupt();
    wakeup_->Wake();
  }

  absl::Status Seek(const TopicPartition& partition, Offset offset) override {
    INLOG_ASSIGN_OR_RETURN(PartitionFetchState * fetch_state, Find(partition));
    INLOG_RETURN_IF_ERROR(connection_->CheckOffset(partition, offset));
    return coordinator_.Seek(*fetch_state, offset);
  }
  absl::Status Seek(const TopicPartition& partition, const Position& position) override {
    return Seek(partition, position.offset);
  }

  absl::Status SeekToTime(const TopicPartition& partition, absl::Time time) override {
    INLOG_ASSIGN_OR_RETURN(PartitionFetchState * fetch_state, Find(partition));
    // Read the end first, so that a record that arrives during the search is not skipped.
    INLOG_ASSIGN_OR_RETURN(const OffsetRange offsets, Offsets(partition));
    INLOG_ASSIGN_OR_RETURN(const std::optional<Offset> offset, OffsetForTime(partition, time));
    return coordinator_.Seek(*fetch_state, offset.value_or(offsets.end));
  }
  absl::Status SeekToBeginning(const TopicPartition& partition) override {
    return SeekTo(partition, &OffsetRange::start);
  }
  absl::Status SeekToEnd(const TopicPartition& partition) override {
    return SeekTo(partition, &OffsetRange::end);
  }

  absl::StatusOr<Position> GetPosition(const TopicPartition& partition) override {
    INLOG_ASSIGN_OR_RETURN(const PartitionFetchState* fetch_state, Find(partition));
    if (fetch_state->position()) return Position{.offset = *fetch_state->position()};
    return NowhereToStart(partition);
  }

  absl::StatusOr<int64_t> Lag(const TopicPartition& partition) override {
    INLOG_ASSIGN_OR_RETURN(const Position position, GetPosition(partition));
    INLOG_ASSIGN_OR_RETURN(const OffsetRange offsets, Offsets(partition));
    return std::max<int64_t>(0, offsets.end - position.offset);
  }

  absl::Status Pause(const TopicPartition& partition) override {
    return SetPaused(partition, true);
  }
  absl::Status Resume(const TopicPartition& partition) override {
    return SetPaused(partition, false);
  }

  absl::StatusOr<OffsetRange> Offsets(const TopicPartition& partition) override {
    INLOG_RETURN_IF_ERROR(Enter());
    return connection_->Offsets(partition, options_.isolation);
  }

  absl::StatusOr<std::optional<Offset>> OffsetForTime(const TopicPartition& partition,
                                                      absl::Time time) override {
    INLOG_RETURN_IF_ERROR(Enter());
    INLOG_RETURN_IF_ERROR(connection_->CheckPartition(partition));
    INLOG_ASSIGN_OR_RETURN(
        const std::vector<Offset> found,
        connection_->Locate({&partition, 1}, std::max<int64_t>(absl::ToUnixMillis(time), 0),
                            options_.isolation));
    return found.front() < 0 ? std::nullopt : std::optional(found.front());
  }

  Result<Records> Read(const TopicPartition& partition, OffsetRange range) override {
    INLOG_ASSIGN_OR_RETURN(const OffsetRange offsets, Offsets(partition));
    INLOG_RETURN_IF_ERROR(CheckIsRange(range));
    range = {std::max(range.start, offsets.start), std::min(range.end, offsets.end)};
    if (range.start >= range.end) return Records();
    const ConsumerOptions options{.start_from = StartFrom::kNowhere,
                                  .isolation = options_.isolation};
    ConsumerCoordinator reader(*connection_, options, nullptr, nullptr);
    INLOG_RETURN_IF_ERROR(reader.Assign({partition}));
    PartitionFetchState& fetch_state = reader.fetch_states().at(partition);
    INLOG_RETURN_IF_ERROR(reader.Seek(fetch_state, range.start));
    while (fetch_state.next() < range.end) {
      INLOG_ASSIGN_OR_RETURN(const bool happened, reader.Fetch(connection_->timeout()));
      if (!happened)
        return connection_->Explain(
            Error(Reason::kTimedOut, "cannot read %s", partition.ToString()));
    }
    Delivery delivery{SIZE_MAX, INT64_MAX};
    INLOG_RETURN_IF_ERROR(fetch_state.Read(delivery));
    if (Delivery rest{1, 1}; fetch_state.HasNews()) INLOG_RETURN_IF_ERROR(fetch_state.Read(rest));
    std::erase_if(delivery.views,
                  [&](const RecordView& record) { return record.offset >= range.end; });
    return Records(std::move(delivery.views), std::move(delivery.owners));
  }

  absl::StatusOr<std::optional<CommittedOffset>> Committed(
      const TopicPartition& partition) override {
    INLOG_RETURN_IF_ERROR(Enter());
    INLOG_RETURN_IF_ERROR(connection_->CheckPartition(partition));
    INLOG_ASSIGN_OR_RETURN(const std::vector<CommittedOffset> found,
                           coordinator_.Committed({partition}));
    return found.empty() ? std::nullopt : std::optional(found.front());
  }

  absl::Status Commit() override { return Store(std::nullopt, std::nullopt); }
  absl::Status Commit(std::vector<CommittedOffset> offsets) override {
    return Store(std::move(offsets), std::nullopt);
  }
  absl::Status CommitAsync(DoneCallback done) override {
    return Store(std::nullopt, std::move(done));
  }
  absl::Status CommitAsync(std::vector<CommittedOffset> offsets, DoneCallback done) override {
    return Store(std::move(offsets), std::move(done));
  }

  absl::Status Close() override {
    if (closed_) return absl::OkStatus();
    INLOG_RETURN_IF_ERROR(EnterOutsideCallback("close"));
    wakeup_->Disconnect();
    const absl::Status quit = coordinator_.Quit();
    closed_ = true;
    return quit;
  }

  absl::StatusOr<std::shared_ptr<TransactionConsumerLink>> Link(
      const Connection& connection) override {
    if (&connection != connection_.get()) return Misuse(kForeignConsumer);
    INLOG_RETURN_IF_ERROR(Enter());
    return coordinator_.Link();
  }

 private:
  absl::Status Enter() { return closed_ ? ConsumerClosed() : coordinator_.RewindIfDue(); }
  absl::Status EnterOutsideCallback(std::string_view step) {
    return coordinator_.in_callback() ? InRebalanceCallback(step) : Enter();
  }

  absl::StatusOr<PartitionFetchState*> Find(const TopicPartition& partition) {
    INLOG_RETURN_IF_ERROR(Enter());
    const auto found = coordinator_.fetch_states().find(partition);
    if (found != coordinator_.fetch_states().end()) return &found->second;
    return NotHeld(partition);
  }

  absl::Status SeekTo(const TopicPartition& partition, Offset OffsetRange::* end) {
    INLOG_ASSIGN_OR_RETURN(PartitionFetchState * fetch_state, Find(partition));
    INLOG_ASSIGN_OR_RETURN(const OffsetRange offsets, Offsets(partition));
    return coordinator_.Seek(*fetch_state, offsets.*end);
  }

  absl::Status SetPaused(const TopicPartition& partition, bool paused) {
    INLOG_ASSIGN_OR_RETURN(PartitionFetchState * fetch_state, Find(partition));
    if (!paused && fetch_state->HasNews()) wakeup_->Wake();
    return fetch_state->paused == paused ? absl::OkStatus()
                                         : coordinator_.SetPaused(*fetch_state, paused);
  }

  absl::Status Store(const std::optional<std::vector<CommittedOffset>>& offsets,
                     std::optional<DoneCallback> done) {
    INLOG_RETURN_IF_ERROR(Enter());
    return coordinator_.Commit(offsets, std::move(done));
  }

  absl::Status Deal(Delivery& delivery) {
    for (auto& [name, fetch_state] : coordinator_.fetch_states()) {
      if (!fetch_state.paused && fetch_state.HasNews())
        INLOG_RETURN_IF_ERROR(fetch_state.Read(delivery));
    }
    return absl::OkStatus();
  }

  Records Finish(Delivery& delivery) {
    uncommitted_ |= !delivery.views.empty();
    return {std::move(delivery.views), std::move(delivery.owners)};
  }

  // Returns when a commit is next due.
  Instant AutoCommitIfDue() {
    if (!options_.auto_commit || !uncommitted_) return Instant::Never();
    const Instant now = connection_->scheduler().Now();
    if (now < auto_commit_due_) return auto_commit_due_;
    // An error is ignored, because the next commit covers these offsets too.
    coordinator_.Commit(std::nullopt, DoneCallback()).IgnoreError();
    uncommitted_ = false;
    auto_commit_due_ = now + options_.auto_commit_interval;
    return Instant::Never();
  }

  const std::shared_ptr<Connection> connection_;
  const ConsumerOptions options_;
  const std::shared_ptr<ConsumerWakeup> wakeup_;
  ConsumerCoordinator coordinator_;
  std::atomic<bool> woken_{false};
  bool closed_ = false;
  bool uncommitted_ = false;
  Instant auto_commit_due_ = connection_->scheduler().Now() + options_.auto_commit_interval;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Consumer>> MakeConsumer(
    const std::shared_ptr<Connection>& connection, const ConsumerOptions& options) {
  INLOG_RETURN_IF_ERROR(CheckConsumerOptions(options));
  if (!BuiltInAssignor(options.assignor.name))
    return Unsupported("the application's own assignor " + Quoted(options.assignor.name));
  if (options.rebalance_protocol != RebalanceProtocol::kIncremental ||
      !options.fallback_assignors.empty() || options.replace_instance)
    return Unsupported("a rebalance_protocol, fallback_assignors or replace_instance");
  return GuardConsumer(std::make_unique<KafkaConsumer>(connection, options),
                       connection->NewGuard());
}

}  // namespace inlog::internal::kafka
