#include "rdkafka/consumer/group_member.h"

namespace inlog::internal::rdkafka {
namespace {

// librdkafka checks the interval only twice a second, and programs have come to rely on some grace.
constexpr absl::Duration kPollGrace = absl::Milliseconds(250);

Assignor AssignorNamed(std::string_view name) {
  if (name == "range") return RangeAssignor();
  return name == "roundrobin" ? RoundRobinAssignor() : StickyAssignor();
}

}  // namespace

GroupMember::GroupMember(Client& client, Assignment& assignment, Committer& committer,
                         PollWatch& polls)
    : client_(client),
      assignment_(assignment),
      committer_(committer),
      polls_(polls),
      poll_interval_max_(client.settings().Milliseconds("max.poll.interval.ms")),
      rebalancer_(
          client, assignment, committer, [this] { Settle(); }, [this] { consumer_.Wake(); }),
      consumer_(client.scheduler()),
      timed_([this](const auto& is_answered) { return Await(is_answered, /*is_timed=*/true); }),
      untimed_([this](const auto& is_answered) { return Await(is_answered, /*is_timed=*/false); }) {
}

void GroupMember::Subscribe(std::shared_ptr<const Subscription> subscription) {
  polls_.Start(client_.scheduler().Now());
  ScopedLock lock(mutex_);
  if (subscription == nullptr) must_leave_ = true;
  subscription_ = std::move(subscription);
  lock.unlock();
  task_.Start(client_, "rdk:group", [this] { Run(); });
  Settle();
}

std::shared_ptr<const Subscription> GroupMember::subscription() {
  const ScopedLock lock(mutex_);
  return subscription_;
}

uint64_t GroupMember::Ask() {
  const uint64_t request = ++asked_;
  consumer_.Wake();
  return request;
}

void GroupMember::Settle() {
  if (!task_.is_started()) return;
  const uint64_t request = Ask();
  // The task may be opening the directory, or may be the caller, through a log callback.
  const Instant deadline = client_.scheduler().Now() + absl::Seconds(1);
  client_.scheduler()
      .Await(settled_, deadline,
             [&] { return answered_ >= request || (is_awaiting_ && rebalancer_.is_waiting()); })
      .IgnoreError();
}

void GroupMember::Close() {
  close_deadline_nanos_ = (client_.scheduler().Now() + poll_interval_max_).nanos;
  is_closing_ = true;
  rebalancer_.Repeat();
  task_.Start(client_, "rdk:group", [this] { Run(); });
  Ask();
}

void GroupMember::Stop() {
  is_stopping_ = true;
  Ask();
  task_.Join();
}

void GroupMember::Run() {
  while (!is_stopping_ && !is_closing_) {
    const Signal::Ticket ticket = consumer_.ticket();
    const uint64_t asked = asked_;
    if (is_stopping_ || is_closing_) break;
    const Instant due = Step(asked != answered_);
    answered_ = asked;
    settled_.Notify();
    if (due != Instant()) consumer_.Sleep(ticket, due);
  }
  if (!is_stopping_ && !client_.has_fatal()) {
    Leave(/*keeps_place=*/true);
    committer_.Release(assignment_.Assigned());
    committer_.AwaitEarlier();
  }
  consumer_.Clear();
  answered_ = UINT64_MAX;
  settled_.Notify();
  is_closed_ = true;
  assignment_.queue()->Yield();
}

Instant GroupMember::Step(bool is_asked) {
  if (client_.has_fatal()) {
    consumer_.Clear();
    return Instant::Never();
  }
  if (must_leave_.exchange(false)) Leave(/*keeps_place=*/false);
  const std::shared_ptr<const Subscription> wanted = subscription();
  if (wanted == nullptr) return Instant::Never();
  const Instant now = client_.scheduler().Now();
  if (now >= PollDeadline()) {
    if (!std::exchange(is_overdue_, true)) {
      const std::string why = Formatted(
          "the application did not poll for max.poll.interval.ms (%d), so it has left its group",
          absl::ToInt64Milliseconds(poll_interval_max_));
      client_.log().Write(LOG_WARNING, "MAXPOLL", why);
      assignment_.ReportError(nullptr, {RD_KAFKA_RESP_ERR__MAX_POLL_EXCEEDED, why});
      Lose();
      return Instant();
    }
    return now + kRetryDelay;
  }
  is_overdue_ = false;
  const absl::StatusOr<Instant> due = Participate(*wanted, is_asked);
  if (due.ok()) {
    last_failure_ = absl::OkStatus();
    return *due;
  }
  HandleFailure(due.status());
  return client_.scheduler().Now() + kRetryDelay;
}

absl::StatusOr<Instant> GroupMember::Participate(const Subscription& subscription, bool is_asked) {
  const bool is_new = consumer_.is_empty();
  if (is_new) {
    INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<Cluster> cluster, client_.connection().Get());
    INLOG_RETURN_IF_ERROR(consumer_.Fill(cluster, Options()));
    topics_.clear();
  }
  if (is_new || is_asked || client_.scheduler().Now() >= next_refresh_)
    INLOG_RETURN_IF_ERROR(FollowTopics(subscription));
  const Instant due = std::min(next_refresh_, PollDeadline());
  if (topics_.empty()) return due;
  // A Wake may have come while there was no consumer to wake, so a new one does not wait.
  const absl::Duration timeout =
      is_new || is_asked ? absl::ZeroDuration() : due - client_.scheduler().Now();
  INLOG_RETURN_IF_ERROR(consumer_->Poll(timeout).status());
  return Instant();
}

