#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <set>

#include "rdkafka/consumer/committer.h"

namespace inlog::internal::rdkafka {

// Tells the application what its group gives and takes, and applies the application's answers,
// which are its calls that assign partitions. Without a rebalance callback or event, it answers by
// itself.
//
// A group can rebalance much faster than the application polls. So an assignment that the
// application has not seen yet is changed in place, and it never hears of the earlier one.
class Rebalancer {
 public:
  // The member's task waits for an answer through this. It returns false to give up.
  using Await = std::function<bool(const std::function<bool()>& is_answered)>;

  // `settle` runs before the application sees an assignment, to bring it up to date. `on_answer`
  // runs after each answer.
  Rebalancer(Client& client, Assignment& assignment, Committer& committer,
             std::function<void()> settle, std::function<void()> on_answer);

  bool is_eager() const { return is_eager_; }
  // Whether a change waits for the application.
  bool is_waiting();
  int64_t rebalances();
  // Announces a waiting change again, because the consumer's queue now leads elsewhere.
  void Repeat();

  // These three are for the member's task. The last two return once the application has given the
  // partitions up and their offsets are committed, or `await` has given up.
  void Offer(const std::vector<TopicPartition>& names, const GroupMetadata& member,
             const Await& await);
  // If the group is eager, this takes everything.
  void Revoke(const std::vector<TopicPartition>& names, bool is_lost, const Await& await);
  void RevokeAll(bool is_lost, const Await& await);

  // These three are for the application. A null list assigns nothing.
  Failure Assign(const rd_kafka_topic_partition_list_t* list);
  Failure AssignMore(const rd_kafka_topic_partition_list_t* list);
  Failure Unassign(const rd_kafka_topic_partition_list_t* list);

 private:
  class ChangeEvent;
  struct Change {
    bool assigns = false;
    std::set<TopicPartition> names{};
    GroupMetadata member{};
    // Whether the application has been told.
    bool is_seen = false;
  };

  // Returns false if `await` gave up.
  bool AwaitAnswer(const Await& await);
  void Announce();
  // Fills in `event` from the waiting change. Returns false if there is none to tell.
  bool Show(Event& event);
  void AnswerByDefault(const Event& event);
  void NoteAnswer();

  Client& client_;
  Assignment& assignment_;
  Committer& committer_;
  const std::function<void()> settle_;
  const std::function<void()> on_answer_;
  const bool is_eager_;
  const bool tells_application_;

  std::mutex mutex_;
  std::optional<Change> waiting_ INLOG_GUARDED_BY(mutex_);
  // What the application was told that it holds. Unset, unlike empty, means no assignment at all.
  std::optional<std::set<TopicPartition>> held_ INLOG_GUARDED_BY(mutex_);
  int64_t rebalances_ INLOG_GUARDED_BY(mutex_) = 0;
};

}  // namespace inlog::internal::rdkafka
