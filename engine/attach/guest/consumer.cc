#include "absl/cleanup/cleanup.h"
#include "attach/guest/remote_consumer.h"
#include "client/contract.h"
#include "client/guards/guarded_consumer.h"

namespace inlog::internal {
namespace {

// A guest's Consumer. The holder's consumer does the work, and checks most of the calls.
class AttachedConsumer final : public Consumer, public AttachedConsumerLink {
  // Returns `call()`, which may use the remote consumer.
  template <typename Call>
  std::invoke_result_t<const Call&> Run(const Call& call) {
    remote_->CarryOutPendingCommit();
    if (closed_) return ConsumerClosed();
    INLOG_RETURN_IF_ERROR(attachment_.Enter());
    return remote_->InTurn(call);
  }
  template <auto kMethod, typename... Arguments>
  ResultOf<kMethod> CallHolder(IfInDoubt if_in_doubt, const Arguments&... arguments) {
    return remote_->WithHolder(if_in_doubt, [&](const std::shared_ptr<HolderLink>& link) {
      return remote_->CallOn<kMethod>(*link, arguments...);
    });
  }
  // The next holder starts from the state before the call, so the call can be repeated there.
  template <auto kMethod, typename... Arguments>
  ResultOf<kMethod> Call(const Arguments&... arguments) {
    return Run([&] { return CallHolder<kMethod>(IfInDoubt::kRepeat, arguments...); });
  }
  template <auto kMethod, typename... Arguments>
  absl::Status Store(const Arguments&... arguments) {
    return Run([&] {
      INLOG_RETURN_IF_ERROR(CheckMayCommit(remote_->options(), remote_->in_transaction));
      return CallHolder<kMethod>(IfInDoubt::kFail, arguments...);
    });
  }

 public:
  explicit AttachedConsumer(std::shared_ptr<RemoteConsumer> remote)
      : remote_(std::move(remote)), attachment_(remote_->attachment()) {}

  ~AttachedConsumer() override {
    remote_->wakeup().Disconnect();
    OutOfMemoryStop& stop = *attachment_.env.out_of_memory;
    if (stop.happened()) return;
    stop.Survive([this] {
      remote_->CarryOutPendingCommit();
      Destroy();
    });
  }

  absl::Status Open() {
    return Run([&] {
      return remote_->WithHolder(IfInDoubt::kRepeat,
                                 [](const auto& /*link*/) { return absl::OkStatus(); });
    });
  }

  absl::Status Subscribe(std::vector<std::string> topics, RebalanceCallbacks callbacks) override {
    if (topics.empty()) return Unsubscribe();
    return Join({.topics = std::move(topics)}, std::move(callbacks));
  }
  absl::Status SubscribePattern(std::string_view pattern, RebalanceCallbacks callbacks) override {
    return Join({.pattern = std::string(pattern)}, std::move(callbacks));
  }
  absl::Status Assign(std::vector<TopicPartition> partitions) override {
    return Call<&Consumer::Assign>(partitions);
  }
  absl::Status Unsubscribe() override {
    return Run([&] {
      if (remote_->in_callback()) return InRebalanceCallback("unsubscribe");
      return Quit<&Consumer::Unsubscribe>();
    });
  }
  std::vector<TopicPartition> assignment() const override {
    using Names = absl::StatusOr<std::vector<TopicPartition>>;
    return remote_->InTurn([&] { return Names(remote_->assignment()); })
        .value_or(Names::value_type());
  }

  Result<Records> Poll(absl::Duration timeout) override {
    return Run([&]() -> Result<Records> {
      if (remote_->in_callback()) return InRebalanceCallback("poll");
      ConsumerWakeup& wakeup = remote_->wakeup();
      wakeup.Disarm();
      const Signal::Ticket ticket = wakeup.signal().ticket();
      bool holder_is_armed = false;
      INLOG_ASSIGN_OR_RETURN(std::string bytes,
                             Fetch(attachment_.runtime->Now() + timeout, holder_is_armed));
      if (bytes.empty() && wakeup.has_callback()) {
        wakeup.Arm(ticket, {});
        if (!holder_is_armed) wakeup.Wake();
      }
      std::vector<RecordView> views;
      std::vector<std::shared_ptr<const void>> owners;
      INLOG_RETURN_IF_ERROR(DecodeIncoming(std::move(bytes), views, owners));
      return Records(std::move(views), std::move(owners));
    });
  }