absl::Status GroupMember::FollowTopics(const Subscription& subscription) {
  INLOG_ASSIGN_OR_RETURN(Subscription::Topics found,
                         subscription.Resolve(client_, consumer_.cluster()));
  // The engine itself follows the topics that it was given, as they grow or are created again.
  next_refresh_ =
      subscription.has_patterns() || !found.missing.empty()
          ? client_.scheduler().Now() + RefreshInterval(client_, absl::Milliseconds(250))
          : Instant::Never();
  for (const std::string& name : found.missing) {
    if (reported_missing_.contains(name)) continue;
    assignment_.ReportError(&client_.topics().Get(name),
                            {RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART,
                             "the subscribed topic " + name + " does not exist"});
  }
  reported_missing_ = {found.missing.begin(), found.missing.end()};
  if (found.existing == topics_) return absl::OkStatus();
  for (const std::string& name : found.existing) {
    if (std::ranges::binary_search(topics_, name)) continue;
    INLOG_ASSIGN_OR_RETURN(const TopicDescription topic,
                           consumer_.cluster().admin().DescribeTopic(name));
    assignment_.NoteSubscribed(topic);
  }
  if (found.existing.empty()) {
    rebalancer_.RevokeAll(/*is_lost=*/false, timed_);
    committer_.SetMember({.group = committer_.member().group});
  }
  INLOG_RETURN_IF_ERROR(consumer_->Subscribe(found.existing, Callbacks()));
  if (topics_.empty()) {
    INLOG_ASSIGN_OR_RETURN(GroupMetadata member, consumer_->GetGroupMetadata());
    committer_.SetMember(std::move(member));
  }
  topics_ = std::move(found.existing);
  return absl::OkStatus();
}

ConsumerOptions GroupMember::Options() const {
  const SettingValues& settings = client_.settings();
  const std::vector<std::string> strategies = SplitList(settings.String(
      settings.String("group.protocol") == "classic" ? "partition.assignment.strategy"
                                                     : "group.remote.assignor"));
  ConsumerOptions options{
      .group = settings.String("group.id"),
      .client_id = settings.String("client.id"),
      .instance_id = settings.String("group.instance.id"),
      .session_timeout = settings.Milliseconds("session.timeout.ms"),
      // This ends a rebalance in which the application polls, but never answers.
      .max_poll_interval = poll_interval_max_ + 2 * kPollGrace,
      .assignor = AssignorNamed(strategies.empty() ? "" : strategies.front()),
      .rebalance_protocol =
          rebalancer_.is_eager() ? RebalanceProtocol::kEager : RebalanceProtocol::kCooperative,
      .replace_instance = true};
  for (const std::string& name : strategies)
    options.fallback_assignors.push_back(AssignorNamed(name).name);
  return options;
}

