// Groups whose members handle, then commit, and that join, leave, stall and die. A partition has
// one owner at a time, and only that one can commit to it.
#include <algorithm>
#include <deque>
#include <set>

#include "absl/cleanup/cleanup.h"
#include "base/errors.h"
#include "simulation/feature.h"
#include "simulation/group_model.h"

namespace inlog::scenario {
namespace {

constexpr absl::Duration kPollInterval = absl::Milliseconds(100);

class Groups final : public Feature {
 public:
  explicit Groups(Run& run) : Feature(run) {
    for (int64_t left = run.OneOf({0, 1, 1, 1, 2}); left > 0; --left) {
      groups_.push_back({GroupModel(run, absl::StrFormat("g%d", left))});
    }
  }

  absl::Status Recover() override {
    for (Group& group : groups_) INLOG_RETURN_IF_ERROR(group.model.Recover());
    return absl::OkStatus();
  }

  void Start() override {
    for (Group& group : groups_) {
      for (int64_t left = rng().Between(1, 3); left > 0; --left) {
        const std::string instance_id = rng().OneIn(3) ? absl::StrFormat("static-%d", left) : "";
        run().StartService(group.model.name(), [this, &group, instance_id](Cluster& cluster) {
          // A member that closes, or fails, joins again.
          while (cluster.runtime().Sleep(run().DrawPause(absl::Milliseconds(20))).ok()) {
            if (run().Ok(Consume(cluster, group, instance_id), group.model.name())) continue;
            if (!cluster.runtime().Sleep(absl::Milliseconds(100)).ok()) return;
          }
        });
      }
    }
  }

  std::optional<std::string> Unfinished() override {
    for (Group& group : groups_) {
      if (std::optional<std::string> work = group.model.Unfinished()) return work;
    }
    return std::nullopt;
  }

 private:
  enum class Commits : uint8_t { kBlocking, kAsync, kAutomatic };
  using Names = std::vector<TopicPartition>;

  struct Member {
    std::set<TopicPartition> held{};  // As far as it has been told.
    bool displaced = false;           // Another has taken some of those.
    std::optional<Instant> away_since{};
    Instant excused_until{};
    GroupMetadata metadata{};  // As of its last assignment.
  };
  struct Group {
    GroupModel model;
    std::vector<Member*> members{};
  };

  absl::Status Consume(Cluster& cluster, Group& group, const std::string& instance_id) {
    const Commits commits = run().OneOf({Commits::kBlocking, Commits::kAsync, Commits::kAutomatic});
    INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<Consumer> consumer,
                           cluster.NewConsumer({
                               .group = group.model.name(),
                               .auto_commit = commits == Commits::kAutomatic,
                               .auto_commit_interval = absl::Milliseconds(5),
                               .max_poll_records = run().OneOf<size_t>({3, 500}),
                               .instance_id = instance_id,
                               .session_timeout = absl::Milliseconds(50),
                               .max_poll_interval = kPollInterval,
                               .assignor = group.model.assignor(),
                               .rebalance_protocol = Protocol(),
                           }));
    Member member;
    group.members.push_back(&member);
    const absl::Cleanup gone = [&] { std::erase(group.members, &member); };
    INLOG_RETURN_IF_ERROR(
        consumer->Subscribe(TopicsOf(logs()), Callbacks(*consumer, group, member)));
    if (!instance_id.empty()) run().RarePath("static member joined");
    while (!rng().OneIn(20)) {
      INLOG_ASSIGN_OR_RETURN(const Records records, Poll(*consumer, member));
      if (records.empty()) continue;
      const GroupModel::Ends ends = Handle(group, member, records);
      // Now and then for so long that the member is evicted.
      const absl::Duration work = absl::Milliseconds(rng().OneIn(40) ? 400 : 4);
      INLOG_RETURN_IF_ERROR(cluster.runtime().Sleep(run().DrawPause(work)));
      const auto done = [this, &group, ends, late = member.displaced](const absl::Status& status) {
        if (!run().Ok(status, "Commit", {Reason::kNotAssigned})) return;
        run().Require(!late, "a member of %s committed to what another holds", group.model.name());
        group.model.Committed(ends);
      };
      if (commits == Commits::kBlocking)
        done(Protocol() == RebalanceProtocol::kIncremental
                 ? consumer->Commit()
                 : CommitAs(member.metadata, cluster, ends));
      if (commits == Commits::kAsync) {
        run().Ok(consumer->CommitAsync(done), "CommitAsync", {Reason::kNotAssigned});
      }
    }
    run().Ok(consumer->Close(), "Close", {Reason::kNotAssigned});
    return absl::OkStatus();
  }