  void Wake() override {
    woken_ = true;
    remote_->wakeup().Wake();
    attachment_.Interrupt();
    if (polling_) remote_->WakeHolder();
  }

  absl::Status Seek(const TopicPartition& partition, Offset offset) override {
    return Call<kSeekToOffset>(partition, offset);
  }
  absl::Status Seek(const TopicPartition& partition, const Position& position) override {
    return Call<kSeekToPosition>(partition, position);
  }
  absl::Status SeekToTime(const TopicPartition& partition, absl::Time time) override {
    return Call<&Consumer::SeekToTime>(partition, time);
  }
  absl::Status SeekToBeginning(const TopicPartition& partition) override {
    return Call<&Consumer::SeekToBeginning>(partition);
  }
  absl::Status SeekToEnd(const TopicPartition& partition) override {
    return Call<&Consumer::SeekToEnd>(partition);
  }
  absl::StatusOr<Position> GetPosition(const TopicPartition& partition) override {
    return Call<&Consumer::GetPosition>(partition);
  }
  absl::StatusOr<int64_t> Lag(const TopicPartition& partition) override {
    return Call<&Consumer::Lag>(partition);
  }
  absl::Status Pause(const TopicPartition& partition) override {
    return Run([&] { return remote_->SetPaused(partition, true); });
  }
  absl::Status Resume(const TopicPartition& partition) override {
    return Run([&] { return remote_->SetPaused(partition, false); });
  }
  absl::Status ReportStuck(const StuckRecord& record) override {
    return Call<&Consumer::ReportStuck>(record);
  }
  absl::StatusOr<GroupMetadata> GetGroupMetadata() override {
    return Call<&Consumer::GetGroupMetadata>();
  }
  absl::StatusOr<OffsetRange> Offsets(const TopicPartition& partition) override {
    return Call<&Consumer::Offsets>(partition);
  }
  absl::StatusOr<std::optional<Offset>> OffsetForTime(const TopicPartition& partition,
                                                      absl::Time time) override {
    return Call<&Consumer::OffsetForTime>(partition, time);
  }
  absl::StatusOr<std::optional<CommittedOffset>> Committed(
      const TopicPartition& partition) override {
    return Call<&Consumer::Committed>(partition);
  }

  Result<Records> Read(const TopicPartition& partition, OffsetRange range) override {
    std::vector<RecordView> views;
    std::vector<std::shared_ptr<const void>> owners;
    do {
      INLOG_ASSIGN_OR_RETURN(RecordsPage page, Call<&ConsumerCalls::Read>(partition, range));
      INLOG_RETURN_IF_ERROR(DecodeIncoming(std::move(page.records), views, owners));
      range = page.rest;
    } while (range.start < range.end);
    return Records(std::move(views), std::move(owners));
  }

  absl::Status Commit() override { return Store<kCommitPositions>(); }
  absl::Status Commit(std::vector<CommittedOffset> offsets) override {
    return Store<kCommitOffsets>(offsets);
  }
  absl::Status CommitAsync(DoneCallback done) override {
    return StartCommit(std::nullopt, std::move(done));
  }
  absl::Status CommitAsync(std::vector<CommittedOffset> offsets, DoneCallback done) override {
    return StartCommit(std::move(offsets), std::move(done));
  }

  absl::Status Close() override {
    if (closed_) return absl::OkStatus();
    if (remote_->in_callback()) return InRebalanceCallback("close");
    remote_->wakeup().Disconnect();
    const absl::Status quit = Run([&] { return Quit<&Consumer::Close>(); });
    closed_ = true;
    Destroy();
    return quit;
  }

  absl::StatusOr<std::shared_ptr<RemoteConsumer>> Link(const Attachment& attachment) override {
    if (&attachment != &attachment_) return Misuse(kForeignConsumer);
    if (closed_) return ConsumerClosed();
    INLOG_RETURN_IF_ERROR(CheckMayJoinTransaction(remote_->options()));
    return remote_;
  }

