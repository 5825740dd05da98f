#include "client/share/share_session.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "client/contract.h"
#include "client/handles.h"

namespace inlog::internal {
namespace {

class EngineShareSession final : public ShareSession {
 public:
  EngineShareSession(Client client, ShareConsumerOptions options, MemberToken token, bool in_guest)
      : client_(std::move(client)),
        options_(std::move(options)),
        token_(token),
        member_(std::make_shared<ShareMember>(
            ShareMemberRow{options_.group, token, options_.client_id}, in_guest)) {}

  absl::Status Subscribe(std::vector<std::string> topics) override {
    INLOG_RETURN_IF_ERROR(client_.Enter("subscribe"));
    std::ranges::sort(topics);
    topics.erase(std::unique(topics.begin(), topics.end()), topics.end());
    for (const std::string& topic : topics)
      INLOG_RETURN_IF_ERROR(client_.FindOrCreateTopic(topic).status());
    // Report a misspelt name now, and not when the first record fails.
    if (const std::string& letters = options_.settings.dead_letter_topic; !letters.empty()) {
      INLOG_RETURN_IF_ERROR(
          WithContext(client_.FindOrCreateTopic(letters).status(), "dead_letter_topic"));
    }
    const auto join = [&](const std::shared_ptr<ShareGroup>& group) {
      INLOG_RETURN_IF_ERROR(group->Join(member_, options_.settings, std::move(topics)));
      const ScopedLock lock(mutex_);
      group_ = group;
      return absl::OkStatus();
    };
    return client_.core().shares.Change(options_.group, client_.runtime(), join);
  }

  absl::StatusOr<ShareRecords> Poll(absl::Duration timeout,
                                    const SharePollOptions& options) override {
    INLOG_RETURN_IF_ERROR(client_.Enter(kStepPoll));
    if (options.max_records == 0)
      return Error(Reason::kInvalidArgument, "max_records must be at least 1");
    INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<ShareGroup> group, Joined());
    INLOG_ASSIGN_OR_RETURN(Acquired acquired, Await(*group, timeout, options));
    if (acquired.store_first) {
      client_.context().env.RarePath("acquisition stored first");
      if (const absl::Status stored = Store(*group); !stored.ok()) {
        std::vector<ShareAck> acks;
        INLOG_RETURN_IF_ERROR(AddAcks(acquired.records, {.type = ShareAck::Type::kPostpone}, acks));
        group->Acknowledge(token_, acks).IgnoreError();
        return WithMayBeWritten(stored, false);
      }
    }
    return ShareRecords(std::move(acquired.records), std::move(acquired.owners));
  }

  void Wake() override {
    woken_ = true;
    member_->signal.Notify();
  }

  absl::Status Acknowledge(const std::vector<ShareAck>& acks, bool durably) override {
    INLOG_RETURN_IF_ERROR(client_.Enter(kStepCommit));
    INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<ShareGroup> group, Joined());
    const absl::Status applied = group->Acknowledge(token_, acks);
    if (!durably) return applied;
    const Instant started = client_.runtime().Now();
    INLOG_RETURN_IF_ERROR(WithMayBeWritten(Store(*group)));
    client_.context().env.meters->commit.Note(client_.runtime().Now() - started);
    INLOG_RETURN_IF_ERROR(client_.Acknowledge(kStepCommitted));
    return applied;
  }

  void Leave(bool died) override {
    if (const auto group = Joined(); group.ok())
      (*group)->Leave(*member_, died || client_.killed());
  }

 private:
  absl::StatusOr<std::shared_ptr<ShareGroup>> Joined() {
    const ScopedLock lock(mutex_);
    if (group_ != nullptr) return group_;
    return Misuse("the share consumer has not joined its group: Subscribe first");
  }

  absl::Status Store(ShareGroup& group) {
    return client_.AwaitStored([&](CommitDone done) { return group.Store(std::move(done)); });
  }

  absl::StatusOr<Acquired> Await(ShareGroup& group, absl::Duration timeout,
                                 const SharePollOptions& options) {
    Runtime& runtime = client_.runtime();
    std::optional<Instant> deadline;
    const absl::Cleanup end = [&] {
      if (deadline) group.EndWaiting(*member_);
    };
    while (true) {
      const Signal::Ticket ticket = member_->signal.ticket();
      if (woken_.load() && woken_.exchange(false)) return Acquired();
      absl::StatusOr<Acquired> acquired = group.Acquire(*member_, options);
      if (!acquired.ok() || !acquired->records.empty()) {
        deadline.reset();
        return acquired;
      }
      if (!deadline) deadline = runtime.Now() + timeout;
      if (timeout <= absl::ZeroDuration()) return acquired;
      const absl::Status waited = runtime.Wait(member_->signal, ticket, *deadline);
      if (absl::IsDeadlineExceeded(waited)) return acquired;
      INLOG_RETURN_IF_ERROR(waited);
    }
  }

  const Client client_;
  const ShareConsumerOptions options_;
  const MemberToken token_;
  const std::shared_ptr<ShareMember> member_;
  std::atomic<bool> woken_{false};

  std::mutex mutex_;
  std::shared_ptr<ShareGroup> group_ INLOG_GUARDED_BY(mutex_);
};

}  // namespace

absl::Status CheckShareOptions(const ShareConsumerOptions& options) {
  const ShareGroupSettings& settings = options.settings;
  INLOG_RETURN_IF_ERROR(CheckGroupName(options.group));
  INLOG_RETURN_IF_ERROR(CheckRetryPolicy(settings.retry));
  if (settings.lock_duration < absl::Milliseconds(1) ||
      settings.lock_duration > absl::Hours(24) * 366)
    return Error(Reason::kInvalidArgument, "lock_duration must be from 1 ms to 1 year");
  if (settings.max_unfinished_records < 1 || settings.max_unfinished_records > 1'000'000)
    return Error(Reason::kInvalidArgument, "max_unfinished_records must be from 1 to 1,000,000");
  if (options.client_id.size() > 255)
    return Error(Reason::kInvalidArgument, "client_id may have up to 255 bytes");
  return absl::OkStatus();
}

MemberToken NewMemberToken(Scheduler& scheduler) {
  return static_cast<MemberToken>(scheduler.Random() >> 1) | 1;
}

absl::StatusOr<std::unique_ptr<ShareSession>> NewShareSession(const Client& client,
                                                              ShareConsumerOptions options,
                                                              MemberToken token, bool in_guest) {
  INLOG_RETURN_IF_ERROR(client.Enter("new consumer"));
  INLOG_RETURN_IF_ERROR(client.CheckWritable());
  INLOG_RETURN_IF_ERROR(CheckShareOptions(options));
  if (token == 0) return Error(Reason::kInvalidArgument, "a member's token cannot be zero");
  return std::make_unique<EngineShareSession>(client, std::move(options), token, in_guest);
}

absl::StatusOr<std::unique_ptr<ShareConsumer>> MakeShareConsumer(
    const Client& client, const ShareConsumerOptions& options) {
  const MemberToken token = NewMemberToken(client.runtime());
  INLOG_ASSIGN_OR_RETURN(std::unique_ptr<ShareSession> session,
                         NewShareSession(client, options, token, /*in_guest=*/false));
  return MakeShareConsumer(std::move(session), options.group, token, client.shared_context());
}

}  // namespace inlog::internal
