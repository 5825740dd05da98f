// The part of a ShareConsumer that is the same in every kind of engine: the guards, and the
// acknowledgements that wait for a commit.
#include "absl/cleanup/cleanup.h"
#include "base/handle.h"
#include "client/contract.h"
#include "client/share/share_session.h"

namespace inlog::internal {
namespace {

class GuardedShareConsumer : public ShareConsumer {
  template <typename Call>
  std::invoke_result_t<const Call&> Run(const Call& call) {
    return guard_.Run(this, [&]() -> std::invoke_result_t<const Call&> {
      if (closed_) return ConsumerClosed();
      return call();
    });
  }

 public:
  static constexpr const char* kDestroyedInUse =
      "a share consumer was destroyed while another thread was in its Poll";

  GuardedShareConsumer(std::unique_ptr<ShareSession> session, std::string group, MemberToken token,
                       std::shared_ptr<ClientContext> context)
      : context_(std::move(context)),
        session_(std::move(session)),
        group_(std::move(group)),
        token_(token) {}
  ~GuardedShareConsumer() override {
    if (!closed_ && !guard_.stop().happened())
      guard_.stop().Survive([this] { session_->Leave(/*died=*/false); });
  }

  bool IsInUse() const { return polling_; }
  AcceptedRecords NoneAccepted() const { return {group_, token_}; }

  absl::Status Subscribe(std::vector<std::string> topics) override {
    return Run([&] {
      if (topics.empty()) return Error(Reason::kInvalidArgument, "Subscribe needs a topic");
      return session_->Subscribe(std::move(topics));
    });
  }

  Result<ShareRecords> Poll(absl::Duration timeout, const SharePollOptions& options) override {
    return Run([&]() -> absl::StatusOr<ShareRecords> {
      if (polling_.exchange(true)) return Misuse("another thread is polling this share consumer");
      const absl::Cleanup end = [this] { polling_ = false; };
      if (HasPending()) INLOG_RETURN_IF_ERROR(SendPending(/*durably=*/true));
      return session_->Poll(timeout, options);
    });
  }
  void Wake() override {
    if (!guard_.in_child_process()) guard_.stop().Survive([this] { session_->Wake(); });
  }

  absl::Status Acknowledge(std::span<const ShareRecord> records,
                           const Acknowledgement& acknowledgement) override {
    return Run([&] {
      const auto& [type, error, delay] = acknowledgement;
      const ShareAck model{.type = static_cast<ShareAck::Type>(type),
                           .delay = delay,
                           .error = error.ok() ? ErrorWithoutCause(type) : ErrorText(error)};
      const ScopedLock lock(mutex_);
      return AddAcks(records, model, pending_);
    });
  }

  absl::Status Renew(std::span<const ShareRecord> records) override {
    return Run([&] {
      std::vector<ShareAck> acks;
      INLOG_RETURN_IF_ERROR(AddAcks(records, {.type = ShareAck::Type::kRenew}, acks));
      return session_->Acknowledge(acks, /*durably=*/false);
    });
  }

  absl::Status Commit() override {
    return Run([&] { return SendPending(/*durably=*/true); });
  }
  absl::Status CommitAsync() override {
    return Run([&] { return SendPending(/*durably=*/false); });
  }

  absl::Status Close() override {
    return guard_.Run(this, [&] {
      if (closed_.exchange(true)) return absl::OkStatus();
      absl::Status closed = HasPending() ? SendPending(/*durably=*/false) : absl::OkStatus();
      session_->Leave(/*died=*/false);
      // A consumer that never subscribed has nothing to store.
      const absl::Status stored = session_->Acknowledge({}, /*durably=*/true);
      return stored.ok() || ReasonOf(stored) == Reason::kMisuse ? closed : stored;
    });
  }

 private:
  static const char* ErrorWithoutCause(Acknowledgement::Type type) {
    if (type == Acknowledgement::Type::kRelease) return "it was released";
    return type == Acknowledgement::Type::kReject ? "it was rejected" : "";
  }

  bool HasPending() {
    const ScopedLock lock(mutex_);
    return !pending_.empty();
  }

  absl::Status SendPending(bool durably) {
    // Otherwise a Commit could return while another thread is still sending its acknowledgements.
    INLOG_ASSIGN_OR_RETURN(const Mutex::Guard turn, sending_.Lock());
    ScopedLock lock(mutex_);
    const std::vector<ShareAck> acks = std::exchange(pending_, {});
    lock.unlock();
    return session_->Acknowledge(acks, durably);
  }

  const std::shared_ptr<ClientContext> context_;
  const CallGuard guard_{context_->env.out_of_memory};
  const std::unique_ptr<ShareSession> session_;
  const std::string group_;
  const MemberToken token_;
  std::atomic<bool> polling_{false};
  std::atomic<bool> closed_{false};
  Mutex sending_{*context_->runtime, "another commit of a share consumer"};

  std::mutex mutex_;
  std::vector<ShareAck> pending_ INLOG_GUARDED_BY(mutex_);
};

}  // namespace

absl::Status AddAcks(std::span<const ShareRecord> records, const ShareAck& model,
                     std::vector<ShareAck>& acks) {
  const auto is_like_model = [&](const ShareAck& ack) {
    return ack.type == model.type && ack.delay == model.delay && ack.error == model.error;
  };
  ShareAck* last = !acks.empty() && is_like_model(acks.back()) ? &acks.back() : nullptr;
  for (const ShareRecord& record : records) {
    if (record.topic_id == nullptr)
      return Misuse("only a record that a share consumer has polled can be acknowledged");
    if (last != nullptr && last->offsets.end == record.offset &&
        last->leader_epoch == record.leader_epoch &&
        last->delivery_count == record.delivery_count &&
        last->partition.second == record.partition && last->partition.first == *record.topic_id) {
      ++last->offsets.end;
      continue;
    }
    last = &acks.emplace_back(model);
    last->partition = {*record.topic_id, record.partition};
    last->offsets = {record.offset, record.offset + 1};
    last->leader_epoch = record.leader_epoch;
    last->delivery_count = record.delivery_count;
  }
  return absl::OkStatus();
}

std::unique_ptr<ShareConsumer> MakeShareConsumer(std::unique_ptr<ShareSession> session,
                                                 std::string group, MemberToken token,
                                                 std::shared_ptr<ClientContext> context) {
  return MakeHandle<GuardedShareConsumer>(std::move(session), std::move(group), token,
                                          std::move(context));
}

absl::StatusOr<AcceptedRecords> AcceptedBy(ShareConsumer& consumer,
                                           std::span<const ShareRecord> records) {
  const auto* const guarded = dynamic_cast<const GuardedShareConsumer*>(&consumer);
  if (guarded == nullptr) return Misuse(kForeignConsumer);
  AcceptedRecords accepted = guarded->NoneAccepted();
  INLOG_RETURN_IF_ERROR(AddAcks(records, {}, accepted.acks));
  return accepted;
}

}  // namespace inlog::internal
