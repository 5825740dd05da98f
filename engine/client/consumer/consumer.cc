#include "broker/signal_watcher.h"
#include "client/consumer/consumer_coordinator.h"
#include "client/consumer/fetcher.h"
#include "client/consumer/spinner.h"
#include "client/contract.h"
#include "client/guards/guarded_consumer.h"
#include "client/handles.h"

namespace inlog::internal {
namespace {

constexpr absl::Duration kFailoverMax = absl::Seconds(10);

Records ToRecords(RecordSink& sink) { return {std::move(sink.views), std::move(sink.owners)}; }

// The engine's Consumer. It relies on a Fetcher to read and on a ConsumerCoordinator for its group
// and commits. Only Wake may be called from another thread.
class EngineConsumer final : public Consumer, public LinkableConsumer, public ResumableConsumer {
 public:
  EngineConsumer(Client client, ConsumerOptions options)
      : client_(std::move(client)),
        options_(std::move(options)),
        wakeup_(ConsumerWakeup::Make(client_.context(), client_.shared_runtime(),
                                     client_.can_write() ? &client_.coordinator() : nullptr,
                                     options_.on_ready)),
        fetcher_(wakeup_),
        coordinator_(client_, options_, fetcher_, wakeup_) {}

  ~EngineConsumer() override {
    wakeup_->Disconnect();
    OutOfMemoryStop& stop = *client_.context().env.out_of_memory;
    if (stop.happened()) return;
    // A killed client cannot tell its group that it left, so it keeps its place until it times out.
    stop.Survive([&] { coordinator_.Leave(/*keep_place=*/is_static() || client_.killed()); });
  }

  absl::Status Subscribe(std::vector<std::string> topics, RebalanceCallbacks callbacks) override {
    INLOG_RETURN_IF_ERROR(EnterOutsideCallback("subscribe"));
    if (topics.empty()) return Unsubscribe();
    return coordinator_.Subscribe(Subscription(std::move(topics)), std::move(callbacks));
  }

  absl::Status SubscribePattern(std::string_view pattern, RebalanceCallbacks callbacks) override {
    INLOG_RETURN_IF_ERROR(EnterOutsideCallback("subscribe"));
    INLOG_ASSIGN_OR_RETURN(Subscription subscription, Subscription::Pattern(pattern));
    return coordinator_.Subscribe(std::move(subscription), std::move(callbacks));
  }

  absl::Status Assign(std::vector<TopicPartition> partitions) override {
    INLOG_RETURN_IF_ERROR(EnterOutsideCallback("assign"));
    return coordinator_.Assign(partitions);
  }

  absl::Status Unsubscribe() override {
    INLOG_RETURN_IF_ERROR(EnterOutsideCallback("unsubscribe"));
    return coordinator_.Quit(/*keep_place=*/false);
  }

  std::vector<TopicPartition> assignment() const override { return fetcher_.names(); }

  absl::StatusOr<GroupMetadata> GetGroupMetadata() override {
    INLOG_RETURN_IF_ERROR(CheckOpen());
    INLOG_RETURN_IF_ERROR(CheckHasGroup(options_));
    if (coordinator_.session() == nullptr) return GroupMetadata{.group = options_.group};
    return client_.coordinator().MetadataOf(*coordinator_.session());
  }

  Result<Records> Poll(absl::Duration timeout) override {
    INLOG_RETURN_IF_ERROR(EnterOutsideCallback(kStepPoll));
    INLOG_RETURN_IF_ERROR(coordinator_.TakeRestoreFailure());
    if (coordinator_.session() == nullptr && fetcher_.empty()) return Misuse(kNothingToPoll);
    if (wakeup_->has_callback()) wakeup_->Disarm();
    RecordSink sink{
        .records_left = options_.max_poll_records,
        .bytes_left = static_cast<int64_t>(std::min<size_t>(options_.max_poll_bytes, INT64_MAX))};
    const bool may_spin = timeout > absl::ZeroDuration() && !client_.context().env.yields;
    if (may_spin) spinner_.LetRecordsGather(client_.runtime());
    const absl::Status polled = PollInto(sink, timeout);
    if (may_spin && !sink.views.empty() && !sink.full() && fetcher_.HasNews())
      spinner_.NoteBusyWriter(client_.runtime().Now());
    if (!polled.ok() || !sink.views.empty() || !wakeup_->has_callback()) NotePoll();
    INLOG_RETURN_IF_ERROR(polled);
    uncommitted_ |= !sink.views.empty();
    return ToRecords(sink);
  }

