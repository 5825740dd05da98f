#include "attach/holder/hosted_consumer.h"

#include "absl/cleanup/cleanup.h"
#include "client/contract.h"
#include "client/guards/guarded_consumer.h"
#include "client/handles.h"
#include "coordinator/assignors.h"

namespace inlog::internal {
namespace {

// Unwinds the engine's call as the exception of the guest's callback would.
struct CallbackFailed : std::exception {};

// These bound the memory of one reply.
constexpr size_t kPollBytesMax = size_t{64} << 20;
constexpr size_t kPollRecordsMax = size_t{1} << 20;

}  // namespace

HostedConsumer::HostedConsumer(const Client& client, std::shared_ptr<GuestNotices> notices)
    : client_(client),
      notices_(std::move(notices)),
      using_(*client.core().env.scheduler, "a call of an attached consumer") {}

absl::Status HostedConsumer::Open(int64_t handle, ConsumerOptions options, bool has_on_ready,
                                  const ConsumerState& state) {
  // The group waits for the assignor, and so may the commits of other groups.
  const absl::Duration patience = std::min(options.session_timeout, absl::Seconds(5));
  const auto in_guest = [notices = notices_, handle, patience](const AssignorInput& input) {
    return notices->Assign(handle, input, patience);
  };
  options.assignor =
      BuiltInAssignor(options.assignor.name).value_or(Assignor{options.assignor.name, in_guest});
  if (has_on_ready)
    options.on_ready = [notices = notices_, handle] {
      notices->Post(Encode(Frame::kReady, handle));
    };
  isolation_ = options.isolation;
  options.max_poll_bytes = std::min(options.max_poll_bytes, kPollBytesMax);
  options.max_poll_records = std::min(options.max_poll_records, kPollRecordsMax);
  std::optional<Subscription> subscription;
  if (state.subscription) {
    const auto& [topics, pattern] = *state.subscription;
    INLOG_ASSIGN_OR_RETURN(subscription,
                           pattern ? Subscription::Pattern(*pattern) : Subscription(topics));
  }
  INLOG_ASSIGN_OR_RETURN(consumer_, MakeConsumer(client_, std::move(options)));
  INLOG_ASSIGN_OR_RETURN(const UnguardedConsumer inner, Unguard(*consumer_));
  resumable_ = dynamic_cast<ResumableConsumer*>(&inner.consumer);
  INLOG_CHECK(resumable_ != nullptr);
  return resumable_->Restore(state.resume_token, state.keeps_place, std::move(subscription),
                             Callbacks(), state.progress);
}

absl::Status HostedConsumer::Use(CallingGuest* guest, absl::FunctionRef<void()> call) {
  Mutex::Guard turn;
  if (!CallFrame::Includes(this)) {
    // A guest never makes two calls at once, so a long wait would mean that it breaks the protocol.
    constexpr absl::Duration kTurnWaitMax = absl::Minutes(5);
    absl::StatusOr<Mutex::Guard> locked = using_.Lock(
        client_.runtime().Now() + (guest == nullptr ? kTurnWaitMax : absl::Seconds(10)));
    if (absl::IsDeadlineExceeded(locked.status()))
      return Misuse("another thread is using this consumer");
    INLOG_ASSIGN_OR_RETURN(turn, std::move(locked));
    guest_ = guest;
  }
  if (consumer_ == nullptr) return ConsumerClosed();
  const CallFrame frame(this);
  try {
    call();
  } catch (const CallbackFailed&) {
    return Error(Reason::kOther, "a rebalance callback failed");
  }
  return absl::OkStatus();
}

void HostedConsumer::Wake() {
  const ScopedLock lock(wake_mutex_);
  if (consumer_ != nullptr) consumer_->Wake();
}

absl::Status HostedConsumer::Destroy() {
  if (CallFrame::Includes(this)) return InRebalanceCallback("destroy the consumer");
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard turn, using_.Lock());
  std::unique_ptr<Consumer> consumer;
  const ScopedLock lock(wake_mutex_);
  consumer.swap(consumer_);
  return absl::OkStatus();
}

RebalanceCallbacks HostedConsumer::Callbacks() {
  RebalanceCallbacks callbacks;
  for (size_t which = 0; which < kRebalanceCallbacks.size(); ++which) {
    callbacks.*
        kRebalanceCallbacks[which] = [this, which](const std::vector<TopicPartition>& names) {
      if (guest_ == nullptr || !guest_->CallBack(TakeProgress(), which, names))
        throw CallbackFailed();
    };
  }
  return callbacks;
}

absl::Status HostedConsumer::Subscribe(SubscriptionRequest subscription) {
  return subscription.pattern ? consumer_->SubscribePattern(*subscription.pattern, Callbacks())
                              : consumer_->Subscribe(std::move(subscription.topics), Callbacks());
}

absl::StatusOr<std::string> HostedConsumer::Poll(absl::Duration timeout) {
  INLOG_ASSIGN_OR_RETURN(const Records records, consumer_->Poll(timeout));
  std::string bytes;
  EncodeIncoming(records, bytes);
  return bytes;
}

absl::StatusOr<RecordsPage> HostedConsumer::Read(TopicPartition partition, OffsetRange range) {
  INLOG_ASSIGN_OR_RETURN(OffsetRange offsets, consumer_->Offsets(partition));
  INLOG_ASSIGN_OR_RETURN(const auto found, client_.reader().FindPartition(partition));
  offsets.end = std::max(offsets.end, found->DecidedEnd(isolation_));
  INLOG_RETURN_IF_ERROR(CheckIsRange(range));
  RecordsPage page{
      .rest = {std::max(range.start, offsets.start), std::min(range.end, offsets.end)}};
  // The size of the records is not known in advance, so the steps start small. They grow only while
  // they find little.
  constexpr Offset kStepMax = 4096;
  for (Offset step = 1; page.rest.start < page.rest.end && page.records.size() < kPageBytes;) {
    const Offset end = page.rest.start + std::min(step, page.rest.end - page.rest.start);
    INLOG_ASSIGN_OR_RETURN(const Records records,
                           consumer_->Read(partition, {page.rest.start, end}));
    const size_t size_before = page.records.size();
    EncodeIncoming(records, page.records);
    page.rest.start = end;
    if (page.records.size() - size_before < kPageBytes / 8) step = std::min(4 * step, kStepMax);
  }
  return page;
}

absl::Status HostedConsumer::CommitAsync(std::optional<std::vector<CommittedOffset>> offsets,
                                         int64_t request) {
  const auto done = [notices = notices_, request](const absl::Status& outcome) {
    notices->Post(Encode(Frame::kCommitted, request, outcome));
  };
  return offsets ? consumer_->CommitAsync(*std::move(offsets), done) : consumer_->CommitAsync(done);
}

absl::Status HostedConsumer::Rewind() {
  resumable_->Rewind();
  return absl::OkStatus();
}

}  // namespace inlog::internal
