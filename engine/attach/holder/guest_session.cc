#include "attach/holder/guest_session.h"

#include "client/contract.h"

namespace inlog::internal {

GuestSession::GuestSession(Holder& holder, std::shared_ptr<Channel> notices, bool has_own_rights)
    : holder_(holder),
      has_own_rights_(has_own_rights),
      runtime_(std::make_shared<ScopedRuntime>(holder.core->runtime, nullptr, "")),
      client_(holder.core, runtime_),
      notices_(std::make_shared<GuestNotices>(holder.core->env.scheduler, std::move(notices))) {}

GuestSession::Hosted GuestSession::Find(int64_t handle) {
  const ScopedLock lock(mutex_);
  const auto found = handles_.find(handle);
  return found == handles_.end() ? Hosted() : found->second;
}

std::shared_ptr<HostedConsumer> GuestSession::FindConsumer(int64_t handle) {
  return Find(handle).consumer;
}

std::shared_ptr<HostedProducer> GuestSession::FindProducer(int64_t handle) {
  return Find(handle).producer;
}

std::shared_ptr<HostedShareConsumer> GuestSession::FindShareConsumer(int64_t handle) {
  return Find(handle).share_consumer;
}

void GuestSession::ReadNotices() {
  for (absl::Duration silence_max = absl::InfiniteDuration();;) {
    const absl::StatusOr<std::string> notice =
        notices_->channel().Receive(kOtherCallBytesMax, runtime_->Now() + silence_max);
    if (absl::IsDeadlineExceeded(notice.status())) {
      holder_.core->reporter.Report(
          {.kind = Event::Kind::kMemberEvicted,
           .message = Formatted("an attached process showed no sign of life for %s, so its members "
                                "left their groups and its transactions were aborted",
                                absl::FormatDuration(silence_max))});
    }
    if (!notice.ok() || !Obey(*notice, silence_max)) return;
  }
}

bool GuestSession::Obey(std::string_view notice, absl::Duration& silence_max) {
  WireReader in(notice);
  Frame frame{};
  int64_t number = 0;
  std::optional<Assignment> assignment;
  ReadField(in, frame);
  if (frame == Frame::kHeartbeat && Decode(in, silence_max)) {
    notices_->Post(Encode(Frame::kAlive));
  } else if (frame == Frame::kWake && Decode(in, number)) {
    Find(number).Wake();
  } else if (frame == Frame::kAssignment && Decode(in, number, assignment)) {
    notices_->NoteAssignment(number, std::move(assignment));
  } else {
    return false;
  }
  return true;
}

bool GuestSession::Adopt(const std::shared_ptr<Channel>& calls) {
  const ScopedLock lock(mutex_);
  std::erase_if(channels_, [](const auto& channel) { return channel.expired(); });
  channels_.push_back(calls);
  return !ended_;
}

void GuestSession::WakeConsumers() {
  ScopedLock lock(mutex_);
  const std::map<int64_t, Hosted> handles = handles_;
  lock.unlock();
  for (const auto& [handle, hosted] : handles) hosted.Wake();
}

void GuestSession::End(bool finish_replies) {
  ScopedLock lock(mutex_);
  ended_ = true;
  const std::vector<std::weak_ptr<Channel>> channels = std::exchange(channels_, {});
  lock.unlock();
  for (const std::weak_ptr<Channel>& known : channels) {
    const std::shared_ptr<Channel> channel = known.lock();
    if (channel != nullptr) finish_replies ? channel->StopReceiving() : channel->Shutdown();
  }
  runtime_->Cancel(Error(Reason::kClosed, "the attached process has gone"));
  notices_->Stop();
  // The guest may only have been stopped for a while, so its producers keep their claims.
  DestroyHandles(/*may_resume=*/true);
}

void GuestSession::DestroyHandles(bool may_resume) {
  ScopedLock lock(mutex_);
  const std::map<int64_t, Hosted> handles = std::exchange(handles_, {});
  lock.unlock();
  // The consumers come first, because a producer may have to wait for its last records.
  for (const auto& [handle, hosted] : handles) {
    if (hosted.share_consumer != nullptr) hosted.share_consumer->End(/*died=*/may_resume);
    if (hosted.consumer == nullptr) continue;
    hosted.consumer->Wake();
    hosted.consumer->Destroy().IgnoreError();
  }
  for (const auto& [handle, hosted] : handles) {
    if (hosted.producer != nullptr) hosted.producer->Close(may_resume);
  }
}

absl::Status GuestSession::Keep(int64_t handle, const Hosted& hosted) {
  const ScopedLock lock(mutex_);
  if (ended_) return Holder::Leaving();
  if (handles_.size() >= kHandlesMax) {
    return Error(Reason::kOutOfResources,
                 "an attached process may have up to %d producers and consumers", kHandlesMax);
  }
  if (handles_.emplace(handle, hosted).second) return absl::OkStatus();
  return Misuse("the handle is in use");
}

absl::Status GuestSession::NewProducer(int64_t handle, ProducerOptions options, IdClaim claim) {
  const auto producer = std::make_shared<HostedProducer>(
      holder_, [this](int64_t consumer) { return FindConsumer(consumer); });
  INLOG_RETURN_IF_ERROR(producer->Open(std::move(options), claim));
  return Keep(handle, {.producer = producer});
}

absl::Status GuestSession::NewConsumer(int64_t handle, ConsumerOptions options, bool has_on_ready,
                                       ConsumerState state) {
  const auto consumer = std::make_shared<HostedConsumer>(client_, notices_);
  INLOG_RETURN_IF_ERROR(consumer->Open(handle, std::move(options), has_on_ready, state));
  return Keep(handle, {.consumer = consumer});
}

absl::Status GuestSession::NewShareConsumer(int64_t handle, ShareConsumerOptions options,
                                            MemberToken token) {
  INLOG_ASSIGN_OR_RETURN(std::unique_ptr<ShareSession> session,
                         NewShareSession(client_, std::move(options), token, /*in_guest=*/true));
  return Keep(handle,
              {.share_consumer = std::make_shared<HostedShareConsumer>(std::move(session))});
}

absl::Status GuestSession::Destroy(int64_t handle) {
  const Hosted hosted = Find(handle);
  if (hosted.share_consumer != nullptr) hosted.share_consumer->End(/*died=*/false);
  if (hosted.consumer != nullptr) INLOG_RETURN_IF_ERROR(hosted.consumer->Destroy());
  if (hosted.producer != nullptr) hosted.producer->Close(/*may_resume=*/false);
  const ScopedLock lock(mutex_);
  handles_.erase(handle);
  return absl::OkStatus();
}

absl::Status GuestSession::DestroyAll() {
  runtime_->Cancel(EngineClosed());
  DestroyHandles(/*may_resume=*/false);
  return absl::OkStatus();
}

absl::StatusOr<TopicLimits> GuestSession::FindTopic(std::string_view topic) {
  INLOG_RETURN_IF_ERROR(client_.Enter("look up"));
  INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<const Topic> found,
                         client_.FindOrCreateTopic(topic));
  return TopicLimits{found->row.partitions, found->row.settings};
}

