// Listeners whose handlers fail, throw and dawdle, and that are paused, stopped and killed. Calls
// for one partition never overlap, and a record is passed only once it has succeeded, or has been
// blamed and then made a dead letter or skipped.
#include <set>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "base/errors.h"
#include "inlog/testing/read_topic.h"
#include "simulation/feature.h"
#include "simulation/group_model.h"

namespace inlog::scenario {
namespace {

constexpr const char* kDeadLetters = "dead-letters";

class Listeners final : public Feature {
 public:
  explicit Listeners(Run& run) : Feature(run), enabled_(rng().OneIn(2)), model_(run, "listeners") {}

  absl::Status Recover() override {
    if (!enabled_) return absl::OkStatus();
    INLOG_RETURN_IF_ERROR(sim().engine().admin().CreateTopicIfAbsent(
        {.name = kDeadLetters, .replication_factor = run().replication_factor()}));
    INLOG_ASSIGN_OR_RETURN(const Records letters, testing::ReadTopic(sim().engine(), kDeadLetters));
    std::set<std::string> missing = dead_;
    for (const RecordView& letter : letters) missing.erase(std::string(*letter.value));
    run().Require(missing.empty(), "%d dead letters are missing", missing.size());
    return model_.Recover();
  }

  void Start() override {
    for (int64_t left = enabled_ ? rng().Between(1, 2) : 0; left > 0; --left) {
      const std::string instance_id = rng().OneIn(3) ? absl::StrFormat("static-%d", left) : "";
      run().StartService("listener", [this, instance_id](Cluster& cluster) {
        while (cluster.runtime().Sleep(run().DrawPause(absl::Milliseconds(20))).ok()) {
          run().Ok(Listen(cluster, instance_id), "a listener");
        }
      });
    }
  }

  std::optional<std::string> Unfinished() override {
    return enabled_ ? model_.Unfinished() : std::nullopt;
  }

 private:
  using Step = ListenerFailure::Step;
  using Outcome = ListenerFailure::Outcome;

  // One listener, from its start to its stop.
  struct Life {
    Runtime& runtime;
    bool quiet = false;  // It was paused or told to stop.
    bool commit_failed = false;
    GroupModel::Ends done{};
    // The record that the last call for a partition failed at, if that call said which.
    std::map<TopicPartition, std::pair<Offset, std::string>> blamed{};
    Listener* listener = nullptr;
  };

  absl::Status Listen(Cluster& cluster, const std::string& instance_id) {
    Life life{cluster.runtime()};
    INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<Listener> listener,
                           Listener::Start(cluster, DrawOptions(life, instance_id)));
    life.listener = listener.get();
    do {
      INLOG_RETURN_IF_ERROR(life.runtime.Sleep(run().DrawPause(absl::Milliseconds(400))));
      life.quiet = rng().OneIn(4);
      life.quiet ? listener->Pause() : listener->Resume();
    } while (!rng().OneIn(3));

    life.quiet = true;
    absl::Status stopped = listener->Stop(run().DrawPause(absl::Milliseconds(20)));
    if (ReasonOf(stopped) == Reason::kTimedOut) {
      run().RarePath("listener stopped past its deadline");
      stopped = listener->Stop(absl::InfiniteDuration());
    }
    if (stopped.ok() && !life.commit_failed) model_.Committed(life.done);
    return stopped;
  }