  void Wake() override {
    woken_.store(true);
    wakeup_->Wake();
  }

  absl::Status Seek(const TopicPartition& partition, Offset offset) override {
    INLOG_ASSIGN_OR_RETURN(PartitionFetchState * fetch_state, FindToSeek(partition));
    return fetch_state->Seek(offset);
  }

  absl::Status Seek(const TopicPartition& partition, const Position& position) override {
    INLOG_ASSIGN_OR_RETURN(PartitionFetchState * fetch_state, FindToSeek(partition));
    return fetch_state->Seek(position);
  }

  absl::Status SeekToTime(const TopicPartition& partition, absl::Time time) override {
    INLOG_ASSIGN_OR_RETURN(PartitionFetchState * fetch_state, FindToSeek(partition));
    // Read the end first, so that a record which arrives during the search is not skipped.
    const Offset end = EndOf(*fetch_state);
    INLOG_ASSIGN_OR_RETURN(
        const std::optional<Offset> offset,
        internal::OffsetForTime(*fetch_state->partition(), time, options_.isolation));
    return fetch_state->Seek(offset.value_or(end));
  }

  absl::Status SeekToBeginning(const TopicPartition& partition) override {
    INLOG_ASSIGN_OR_RETURN(PartitionFetchState * fetch_state, FindToSeek(partition));
    INLOG_ASSIGN_OR_RETURN(const OffsetRange offsets, fetch_state->partition()->offsets());
    return fetch_state->Seek(offsets.start);
  }

  absl::Status SeekToEnd(const TopicPartition& partition) override {
    INLOG_ASSIGN_OR_RETURN(PartitionFetchState * fetch_state, FindToSeek(partition));
    return fetch_state->Seek(EndOf(*fetch_state));
  }

  absl::StatusOr<Position> GetPosition(const TopicPartition& partition) override {
    INLOG_RETURN_IF_ERROR(Enter("position"));
    INLOG_ASSIGN_OR_RETURN(const PartitionFetchState* fetch_state, fetcher_.Find(partition));
    INLOG_RETURN_IF_ERROR(fetch_state->partition()->status());
    if (fetch_state->awaits_start()) {
      // Only a leader knows where reading starts.
      Runtime& runtime = client_.runtime();
      if (!fetch_state->partition()->leader().ok()) {
        INLOG_RETURN_IF_ERROR(
            AwaitLeader(*fetch_state->partition(), runtime, runtime.Now() + kFailoverMax));
      }
      INLOG_RETURN_IF_ERROR((*fetcher_.FindToSeek(partition))->FollowLeader());
    }
    return fetch_state->position();
  }

  absl::StatusOr<int64_t> Lag(const TopicPartition& partition) override {
    INLOG_ASSIGN_OR_RETURN(const Position position, GetPosition(partition));
    return std::max<int64_t>(0, EndOf(**fetcher_.Find(partition)) - position.offset);
  }

  absl::Status Pause(const TopicPartition& partition) override {
    INLOG_RETURN_IF_ERROR(Enter("pause"));
    return fetcher_.SetPaused(partition, true);
  }

  absl::Status Resume(const TopicPartition& partition) override {
    INLOG_RETURN_IF_ERROR(Enter("resume"));
    return fetcher_.SetPaused(partition, false);
  }

  absl::Status ReportStuck(const StuckRecord& record) override {
    INLOG_RETURN_IF_ERROR(CheckOpen());
    return coordinator_.ReportStuck(record);
  }

  absl::StatusOr<OffsetRange> Offsets(const TopicPartition& partition) override {
    INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<ReadablePartition> found, FindAny(partition));
    return found->offsets(options_.isolation);
  }

  absl::StatusOr<std::optional<Offset>> OffsetForTime(const TopicPartition& partition,
                                                      absl::Time time) override {
    INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<ReadablePartition> found, FindAny(partition));
    return internal::OffsetForTime(*found, time, options_.isolation);
  }

