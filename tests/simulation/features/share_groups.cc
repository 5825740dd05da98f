// Workers in a share group accept, release, postpone and reject jobs, dawdle past their locks, and
// die. No job is lost, none is held by two members at once, none comes early or before an earlier
// job of its key, and none returns after a durable accept. A job has at most one output or dead
// letter.
#include <deque>

#include "absl/cleanup/cleanup.h"
#include "base/errors.h"
#include "inlog/testing/read_topic.h"
#include "simulation/bank_worker.h"
#include "simulation/feature.h"

namespace inlog::scenario {
namespace {

constexpr const char* kShareGroup = "workers";
constexpr const char* kResultsTopic = "job-results";
constexpr const char* kFailedJobsTopic = "failed-jobs";
constexpr absl::Duration kLockDuration = absl::Milliseconds(100);

class ShareGroups final : public Feature {
 public:
  explicit ShareGroups(Run& run) : Feature(run), enabled_(rng().OneIn(2)) {}

  absl::Status Recover() override {
    if (!enabled_) return absl::OkStatus();
    // The clocks and the locks of the earlier process say nothing about this one.
    for (Job& job : jobs_) job.held_until = job.released_until = {};
    const int32_t replicas = run().replication_factor();
    Admin& admin = sim().engine().admin();
    INLOG_RETURN_IF_ERROR(admin.CreateTopicIfAbsent({kJobsTopic, 2, replicas, durability_}));
    INLOG_RETURN_IF_ERROR(admin.CreateTopicIfAbsent({kResultsTopic, 1, replicas}));
    return admin.CreateTopicIfAbsent({kFailedJobsTopic, 1, replicas});
  }

  void Start() override {
    if (!enabled_) return;
    jobs_left_ = rng().Between(1, 10);
    drained_ = false;
    Keep("enqueuer", [this](Cluster& cluster) { return Enqueue(cluster); });
    Keep("job operator", [this](Cluster& cluster) { return Operate(cluster); });
    for (int64_t left = rng().Between(1, 3); left > 0; --left)
      Keep("job worker", [this, left](Cluster& cluster) { return Work(cluster, left); });
  }

  std::optional<std::string> Unfinished() override {
    return !enabled_ || drained_ ? std::nullopt : std::optional("jobs are still to be done");
  }

  void Finish() override {
    if (enabled_) run().Ok(Audit(), "the last audit of the jobs");
  }

 private:
  // A job's value is its index.
  struct Job {
    std::string key;
    std::optional<absl::Time> not_before{};
    bool acknowledged = false;
    bool may_be_finished = false;
    bool accepted = false;
    // A later job with its key was delivered first, so it must have been a dead letter by then.
    bool passed = false;
    // No other delivery may come before these times.
    Instant held_until{};
    Instant released_until{};
  };

  static size_t IndexOf(const RecordView& record) { return std::stoul(std::string(*record.value)); }

  void Keep(const char* name, std::function<absl::Status(Cluster&)> body) {
    run().StartService(name, [this, name, body = std::move(body)](Cluster& cluster) {
      while (cluster.runtime()
                 .Sleep(absl::Milliseconds(1) + run().DrawPause(absl::Milliseconds(30)))
                 .ok())
        Check(body(cluster), name);
    });
  }

  bool Check(const absl::Status& status, std::string_view call) {
    if (ReasonOf(status) == Reason::kLockLost) return false;
    if (ReasonOf(status) == Reason::kOffsetOutOfRange && (deleted_ || can_lose_tail()))
      return false;
    return BankOk(run(), status, call);
  }
  bool can_lose_tail() const { return durability_ == Durability::kProcessCrash; }

  absl::Status Enqueue(Cluster& cluster) {
    if (jobs_left_ == 0) return cluster.runtime().Sleep(absl::Hours(1));
    INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<Producer> producer, cluster.NewProducer());
    const size_t index = jobs_.size();
    Job& job = jobs_.emplace_back(Job{run().OneOf({"a", "b", "c"})});
    if (rng().OneIn(4))
      job.not_before = sim().WallTime() + run().DrawPause(absl::Milliseconds(300));
    const NotBefore header(job.not_before.value_or(absl::UnixEpoch()));
    const std::string value = std::to_string(index);
    Record record{.topic = kJobsTopic, .key = job.key, .value = value};
    if (job.not_before) record.headers = {header};
    INLOG_RETURN_IF_ERROR(producer->Append(record).status());
    job.acknowledged = true;
    --jobs_left_;
    return absl::OkStatus();
  }

