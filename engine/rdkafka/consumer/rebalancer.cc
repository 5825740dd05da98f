#include "rdkafka/consumer/rebalancer.h"

namespace inlog::internal::rdkafka {

// It only marks a place in the queue. What it says is decided when a poll takes it.
class Rebalancer::ChangeEvent final : public Event {
 public:
  explicit ChangeEvent(Rebalancer& rebalancer)
      : Event(rebalancer.client_, RD_KAFKA_EVENT_REBALANCE, "Rebalance"), rebalancer_(rebalancer) {}

  bool Prepare() override {
    rebalancer_.settle_();
    return rebalancer_.Show(*this);
  }
  bool Serve() override {
    const Callbacks& callbacks = client.conf().callbacks;
    if (callbacks.rebalance == nullptr) {
      rebalancer_.AnswerByDefault(*this);
    } else {
      callbacks.rebalance(client.handle(), failure.code, partitions.get(), callbacks.opaque);
    }
    return true;
  }

 private:
  Rebalancer& rebalancer_;
};

Rebalancer::Rebalancer(Client& client, Assignment& assignment, Committer& committer,
                       std::function<void()> settle, std::function<void()> on_answer)
    : client_(client),
      assignment_(assignment),
      committer_(committer),
      settle_(std::move(settle)),
      on_answer_(std::move(on_answer)),
      is_eager_(client.settings().String("group.protocol") == "classic" &&
                !client.settings()
                     .String("partition.assignment.strategy")
                     .starts_with("cooperative-sticky")),
      tells_application_(client.conf().callbacks.rebalance != nullptr ||
                         client.conf().WantsEvents(RD_KAFKA_EVENT_REBALANCE)) {}

bool Rebalancer::is_waiting() {
  const ScopedLock lock(mutex_);
  return waiting_.has_value();
}

int64_t Rebalancer::rebalances() {
  const ScopedLock lock(mutex_);
  return rebalances_;
}

bool Rebalancer::AwaitAnswer(const Await& await) {
  return await([this] { return !is_waiting(); });
}

void Rebalancer::Offer(const std::vector<TopicPartition>& names, const GroupMetadata& member,
                       const Await& await) {
  // An eager member that still holds something here was evicted without noticing.
  if (is_eager_) RevokeAll(/*is_lost=*/true, await);
  ScopedLock lock(mutex_);
  const bool is_unseen = waiting_ && waiting_->assigns && !waiting_->is_seen;
  if (!is_unseen) {
    lock.unlock();
    if (!AwaitAnswer(await)) return;
    lock.lock();
    waiting_ = Change{.assigns = true};
  }
  waiting_->names.insert(names.begin(), names.end());
  waiting_->member = member;
  lock.unlock();
  if (!is_unseen) Announce();
}

void Rebalancer::RevokeAll(bool is_lost, const Await& await) {
  ScopedLock lock(mutex_);
  if (waiting_ && waiting_->assigns && !waiting_->is_seen) waiting_.reset();
  const std::vector<TopicPartition> names =
      held_ ? std::vector(held_->begin(), held_->end()) : std::vector<TopicPartition>();
  lock.unlock();
  Revoke(names, is_lost, await);
  lock.lock();
  if (held_ && held_->empty()) held_.reset();
}

void Rebalancer::Revoke(const std::vector<TopicPartition>& names, bool is_lost,
                        const Await& await) {
  ScopedLock lock(mutex_);
  std::optional<Change> unseen;
  if (waiting_ && waiting_->assigns && !waiting_->is_seen) unseen.swap(waiting_);
  lock.unlock();
  if (is_lost && is_waiting()) committer_.SetLost(true);
  if (!AwaitAnswer(await)) return;

  lock.lock();
  Change change;
  for (const TopicPartition& name : names) {
    if (unseen) unseen->names.erase(name);
    if (held_ && held_->contains(name)) change.names.insert(name);
  }
  if (is_eager_ && held_) change.names = *held_;
  const std::vector<TopicPartition> revoked(change.names.begin(), change.names.end());
  const bool must_tell = is_eager_ ? held_.has_value() : !revoked.empty();
  lock.unlock();
  if (must_tell) {
    committer_.SetLost(is_lost);
    assignment_.SetRevoking(revoked);
    lock.lock();
    waiting_ = std::move(change);
    lock.unlock();
    Announce();
    if (!AwaitAnswer(await)) return;
    committer_.AwaitEarlier();
  }
  if (!unseen || is_eager_) return;
  lock.lock();
  waiting_ = std::move(unseen);
  lock.unlock();
  Announce();
}

void Rebalancer::Repeat() {
  if (tells_application_ && is_waiting()) Announce();
}

void Rebalancer::Announce() {
  auto event = std::make_unique<ChangeEvent>(*this);
  if (tells_application_) return assignment_.queue()->Push(std::move(event));
  if (Show(*event)) AnswerByDefault(*event);
}

bool Rebalancer::Show(Event& event) {
  const ScopedLock lock(mutex_);
  if (!waiting_ || std::exchange(waiting_->is_seen, true)) return false;
  const std::set<TopicPartition>& names = waiting_->names;
  event.failure.code = waiting_->assigns ? RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS
                                         : RD_KAFKA_RESP_ERR__REVOKE_PARTITIONS;
  event.partitions = ListOf({names.begin(), names.end()});
  if (waiting_->assigns) {
    if (!held_) held_.emplace();
    held_->insert(names.begin(), names.end());
    committer_.SetMember(waiting_->member);
    ++rebalances_;
  } else if (is_eager_) {
    held_.reset();
  } else {
    for (const TopicPartition& name : names) held_->erase(name);
  }
  return true;
}

void Rebalancer::AnswerByDefault(const Event& event) {
  const rd_kafka_topic_partition_list_t* const list = event.partitions.get();
  const bool assigns = event.failure.code == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
  const Failure failure = is_eager_ ? Assign(assigns ? list : nullptr)
                          : assigns ? AssignMore(list)
                                    : Unassign(list);
  if (failure.failed()) client_.ReportError(failure);
}

void Rebalancer::NoteAnswer() {
  ScopedLock lock(mutex_);
  if (!waiting_ || !waiting_->is_seen) return;
  const Change answered = *waiting_;
  lock.unlock();
  // The group no longer protects a revoked partition, so it must not be read even if it was kept.
  if (!answered.assigns) committer_.Release(assignment_.Revoking());
  committer_.SetLost(false);
  lock.lock();
  waiting_.reset();
  lock.unlock();
  on_answer_();
}

Failure Rebalancer::Assign(const rd_kafka_topic_partition_list_t* list) {
  committer_.Release(assignment_.Assigned());
  Failure failure = assignment_.Start(Entries(list), Assignment::Kind::kAssigned);
  NoteAnswer();
  return failure;
}

Failure Rebalancer::AssignMore(const rd_kafka_topic_partition_list_t* list) {
  Failure failure = assignment_.Start(Entries(list), Assignment::Kind::kAssigned);
  NoteAnswer();
  return failure;
}

Failure Rebalancer::Unassign(const rd_kafka_topic_partition_list_t* list) {
  const std::vector<TopicPartition> names = NamesOf(list);
  const auto stranger = std::ranges::find_if(names, [this](const TopicPartition& name) {
    return assignment_.FindActive(name) == nullptr;
  });
  if (stranger == names.end()) committer_.Release(names);
  NoteAnswer();
  if (stranger == names.end()) return {};
  return {RD_KAFKA_RESP_ERR__INVALID_ARG, stranger->ToString() + " is not assigned"};
}

}  // namespace inlog::internal::rdkafka
