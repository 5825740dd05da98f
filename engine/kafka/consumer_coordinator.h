// Owns one librdkafka consumer. Tracks which partitions it holds and where they start, and commits
// its offsets.
#pragma once

#include <exception>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "base/lock.h"
#include "client/unconfirmed_commits.h"
#include "kafka/fetch_state.h"
#include "kafka/pattern_follower.h"
#include "kafka/rebalance_watch.h"
#include "kafka/transaction_manager.h"

namespace inlog::internal::kafka {

// Only the consumer's thread may use it, except that any thread may call Interrupt. The
// constructor's arguments must outlive it.
class ConsumerCoordinator {
 public:
  using FetchStates = std::map<TopicPartition, PartitionFetchState>;
  using Names = std::vector<TopicPartition>;

  // `on_work` is called, on any thread, when Fetch has something to do. Without `callbacks`, no
  // asynchronous commit may be made.
  ConsumerCoordinator(Connection& connection, const ConsumerOptions& options,
                      CallbackQueue* callbacks, std::function<void()> on_work);
  ConsumerCoordinator(const ConsumerCoordinator&) = delete;
  ConsumerCoordinator& operator=(const ConsumerCoordinator&) = delete;
  // Leaves the group without calling callbacks or committing.
  ~ConsumerCoordinator();

  // Creates the client, unless there is one. Quit destroys the client.
  absl::Status Connect();
  rd_kafka_t* client() const { return client_.get(); }
  FetchStates& fetch_states() { return fetch_states_; }
  Names names() const;
  bool subscribed() const { return subscribed_; }
  bool in_callback() const { return in_callback_; }

  absl::Status Subscribe(const Subscription& subscription, RebalanceCallbacks callbacks);
  absl::Status Assign(Names partitions);
  absl::Status Quit();

  // Waits up to `timeout` for something to arrive, passes about one poll of records to the fetch
  // states, and handles rebalances. Returns whether anything happened. Rethrows an exception from a
  // rebalance callback.
  absl::StatusOr<bool> Fetch(absl::Duration timeout);
  void Interrupt();
  absl::Status Seek(PartitionFetchState& fetch_state, Offset offset);
  absl::Status SetPaused(PartitionFetchState& fetch_state, bool paused);

  // Leaves out the partitions that have no committed offset.
  absl::StatusOr<std::vector<CommittedOffset>> Committed(const Names& partitions);
  // If `offsets` is unset, commits the current positions. If `done` is set, does not wait.
  absl::Status Commit(const std::optional<std::vector<CommittedOffset>>& offsets,
                      std::optional<DoneCallback> done);

  absl::StatusOr<std::shared_ptr<TransactionConsumerLink>> Link();
  absl::StatusOr<std::vector<CommittedOffset>> OfferToTransaction(
      const std::optional<std::vector<CommittedOffset>>& offsets);
  // Call this before a commit. If the result is later called with true, these offsets become the
  // rewind positions of their partitions.
  UnconfirmedCommits<CommittedOffset>::Confirm ExpectCommit(std::vector<CommittedOffset> offsets);
  absl::Status RewindIfDue();

 private:
  // What librdkafka's callbacks use. Its own threads use only `watch`.
  struct ClientContext {
    ConsumerCoordinator* coordinator = nullptr;
    RebalanceWatch watch;
  };

  RebalanceWatch& watch() const { return ContextOf<ClientContext>(client()).watch; }
  // Any thread may call this.
  absl::Status SubscribeClient(const std::vector<std::string>& topics) const;
  // Runs on the consumer's thread or on `committer_`, but never on both at once.
  absl::Status SendCommit(const std::vector<CommittedOffset>& offsets, bool member, Instant asked);
  absl::Status LearnDoubtfulCommit();
  absl::StatusOr<std::vector<CommittedOffset>> Resolve(
      const std::optional<std::vector<CommittedOffset>>& offsets);
  void AwaitCommits();
  void ApplyStoredCommits();
  void Rebalance(rd_kafka_resp_err_t change, const rd_kafka_topic_partition_list_t& partitions);
  absl::Status Take(const Names& partitions);
  absl::Status Start(const Names& partitions);
  absl::Status Revoke(Names partitions, bool lost);
  void Call(const RebalanceCallbacks::Callback& callback, const Names& partitions);
  bool IsEager() const;
  void Disconnect();

  Connection& connection_;
  const ConsumerOptions& options_;
  CallbackQueue* const callback_queue_;
  const std::function<void()> on_work_;
  const std::shared_ptr<TransactionConsumerLink> link_ =
      std::make_shared<TransactionConsumerLink>();
  RdClient client_;
  std::mutex queue_mutex_;
  RdQueue queue_ INLOG_GUARDED_BY(queue_mutex_);

  // Makes the asynchronous commits, in order.
  std::optional<Worker> committer_;
  // Only SendCommit uses it.
  Instant last_commit_answered_;
  // Set while the subscription is a pattern.
  std::optional<PatternFollower> follower_;

  FetchStates fetch_states_;
  bool subscribed_ = false;
  RebalanceCallbacks callbacks_;
  // For StartFrom::kLatest.
  std::map<TopicPartition, Offset> ends_at_subscribing_;
  // Partitions that the group has assigned, but whose offsets could not be looked up yet.
  Names untaken_;
  bool in_callback_ = false;
  bool rebalanced_ = false;
  absl::Status rebalance_failure_;
  std::exception_ptr thrown_;
  UnconfirmedCommits<CommittedOffset> unconfirmed_;
  std::optional<TopicPartition> dropped_midway_;
};

}  // namespace inlog::internal::kafka
