// Groups whose members handle, then commit. No record is skipped, and no commit is forgotten.
#include <algorithm>
#include <set>

#include "base/errors.h"
#include "simulation/feature.h"

namespace inlog::scenario {
namespace {

class Groups final : public Feature {
 public:
  explicit Groups(Run& run) : Feature(run) {
    for (int64_t left = run.OneOf({0, 1, 1, 1, 2}); left > 0; --left) {
      groups_.push_back({absl::StrFormat("g%d", left)});
    }
  }

  absl::Status Recover() override {
    for (Group& group : groups_) {
      INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<Consumer> consumer,
                             sim().engine().NewConsumer({.group = group.name}));
      for (const TopicPartition& partition : logs().partitions()) {
        // What a power cut took is no longer handled or committed: others will get its offsets.
        Progress& progress = group.progress[partition];
        progress.handled = std::min(progress.handled, logs().KnownEnd(partition));
        progress.committed = std::min(progress.committed, progress.handled);
        INLOG_ASSIGN_OR_RETURN(const auto stored, consumer->Committed(partition));
        const Offset found = stored ? stored->offset : 0;
        run().Require(progress.committed <= found && found <= progress.handled,
                      "%s resumes %s at %d, but committed %d and handled %d", group.name,
                      partition.ToString(), found, progress.committed, progress.handled);
        progress.committed = found;
      }
    }
    return absl::OkStatus();
  }

  void Start() override {
    for (Group& group : groups_) {
      for (int64_t left = rng().Between(1, 2); left > 0; --left) {
        run().StartService(group.name, [this, &group](Cluster& cluster) {
          // A member that closes, or fails, joins again.
          while (cluster.runtime().Sleep(run().DrawPause(absl::Milliseconds(20))).ok()) {
            if (run().Ok(Consume(cluster, group), group.name)) continue;
            if (!cluster.runtime().Sleep(absl::Milliseconds(100)).ok()) return;
          }
        });
      }
    }
  }

  std::optional<std::string> Unfinished() override {
    for (Group& group : groups_) {
      for (const TopicPartition& partition : logs().partitions()) {
        if (group.progress[partition].handled < logs().KnownEnd(partition)) {
          return group.name + " lags in " + partition.ToString();
        }
      }
    }
    return std::nullopt;
  }

 private:
  enum class Commits : uint8_t { kBlocking, kAsync, kAutomatic };
  using Ends = std::map<TopicPartition, Offset>;

  struct Progress {
    Offset handled = 0;
    Offset committed = 0;  // At least: not every commit is acknowledged.
  };
  struct Group {
    std::string name;
    std::map<TopicPartition, Progress> progress{};
  };

  absl::Status Consume(Cluster& cluster, Group& group) {
    const Commits commits = run().OneOf({Commits::kBlocking, Commits::kAsync, Commits::kAutomatic});
    INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<Consumer> consumer,
                           cluster.NewConsumer({
                               .group = group.name,
                               .auto_commit = commits == Commits::kAutomatic,
                               .auto_commit_interval = absl::Milliseconds(5),
                               .max_poll_records = run().OneOf<size_t>({3, 500}),
                               .session_timeout = absl::Milliseconds(50),
                               .max_poll_interval = absl::Milliseconds(100),
                           }));
    std::set<std::string> topics;
    for (const TopicPartition& partition : logs().partitions()) topics.insert(partition.topic);
    INLOG_RETURN_IF_ERROR(consumer->Subscribe({topics.begin(), topics.end()}));
    while (!rng().OneIn(20)) {
      INLOG_ASSIGN_OR_RETURN(const Records records, consumer->Poll(absl::Milliseconds(200)));
      if (records.empty()) continue;
      const Ends ends = Handle(group, records);
      // Now and then for so long that the member is evicted.
      const absl::Duration work = absl::Milliseconds(rng().OneIn(40) ? 400 : 4);
      INLOG_RETURN_IF_ERROR(cluster.runtime().Sleep(run().DrawPause(work)));
      const auto done = [this, &group, ends](const absl::Status& status) {
        Committed(group, ends, status);
      };
      if (commits == Commits::kBlocking) done(consumer->Commit());
      if (commits == Commits::kAsync) {
        run().Ok(consumer->CommitAsync(done), "CommitAsync", {Reason::kNotAssigned});
      }
    }
    run().Ok(consumer->Close(), "Close", {Reason::kNotAssigned});
    return absl::OkStatus();
  }

  Ends Handle(Group& group, const Records& records) {
    Ends ends;
    for (const RecordView& record : records) {
      logs().Saw(record);
      const TopicPartition partition = record.topic_partition();
      Progress& progress = group.progress[partition];
      run().Require(progress.committed <= record.offset && record.offset <= progress.handled,
                    "%s got %s@%d, but committed %d and handled %d", group.name,
                    partition.ToString(), record.offset, progress.committed, progress.handled);
      if (record.offset < progress.handled) run().RarePath("record handled again");
      progress.handled = std::max(progress.handled, record.offset + 1);
      ends[partition] = record.offset + 1;
    }
    return ends;
  }

  void Committed(Group& group, const Ends& ends, const absl::Status& status) {
    if (!run().Ok(status, "Commit", {Reason::kNotAssigned})) return;
    for (const auto& [partition, end] : ends) {
      Offset& committed = group.progress[partition].committed;
      committed = std::max(committed, end);
    }
  }

  std::vector<Group> groups_;
};

}  // namespace

std::unique_ptr<Feature> NewGroups(Run& run) { return std::make_unique<Groups>(run); }

}  // namespace inlog::scenario