RebalanceCallbacks GroupMember::Callbacks() {
  const auto on_assigned = [this](const std::vector<TopicPartition>& names) {
    for (const TopicPartition& name : names) consumer_->Pause(name).IgnoreError();
    // Without this answer commits are refused, which is safe.
    const GroupMetadata member = consumer_->GetGroupMetadata().value_or(committer_.member());
    // A member that held nothing hears of its eviction only through its new id.
    if (member.member_id != committer_.member().member_id) assignment_.NoteLoss();
    rebalancer_.Offer(names, member, timed_);
  };
  const auto on_revoked = [this](const std::vector<TopicPartition>& names) {
    rebalancer_.Revoke(names, /*is_lost=*/false, timed_);
  };
  const auto on_lost = [this](const std::vector<TopicPartition>& names) {
    const bool is_evicted =
        consumer_->GetGroupMetadata().value_or(GroupMetadata()).member_id.empty();
    if (is_evicted) assignment_.NoteLoss();
    // Otherwise a topic was deleted, and a rebalance follows. The other partitions are not lost.
    if (is_evicted || !rebalancer_.is_eager()) rebalancer_.Revoke(names, is_evicted, timed_);
  };
  return {.on_assigned = on_assigned, .on_revoked = on_revoked, .on_lost = on_lost};
}

void GroupMember::Leave(bool keeps_place) {
  rebalancer_.RevokeAll(/*is_lost=*/false, timed_);
  if (!consumer_.is_empty())
    (keeps_place ? consumer_->Close() : consumer_->Unsubscribe()).IgnoreError();
  consumer_.Clear();
  // The application must still hear of a revocation for which it was too late.
  rebalancer_.RevokeAll(/*is_lost=*/true, untimed_);
  committer_.SetMember({.group = committer_.member().group});
  reported_missing_.clear();
  assignment_.ForgetSubscription();
}

void GroupMember::Lose() {
  committer_.SetLost(true);
  consumer_.Clear();
  rebalancer_.RevokeAll(/*is_lost=*/true, untimed_);
  committer_.SetLost(false);
}

void GroupMember::HandleFailure(const absl::Status& failure) {
  const Reason reason = ReasonOf(failure);
  if (reason == Reason::kFenced) {
    client_.RaiseFatal(RD_KAFKA_RESP_ERR_FENCED_INSTANCE_ID, std::string(failure.message()));
  } else if (IsEngineGone(failure)) {
    // In a test, this tells a dead program from a dead cluster.
    client_.GiveWay();
    assignment_.NoteLoss();
    if (!client_.has_fatal()) Lose();
  } else if (!IsTransient(failure) && reason != Reason::kUnknownTopic && failure != last_failure_) {
    assignment_.ReportError(
        nullptr, {reason == Reason::kInvalidArgument ? RD_KAFKA_RESP_ERR_INCONSISTENT_GROUP_PROTOCOL
                                                     : CodeOf(failure),
                  std::string(failure.message())});
  }
  last_failure_ = failure;
  next_refresh_ = Instant();
}

Instant GroupMember::PollDeadline() const {
  return polls_.Last(client_.scheduler().Now()) + (poll_interval_max_ + kPollGrace);
}

bool GroupMember::Await(const std::function<bool()>& is_answered, bool is_timed) {
  const absl::Cleanup done = [this] { is_awaiting_ = false; };
  while (true) {
    const Signal::Ticket ticket = consumer_.ticket();
    if (is_answered()) return true;
    const Instant deadline =
        std::min(Instant{close_deadline_nanos_}, is_timed ? PollDeadline() : Instant::Never());
    if (is_stopping_ || client_.has_fatal() || client_.scheduler().Now() >= deadline) break;
    is_awaiting_ = true;
    settled_.Notify();
    consumer_.Sleep(ticket, deadline);
  }
  // The partitions go to another member now. The poll must return, so that the task leaves.
  committer_.SetLost(true);
  consumer_.Wake();
  return false;
}

}  // namespace inlog::internal::rdkafka