absl::Status GuestSession::CheckMayUse(const std::string& directory) const {
  if (directory.empty() || has_own_rights_) return absl::OkStatus();
  return Error(Reason::kNotAuthorized,
               "the holder would write to %s with its own rights, so only root and the holder's "
               "user may name a broker's directory",
               Quoted(directory));
}

absl::StatusOr<BrokerId> GuestSession::AddBroker(std::string directory) {
  INLOG_RETURN_IF_ERROR(CheckMayUse(directory));
  return holder_.engine.AddBroker(directory);
}

absl::Status GuestSession::RebuildBroker(BrokerId id, std::string directory) {
  INLOG_RETURN_IF_ERROR(CheckMayUse(directory));
  return holder_.engine.RebuildBroker(id, directory);
}

absl::StatusOr<KeyPage> GuestSession::ReadKey(KeyQuery query) {
  constexpr size_t kPageRecords = 1024;
  query.limit = std::min(query.limit, kPageRecords);
  INLOG_ASSIGN_OR_RETURN(const Records records,
                         client_.NewGuard().Run(this, [&] { return client_.ReadKey(query); }));
  auto end = records.begin();
  for (size_t bytes = 0; end != records.end() && bytes < kPageBytes; ++end)
    bytes += PayloadSize(*end);
  KeyPage page{.has_more = end != records.end() || records.size() == kPageRecords};
  EncodeIncoming(Records({records.begin(), end}, {}), page.records);
  return page;
}

absl::Status GuestSession::AwaitInSync(absl::Duration timeout) {
  INLOG_RETURN_IF_ERROR(runtime_->status());
  return holder_.core->controller.replicas.AwaitInSync(*runtime_, timeout);
}

}  // namespace inlog::internal