  // Only for a log that loses no tail, since this kind of commit does not say which records it
  // means.
  absl::Status CommitAs(const GroupMetadata& member, Cluster& cluster,
                        const GroupModel::Ends& ends) {
    if (member.member_id.empty()) return MakeError(Reason::kNotAssigned, "it was evicted at once");
    std::vector<CommittedOffset> offsets;
    for (const auto& [partition, end] : ends) offsets.push_back({partition, end});
    return cluster.admin().CommitOffsets(member, offsets);
  }

  absl::StatusOr<Records> Poll(Consumer& consumer, Member& member) {
    if (IsAwayTooLong(member)) member.excused_until = sim().Now() + kPollInterval;
    member.away_since.reset();
    absl::StatusOr<Records> records = consumer.Poll(absl::Milliseconds(200));
    member.away_since = sim().Now();
    return records;
  }

  // With a margin, since the engine reads the clock a few steps before the model does.
  bool IsAwayTooLong(const Member& member) {
    return member.away_since && sim().Now() - *member.away_since > 0.9 * kPollInterval;
  }

  RebalanceCallbacks Callbacks(Consumer& consumer, Group& group, Member& member) {
    const auto release = [this, &member](const Names& names) {
      for (const TopicPartition& name : names) {
        run().Require(member.held.erase(name) == 1, "%s was given up twice", name.ToString());
      }
    };
    return {.on_assigned =
                [this, &consumer, &group, &member](const Names& names) {
                  member.metadata = consumer.GetGroupMetadata().value_or(member.metadata);
                  for (const TopicPartition& name : names) Take(group, member, name);
                },
            .on_revoked = release,
            .on_lost =
                [this, &member, release](const Names& names) {
                  run().RarePath("partitions lost");
                  release(names);
                  member.displaced = false;
                }};
  }

  // Only a member that has stalled can still believe that it holds the partition.
  void Take(Group& group, Member& taker, const TopicPartition& name) {
    for (Member* other : group.members) {
      if (!other->held.contains(name)) continue;
      run().Require(
          other != &taker && (IsAwayTooLong(*other) || sim().Now() < other->excused_until ||
                              run().weather().reads_hang),
          "%s has two owners in %s", name.ToString(), group.model.name());
      run().RarePath("partition taken from a stalled member");
      other->displaced = true;
    }
    taker.held.insert(name);
  }

  GroupModel::Ends Handle(Group& group, const Member& member, const Records& records) {
    GroupModel::Ends ends;
    for (const RecordView& record : records) {
      const TopicPartition partition = record.topic_partition();
      run().Require(member.held.contains(partition), "a member of %s read %s without holding it",
                    group.model.name(), partition.ToString());
      // A Poll that stalled on the disk returns what it read before another member took over.
      const bool overtaken = member.displaced && run().weather().reads_hang;
      overtaken ? logs().Saw(record) : group.model.Delivered({&record, 1});
      group.model.Handled(partition, ends[partition] = record.offset + 1);
    }
    return ends;
  }

  // The seed chooses without a draw, so that most seeds keep the runs in which they found faults.
  RebalanceProtocol Protocol() {
    if (sim().seed() % 7 == 5) return RebalanceProtocol::kCooperative;
    return sim().seed() % 7 == 6 ? RebalanceProtocol::kEager : RebalanceProtocol::kIncremental;
  }

  std::deque<Group> groups_;
};

}  // namespace

std::unique_ptr<Feature> NewGroups(Run& run) { return std::make_unique<Groups>(run); }

}  // namespace inlog::scenario