  Result<Records> Read(const TopicPartition& partition, OffsetRange range) override {
    INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<ReadablePartition> found, FindAny(partition));
    INLOG_RETURN_IF_ERROR(CheckIsRange(range));
    PartitionFetchState fetch_state(found, std::nullopt, StartFrom::kNowhere, options_.isolation);
    INLOG_ASSIGN_OR_RETURN(const OffsetRange offsets, found->offsets(options_.isolation));
    INLOG_RETURN_IF_ERROR(fetch_state.Seek(std::clamp(range.start, offsets.start, offsets.end)));
    RecordSink sink{.spare_bytes = 0};
    Runtime& runtime = client_.runtime();
    for (const Instant deadline = runtime.Now() + kFailoverMax;;) {
      INLOG_RETURN_IF_ERROR(fetch_state.Read(sink, range.end));
      const Offset reached = fetch_state.position()->offset;
      if (reached >= std::min(range.end, offsets.end)) break;
      if (!found->leader().ok() || fetch_state.HasNews()) {
        INLOG_RETURN_IF_ERROR(AwaitLeader(*found, runtime, deadline));
      } else if (reached >= found->DecidedEnd(options_.isolation)) {
        break;
      } else if (runtime.HasReached(deadline)) {
        return Error(Reason::kTimedOut, "the new leader of %s still lacks a transaction's marker",
                     partition.ToString());
      } else {
        INLOG_RETURN_IF_ERROR(runtime.Sleep(absl::Milliseconds(1)));
      }
    }
    if (sink.views.size() < sink.views.capacity() / 2) sink.views.shrink_to_fit();
    return ToRecords(sink);
  }

  absl::StatusOr<std::optional<CommittedOffset>> Committed(
      const TopicPartition& partition) override {
    INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<ReadablePartition> found, FindAny(partition));
    const std::optional<OffsetRow> row = client_.reader().FindCommitted(options_.group, *found);
    if (!row) return std::nullopt;
    return CommittedOffset{partition, ResumeOffset(*row, *found), row->metadata};
  }

  absl::Status Commit() override {
    INLOG_RETURN_IF_ERROR(CheckOpen());
    return coordinator_.Commit(coordinator_.Positions(fetcher_.names()));
  }

  absl::Status Commit(std::vector<CommittedOffset> offsets) override {
    INLOG_RETURN_IF_ERROR(CheckOpen());
    INLOG_ASSIGN_OR_RETURN(auto commits, coordinator_.Resolve(std::move(offsets)));
    return coordinator_.Commit(std::move(commits));
  }

  absl::Status CommitAsync(DoneCallback done) override {
    INLOG_RETURN_IF_ERROR(CheckOpen());
    return coordinator_.CommitAsync(coordinator_.Positions(fetcher_.names()), std::move(done));
  }

  absl::Status CommitAsync(std::vector<CommittedOffset> offsets, DoneCallback done) override {
    INLOG_RETURN_IF_ERROR(CheckOpen());
    INLOG_ASSIGN_OR_RETURN(auto commits, coordinator_.Resolve(std::move(offsets)));
    return coordinator_.CommitAsync(std::move(commits), std::move(done));
  }

  absl::Status Close() override {
    if (closed_) return absl::OkStatus();
    const absl::Status entered = EnterOutsideCallback("close");
    if (coordinator_.in_callback()) return entered;
    wakeup_->Disconnect();
    const absl::Status quit =
        entered.ok() ? coordinator_.Quit(/*keep_place=*/is_static()) : entered;
    closed_ = true;
    return quit;
  }

  absl::StatusOr<std::shared_ptr<TransactionConsumerLink>> Link(const Core& core) override {
    if (&core != &client_.context()) return Misuse(kForeignConsumer);
    INLOG_RETURN_IF_ERROR(CheckOpen());
    return coordinator_.Link();
  }

  absl::Status Restore(int64_t resume_token, bool keeps_place,
                       std::optional<Subscription> subscription, RebalanceCallbacks callbacks,
                       const ConsumerProgress& progress) override {
    uncommitted_ = !progress.held.empty();
    return coordinator_.Restore(resume_token, keeps_place, std::move(subscription),
                                std::move(callbacks), progress);
  }
  ConsumerProgress TakeProgress() override { return coordinator_.TakeProgress(); }
  void Rewind() override { coordinator_.Rewind(); }

 private:
  bool is_static() const { return !options_.instance_id.empty(); }

  Offset EndOf(const PartitionFetchState& fetch_state) const {
    return std::max(fetch_state.partition()->start_offset(),
                    fetch_state.partition()->DecidedEnd(options_.isolation));
  }

  // Calls start here, so that they first apply any rewind that an aborted transaction asked for.
  absl::Status CheckOpen() {
    coordinator_.RewindIfDue();
    return closed_ ? ConsumerClosed() : absl::OkStatus();
  }

  absl::Status Enter(std::string_view step) {
    INLOG_RETURN_IF_ERROR(CheckOpen());
    return client_.Enter(step);
  }

  absl::Status EnterOutsideCallback(std::string_view step) {
    if (!coordinator_.in_callback()) return Enter(step);
    return InRebalanceCallback(step);
  }

  absl::StatusOr<PartitionFetchState*> FindToSeek(const TopicPartition& partition) {
    INLOG_RETURN_IF_ERROR(Enter("seek"));
    INLOG_ASSIGN_OR_RETURN(PartitionFetchState * fetch_state, fetcher_.FindToSeek(partition));
    INLOG_RETURN_IF_ERROR(fetch_state->partition()->status());
    uncommitted_ = true;
    return fetch_state;
  }

  absl::StatusOr<std::shared_ptr<ReadablePartition>> FindAny(const TopicPartition& partition) {
    INLOG_RETURN_IF_ERROR(Enter("look up"));
    return client_.reader().FindPartition(partition);
  }

  void NotePoll() {
    if (coordinator_.session() != nullptr) client_.coordinator().NotePoll(coordinator_.session());
  }

  absl::Status PollInto(RecordSink& sink, absl::Duration timeout) {
    std::optional<Instant> deadline;
    while (true) {
      const Signal::Ticket ticket = wakeup_->signal().ticket();
      coordinator_.RewindIfDue();
      const std::shared_ptr<MemberSession>& session = coordinator_.session();
      if (session != nullptr && session->changed()) [[unlikely]] {
        NotePoll();
        INLOG_RETURN_IF_ERROR(coordinator_.Reconcile());
        uncommitted_ = true;
        continue;
      }
      const Instant commit_due = AutoCommitIfDue();
      const bool woken = woken_.load() && woken_.exchange(false);
      if (!woken) INLOG_RETURN_IF_ERROR(fetcher_.Fill(sink, /*skip_deleted=*/session != nullptr));
      const bool progressed = fetcher_.TakeProgress();
      if (!sink.views.empty()) {
        spinner_.NoteRecords();
        return absl::OkStatus();
      }

      bool expired =
          woken || timeout <= absl::ZeroDuration() || (progressed && options_.return_on_progress);
      Instant now;
      if (!expired) {
        now = client_.runtime().Now();
        if (!deadline) deadline = now + timeout;
        expired = now >= *deadline;
      }
      if (expired && !wakeup_->has_callback()) return absl::OkStatus();
      if (!expired && spinner_.Pause(client_.runtime())) continue;
      const bool drained = fetcher_.WatchAll();
      if (!drained && !expired) continue;
      if (session != nullptr) session->BeginWaiting();
      if (expired) {
        // Commit now, because an event loop may not poll again for a long time.
        if (commit_due != Instant::Never()) AutoCommit();
        wakeup_->Arm(ticket, session);
        if (!drained) wakeup_->Wake();
        return absl::OkStatus();
      }
      const absl::Status waited =
          client_.runtime().Wait(wakeup_->signal(), ticket, std::min(*deadline, commit_due));
      if (!absl::IsDeadlineExceeded(waited)) INLOG_RETURN_IF_ERROR(waited);
      if (!client_.context().env.yields) spinner_.NoteSleep(client_.runtime().Now() - now);
    }
  }

  // Returns when a commit is next due.
  Instant AutoCommitIfDue() {
    if (!options_.auto_commit || !uncommitted_) return Instant::Never();
    if (client_.runtime().Now() < auto_commit_due_) return auto_commit_due_;
    AutoCommit();
    return Instant::Never();
  }

  void AutoCommit() {
    coordinator_.AutoCommit();
    uncommitted_ = false;
    auto_commit_due_ = client_.runtime().Now() + options_.auto_commit_interval;
  }

  const Client client_;
  const ConsumerOptions options_;
  const std::shared_ptr<ConsumerWakeup> wakeup_;
  Fetcher fetcher_;
  ConsumerCoordinator coordinator_;
  Spinner spinner_;
  std::atomic<bool> woken_{false};
  bool closed_ = false;
  // A position may have moved since the last automatic commit.
  bool uncommitted_ = false;
  Instant auto_commit_due_ = client_.runtime().Now() + options_.auto_commit_interval;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Consumer>> MakeConsumer(const Client& client,
                                                       ConsumerOptions options) {
  INLOG_RETURN_IF_ERROR(client.Enter("new consumer"));
  INLOG_RETURN_IF_ERROR(CheckConsumerOptions(options));
  return GuardConsumer(std::make_unique<EngineConsumer>(client, std::move(options)),
                       client.NewGuard());
}

}  // namespace inlog::internal