  ListenerOptions DrawOptions(Life& life, const std::string& instance_id) {
    ListenerOptions options{
        .group = model_.name(),
        .topics = TopicsOf(logs()),
        .concurrency = run().OneOf({1, 1, 2}),
        .retry = {run().OneOf({1, 2, 3}), absl::Milliseconds(2), 2, absl::Milliseconds(100)},
        .dead_letter_topic = rng().OneIn(3) ? "" : kDeadLetters,
        .on_failure = [this, &life](const ListenerFailure& failure) { Failed(life, failure); },
        .commit_interval = absl::Milliseconds(run().OneOf({2, 30})),
        .max_batch_records = run().OneOf<size_t>({3, 500}),
        .instance_id = instance_id,
        .session_timeout = absl::Milliseconds(50),
        .assignor = model_.assignor(),
    };
    const auto handle = [this, &life](std::span<const RecordView> records) {
      return Handle(life, records);
    };
    if (rng().OneIn(2)) {
      options.on_batch = handle;
    } else {
      options.on_record = [handle](const RecordView& record) { return handle({&record, 1}); };
    }
    return options;
  }

  absl::Status Handle(Life& life, std::span<const RecordView> records) {
    const TopicPartition partition = records.front().topic_partition();
    run().Require(!life.quiet, "a call began after a pause or a stop");
    run().Require(busy_.insert(partition).second, "two calls handle %s", partition.ToString());
    const absl::Cleanup idle = [&] { busy_.erase(partition); };
    model_.Delivered(records);
    life.blamed.erase(partition);
    const absl::Duration work = absl::Milliseconds(rng().OneIn(40) ? 200 : 2);
    INLOG_RETURN_IF_ERROR(life.runtime.Sleep(run().DrawPause(work)));

    // Some records always fail, and any can fail once.
    const auto bad = std::ranges::find_if(records, [&](const RecordView& record) {
      return record.value->size() % 13 == 0 || rng().OneIn(20);
    });
    if (bad == records.end()) {
      Pass(life, partition, records.back().offset + 1);
      return absl::OkStatus();
    }
    const bool says_where = rng().OneIn(2);
    if (says_where || records.size() == 1)
      life.blamed[partition] = {bad->offset, std::string(*bad->value)};
    if (!says_where) {
      if (records.size() > 1) run().RarePath("batch failed as a whole");
      throw std::runtime_error("a bad record");
    }
    if (bad != records.begin()) {
      run().RarePath("batch failed part-way");
      Pass(life, partition, bad->offset);
    }
    return FailedAt(static_cast<size_t>(bad - records.begin()),
                    absl::InternalError("a bad record"));
  }

  void Failed(Life& life, const ListenerFailure& failure) {
    if (failure.step != Step::kHandle) {
      if (failure.step == Step::kDeadLetter) run().RarePath("dead letter not written");
      life.commit_failed |= failure.step == Step::kCommit;
      run().Ok(failure.error, failure.ToString());
      return;
    }
    if (failure.outcome == Outcome::kRetrying) return;
    const auto blamed = life.blamed.extract(*failure.partition);
    const bool by_handler = blamed && blamed.mapped().first == failure.offset;
    // Kills that happen to hit one record again and again look like a record that kills.
    const bool by_kills = absl::StrContains(failure.error.message(), "the process died");
    if (!run().Require(by_handler || by_kills, "the handler did not say: %s", failure.ToString()))
      return;
    if (failure.outcome == Outcome::kDeadLettered) {
      run().RarePath("dead letter written");
      if (by_handler) dead_.insert(blamed.mapped().second);
      Pass(life, *failure.partition, *failure.offset + 1);
    } else if (life.listener != nullptr && rng().OneIn(2)) {
      run().RarePath("stuck record skipped");
      run().Ok(life.listener->Skip(*failure.partition), "Skip");
      model_.Handled(*failure.partition, *failure.offset + 1);
    } else if (life.listener != nullptr) {
      life.listener->Resume(*failure.partition);
    }
  }

  void Pass(Life& life, const TopicPartition& partition, Offset end) {
    model_.Handled(partition, life.done[partition] = end);
  }

  const bool enabled_;
  GroupModel model_;
  std::set<TopicPartition> busy_;
  std::set<std::string> dead_;  // Values, which are unique.
};

}  // namespace

std::unique_ptr<Feature> NewListeners(Run& run) { return std::make_unique<Listeners>(run); }

}  // namespace inlog::scenario