 private:
  absl::Status Join(const SubscriptionRequest& subscription, RebalanceCallbacks callbacks) {
    return Run([&] {
      INLOG_RETURN_IF_ERROR(
          CallHolder<&ConsumerCalls::Subscribe>(IfInDoubt::kRepeat, subscription));
      remote_->SetSubscription(subscription, std::move(callbacks));
      return absl::OkStatus();
    });
  }

  // Unless a callback throws, the holder's consumer leaves its group even if its last commit fails.
  template <auto kMethod>
  absl::Status Quit() {
    bool answered = false;
    const absl::Status quit =
        remote_->WithHolder(IfInDoubt::kRepeat, [&](const std::shared_ptr<HolderLink>& link) {
          const absl::Status result = remote_->CallOn<kMethod>(*link);
          answered = !IsDisconnected(result);
          return result;
        });
    if (answered && !remote_->callback_threw()) remote_->SetSubscription(std::nullopt, {});
    return quit;
  }

  void Destroy() {
    const auto destroy = [this] {
      remote_->Destroy();
      return absl::OkStatus();
    };
    remote_->InTurn(destroy).IgnoreError();
  }

  // Returns no bytes at the deadline, and after a Wake. Sets `holder_is_armed` if a holder will
  // report the next records.
  absl::StatusOr<std::string> Fetch(Instant deadline, bool& holder_is_armed) {
    polling_ = true;
    const absl::Cleanup end = [this] { polling_ = false; };
    Runtime& runtime = *attachment_.runtime;
    for (std::shared_ptr<HolderLink> refused; !woken_.exchange(false);) {
      INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<HolderLink> link,
                             attachment_.AwaitLink(refused.get(), deadline, &woken_));
      // Without a holder there is nothing to report, and the next holder wakes the consumer.
      holder_is_armed = true;
      if (link == nullptr) {
        woken_ = false;
        break;
      }
      absl::StatusOr<std::string> polled = std::string();
      if (const absl::Status bound = remote_->BindTo(link); !bound.ok()) {
        polled = bound;
      } else if (woken_) {
        // The holder did not know the consumer yet, so the notice of that Wake was lost.
        holder_is_armed = false;
        continue;
      } else {
        const absl::Duration left =
            deadline == Instant::Never() ? absl::InfiniteDuration() : deadline - runtime.Now();
        polled = remote_->CallOn<&ConsumerCalls::Poll>(*link, left);
      }
      if (IsDisconnected(polled.status()) && !remote_->callback_threw()) {
        refused = link;
      } else if (!polled.ok() || !polled->empty() || runtime.Now() >= deadline ||
                 remote_->options().return_on_progress) {
        if (polled.ok() && polled->empty()) woken_ = false;
        return polled;
      }
    }
    return std::string();
  }

  absl::Status StartCommit(const std::optional<std::vector<CommittedOffset>>& offsets,
                           DoneCallback done) {
    const auto start = [&](const DoneCallback& complete) {
      return remote_->WithHolder(IfInDoubt::kFail, [&](const std::shared_ptr<HolderLink>& link) {
        return link->StartCommit(complete, [&](int64_t request) {
          return remote_->CallOn<&ConsumerCalls::CommitAsync>(*link, offsets, request);
        });
      });
    };
    return Run([&] {
      INLOG_RETURN_IF_ERROR(CheckMayCommit(remote_->options(), remote_->in_transaction));
      return remote_->wakeup().callbacks().StartAsync("a CommitAsync callback", std::move(done), 0,
                                                      start);
    });
  }

  const std::shared_ptr<RemoteConsumer> remote_;
  Attachment& attachment_;
  std::atomic<bool> woken_{false};
  std::atomic<bool> polling_{false};
  bool closed_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Consumer>> MakeConsumer(
    const std::shared_ptr<Attachment>& attachment, ConsumerOptions options) {
  INLOG_RETURN_IF_ERROR(CheckConsumerOptions(options));
  const auto remote = std::make_shared<RemoteConsumer>(attachment, std::move(options));
  INLOG_RETURN_IF_ERROR(attachment->Register(remote->number(), remote));
  auto consumer = std::make_unique<AttachedConsumer>(remote);
  INLOG_RETURN_IF_ERROR(consumer->Open());
  return GuardConsumer(std::move(consumer), attachment->NewGuard());
}

}  // namespace inlog::internal