  absl::Status Operate(Cluster& cluster) {
    Admin& admin = cluster.admin();
    INLOG_RETURN_IF_ERROR(cluster.runtime().Sleep(absl::Milliseconds(30)));
    const bool all_enqueued = jobs_left_ == 0;
    const absl::StatusOr<ShareGroupDescription> group = admin.DescribeShareGroup(kShareGroup);
    if (ReasonOf(group.status()) == Reason::kUnknownGroup) return absl::OkStatus();
    INLOG_RETURN_IF_ERROR(group.status());
    bool drained = all_enqueued && !group->partitions.empty();
    for (const SharePartitionDescription& each : group->partitions) {
      drained &= each.lag == 0 && each.parked == 0;
      if (each.parked > 0) {
        INLOG_RETURN_IF_ERROR(admin.ResolveParked(kShareGroup, {}, ParkedAction::kRetry).status());
      } else if (each.delayed > 0 && deletes_ && rng().OneIn(4)) {
        deleted_ = true;
        INLOG_RETURN_IF_ERROR(admin.DeleteRecords(each.partition, each.start_offset + 1));
      }
    }
    if (!drained) return absl::OkStatus();
    // This also stores what the workers have acknowledged without waiting.
    INLOG_RETURN_IF_ERROR(admin.ResolveParked(kShareGroup, {}, ParkedAction::kRetry).status());
    drained_ = true;
    return absl::OkStatus();
  }

  // One member, from joining to leaving.
  absl::Status Work(Cluster& cluster, int64_t number) {
    INLOG_ASSIGN_OR_RETURN(
        const auto producer,
        cluster.NewProducer({.transactional_id = absl::StrFormat("worker-%d", number),
                             .transaction_timeout = absl::Milliseconds(200)}));
    INLOG_ASSIGN_OR_RETURN(const auto member, cluster.NewShareConsumer({kShareGroup, settings_}));
    INLOG_RETURN_IF_ERROR(member->Subscribe({kJobsTopic}));
    do {
      const Instant polled_at = sim().Now();
      INLOG_ASSIGN_OR_RETURN(const ShareRecords records,
                             member->Poll(absl::Milliseconds(40), {run().OneOf<size_t>({1, 5})}));
      // The locks began during the poll, so they last at least this long.
      const Instant locked_until = polled_at + kLockDuration;
      for (const ShareRecord& record : records) NoteDelivery(record, locked_until);
      size_t next = 0;
      const auto give_up = [&](const ShareRecord& record) {
        Job& job = jobs_.at(IndexOf(record));
        if (job.held_until == locked_until) job.held_until = {};
      };
      const absl::Cleanup leave = [&] {
        for (; next < records.size(); ++next) give_up(records[next]);
      };
      while (next < records.size()) {
        INLOG_RETURN_IF_ERROR(cluster.runtime().Sleep(
            run().DrawPause(absl::Milliseconds(rng().OneIn(15) ? 300 : 10))));
        give_up(records[next]);
        Check(Acknowledge(*member, *producer, records[next++]), "an acknowledgement");
      }
    } while (!rng().OneIn(20));
    return member->Close();
  }

  void NoteDelivery(const ShareRecord& record, Instant locked_until) {
    const size_t index = IndexOf(record);
    Job& job = jobs_.at(index);
    const Instant now = sim().Now();
    if (job.not_before) {
      run().Require(run().latest_wall_time() >= *job.not_before, "job %d came before its time",
                    index);
    }
    // A poll that stalled may return a job whose lock it has lost already.
    if (now >= locked_until) return;
    run().Require(!job.accepted, "job %d came back after it was accepted", index);
    run().Require(now >= job.held_until, "two members hold job %d", index);
    run().Require(now >= job.released_until, "job %d came before its delay had ended", index);
    job.held_until = locked_until;
    if (!settings_.order_by_key || job.not_before || !job.acknowledged) return;
    for (size_t i = 0; i < index; ++i) {
      Job& earlier = jobs_[i];
      if (earlier.key == job.key && earlier.acknowledged && !earlier.not_before &&
          !earlier.may_be_finished)
        earlier.passed = true;
    }
  }

  absl::Status Acknowledge(ShareConsumer& member, Producer& producer, const ShareRecord& record) {
    const size_t index = IndexOf(record);
    const uint64_t choice = rng().Below(10);
    if (choice == 0) {
      INLOG_RETURN_IF_ERROR(member.Reject(record));
      return member.CommitAsync();
    }
    if (choice <= 3) {
      const absl::Duration delay = run().DrawPause(absl::Milliseconds(60));
      const Instant until = sim().Now() + delay;
      INLOG_RETURN_IF_ERROR(choice == 1 ? member.Postpone(record, delay)
                                        : member.Release(record, {}, delay));
      INLOG_RETURN_IF_ERROR(member.CommitAsync());
      // After its last attempt, an operator can make the job available at any time.
      if (choice == 1 || record.delivery_count < settings_.retry.max_attempts)
        jobs_[index].released_until = until;
      return absl::OkStatus();
    }
    if (transactional_) {
      INLOG_ASSIGN_OR_RETURN(Transaction transaction, Transaction::Begin(producer));
      INLOG_RETURN_IF_ERROR(producer.Send({.topic = kResultsTopic, .value = record.value}));
      INLOG_RETURN_IF_ERROR(producer.AddAccepted(member, record));
      if (rng().OneIn(8)) return transaction.Abort();
      jobs_[index].may_be_finished = true;
      INLOG_RETURN_IF_ERROR(transaction.Commit());
    } else {
      jobs_[index].may_be_finished = true;
      INLOG_RETURN_IF_ERROR(member.Accept(record));
      if (choice == 4) return member.CommitAsync();
      INLOG_RETURN_IF_ERROR(member.Commit());
    }
    run().Require(!jobs_[index].passed, "job %d was accepted after a later job of its key began",
                  index);
    run().Require(!std::exchange(jobs_[index].accepted, true), "job %d was accepted twice", index);
    return absl::OkStatus();
  }

  absl::Status Audit() {
    std::map<size_t, int> results;
    std::map<size_t, int> letters;
    INLOG_ASSIGN_OR_RETURN(Records records, testing::ReadTopic(sim().engine(), kResultsTopic));
    for (const RecordView& record : records) ++results[IndexOf(record)];
    INLOG_ASSIGN_OR_RETURN(records, testing::ReadTopic(sim().engine(), kFailedJobsTopic));
    for (const RecordView& record : records) ++letters[IndexOf(record)];
    INLOG_ASSIGN_OR_RETURN(records, testing::ReadTopic(sim().engine(), kJobsTopic));
    for (const RecordView& record : records) {
      const size_t index = IndexOf(record);
      const Job& job = jobs_.at(index);
      const int accepts = transactional_ ? results[index] : static_cast<int>(job.accepted);
      const bool unsure = !transactional_ && job.may_be_finished;
      run().Require(accepts + letters[index] == 1 || (accepts + letters[index] == 0 && unsure),
                    "job %d has %d results and %d dead letters", index, accepts, letters[index]);
    }
    return absl::OkStatus();
  }

  const bool enabled_;
  const bool transactional_ = rng().OneIn(2);
  const Durability durability_ = run().OneOf({Durability::kPowerLoss, Durability::kProcessCrash});
  const ShareGroupSettings settings_{.order_by_key = rng().OneIn(2),
                                     .lock_duration = kLockDuration,
                                     .retry = {run().OneOf({1, 2, 5}), absl::Milliseconds(5)},
                                     .dead_letter_topic = rng().OneIn(2) ? kFailedJobsTopic : "",
                                     .max_unfinished_records = run().OneOf({2, 1000})};
  // A deleted job lets the next one of its key begin, which the model could not tell from a fault.
  const bool deletes_ = !settings_.order_by_key && rng().OneIn(2);
  std::deque<Job> jobs_;
  int64_t jobs_left_ = 0;
  bool deleted_ = false;
  bool drained_ = false;
};

}  // namespace

std::unique_ptr<Feature> NewShareGroups(Run& run) { return std::make_unique<ShareGroups>(run); }

}  // namespace inlog::scenario
