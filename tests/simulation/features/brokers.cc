// Brokers that stop, crash, hang, lose their disks and are added, links that fail, and replicas
// and leaders that move. A fault that the replicas can ride out explains no error.
#include <algorithm>
#include <set>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "base/errors.h"
#include "simulation/feature.h"
#include "simulation/replica_files.h"

namespace inlog::scenario {
namespace {

using testing::DiskOp;
using testing::Unsynced;

constexpr int32_t kBrokersMax = 4;
// How long a disk may hang before its broker is taken out, if replica_lag_max is less.
constexpr absl::Duration kHangLimit = absl::Seconds(1);

class Brokers final : public Feature {
 public:
  using Feature::Feature;

  void Configure(testing::SimulationOptions& options) override {
    options.brokers = run().brokers();
    options.engine.replica_lag_max = absl::Milliseconds(run().OneOf({8, 40, 30'000}));
  }

  void BeforeOpen() override {
    sim().MendLinks();
    run().weather().broker_failed = !lost_.empty();
    run().weather().unavailable = !lost_.empty();
    run().weather().damaged = rotten_;
  }

  // Once the faults stop, every broker rejoins and the replicas are the same.
  absl::Status Recover() override {
    if (run().brokers() == 1) return absl::OkStatus();
    if (run().weather().disk_fails || run().weather().disk_full) {
      sim().disk().Heal();
      sim().RunFor(absl::Seconds(2));  // For what is retried.
    }
    INLOG_RETURN_IF_ERROR(StartAll());
    INLOG_RETURN_IF_ERROR(AwaitQuiet());
    if (run().replication_factor() > 1 && !rotten_ && rng().OneIn(6)) INLOG_RETURN_IF_ERROR(Rot());
    if (rotten_) INLOG_RETURN_IF_ERROR(sim().engine().Scrub());
    INLOG_RETURN_IF_ERROR(CompareReplicas());
    // Healing is durable, so the next process must find no damage.
    rotten_ = false;
    return absl::OkStatus();
  }

  std::vector<Fault> Faults() override {
    if (run().brokers() == 1 && !rng().OneIn(8)) return {};
    std::vector<Fault> faults;
    for (const auto fault :
         {&Brokers::Stop, &Brokers::Stop, &Brokers::Crash, &Brokers::Crash, &Brokers::Crash,
          &Brokers::LoseDisk, &Brokers::StartAll, &Brokers::Add, &Brokers::SpoilLinks,
          &Brokers::SpoilLinks, &Brokers::Elect, &Brokers::Move, &Brokers::Move, &Brokers::Hang,
          &Brokers::CrashUnderACommit}) {
      faults.emplace_back([this, fault] {
        run().Ok((this->*fault)(), "a change to the brokers");
        const Weather& weather = run().weather();
        if (weather.unavailable || weather.disk_fails || weather.disk_full) return;
        run().Ok(CompareReplicas(), "comparing the replicas");
      });
    }
    return faults;
  }

  std::optional<std::string> Unfinished() override {
    const absl::Status in_sync = sim().engine().AwaitInSync(absl::Milliseconds(1));
    return in_sync.ok() ? std::nullopt : std::optional(in_sync.ToString());
  }

 private:
  struct Placed {
    TopicPartition name;
    Durability durability;
    PartitionDescription state;
  };

  absl::StatusOr<std::vector<Placed>> Survey() {
    Admin& admin = sim().engine().admin();
    INLOG_ASSIGN_OR_RETURN(const std::vector<std::string> names, admin.ListTopics());
    std::vector<Placed> all;
    for (const std::string& name : names) {
      const absl::StatusOr<TopicDescription> topic = admin.DescribeTopic(name);
      // Other tasks run between the two calls.
      if (name == kScratchTopic && ReasonOf(topic.status()) == Reason::kUnknownTopic) continue;
      INLOG_RETURN_IF_ERROR(topic.status());
      for (const PartitionDescription& partition : topic->partitions) {
        all.push_back({{name, partition.partition}, topic->durability, partition});
      }
    }
    return all;
  }

  absl::Status CompareReplicas() {
    INLOG_ASSIGN_OR_RETURN(const std::vector<Placed> all, Survey());
    for (const Placed& placed : all) {
      // Replicas are cleaned apart. That topic's feature audits whichever of them leads.
      if (placed.name.topic == kCleanedTopic || placed.name.topic == kJournalTopic ||
          placed.name.topic == kIndexedTopic || placed.name.topic == kJobsTopic ||
          placed.name.topic == kPositionsTopic || placed.name.topic.starts_with(kStreamsId) ||
          placed.name.topic.starts_with(kBackedUpPrefix))
        continue;
      const auto found = FindDisagreement(sim().disk(), placed.name.topic, placed.state);
      run().Require(!found, "%s", found.value_or(""));
    }
    return absl::OkStatus();
  }

  absl::Status AwaitQuiet() {
    INLOG_RETURN_IF_ERROR(sim().engine().AwaitInSync(absl::Seconds(20)));
    INLOG_RETURN_IF_ERROR(
        sim().RunUntilIdle(sim().engine_options().sync_interval + absl::Milliseconds(20)));
    return sim().engine().runtime().status();
  }

  // All of the logs are synced and marked by now, so this is damage and not a torn write.
  absl::Status Rot() {
    INLOG_ASSIGN_OR_RETURN(const std::vector<Placed> all, Survey());
    if (all.empty()) return absl::OkStatus();
    const Placed& placed = run().Pick(all);
    const std::vector<std::string> files =
        sim().disk().Files(ReplicaDirectory(run().Pick(placed.state.in_sync), placed.name), ".log");
    const std::string& path = run().Pick(files);
    const size_t used = sim().disk().Read(path)->find_last_not_of('\0') + 1;
    if (used == 0) return absl::OkStatus();
    rotten_ = run().weather().damaged = true;
    return sim().disk().FlipBit(path, rng().Below(used * 8));
  }

  // An Add that failed may or may not have happened.
  absl::StatusOr<BrokerId> Count() {
    const size_t count = sim().engine().DescribeBrokers().size();
    INLOG_RETURN_IF_ERROR(sim().engine().runtime().status());
    return static_cast<BrokerId>(count);
  }

  // Often a leader, since that is when most can go wrong.
  absl::StatusOr<BrokerId> PickBroker() {
    INLOG_ASSIGN_OR_RETURN(const BrokerId count, Count());
    INLOG_ASSIGN_OR_RETURN(const std::vector<Placed> all, Survey());
    const auto any = static_cast<BrokerId>(rng().Between(1, count));
    return rng().OneIn(2) ? any : run().Pick(all).state.leader.value_or(any);
  }

  // The fewest in-sync replicas of any partition, or 0 if something else is amiss. The answer holds
  // only until another task runs, so the fault that relies on it must come before any wait.
  absl::StatusOr<size_t> Redundancy() {
    const Weather& weather = run().weather();
    if (weather.disk_fails || weather.disk_full || !down_.empty() || !lost_.empty()) return 0;
    return FewestInSync(sim().engine(), static_cast<size_t>(run().replication_factor()));
  }

  // With three replicas in sync, no client may notice that one has gone.
  void NoteDown(BrokerId broker, size_t redundancy) {
    if (redundancy < 3) run().weather().unavailable = true;
    if (!run().weather().unavailable) run().RarePath("failover that no client may notice");
    down_.insert(broker);
  }

  absl::Status Stop() {
    INLOG_ASSIGN_OR_RETURN(const BrokerId broker, PickBroker());
    INLOG_ASSIGN_OR_RETURN(const size_t redundancy, Redundancy());
    NoteDown(broker, redundancy);
    INLOG_RETURN_IF_ERROR(sim().engine().StopBroker(broker));
    return MaybeStartAll();
  }

  absl::Status Crash() {
    if (rng().OneIn(2)) INLOG_RETURN_IF_ERROR(SpoilLinks());
    INLOG_ASSIGN_OR_RETURN(const BrokerId broker, PickBroker());
    return CrashBroker(broker);
  }

  // A commit's marker is on the leader alone for so short a time that a crash must be aimed at it.
  absl::Status CrashUnderACommit() {
    constexpr absl::Duration kDelay = absl::Milliseconds(2);
    if (run().replication_factor() < 2) return absl::OkStatus();
    INLOG_ASSIGN_OR_RETURN(const BrokerId broker, PickBroker());
    for (BrokerId other = 1; other <= run().brokers(); ++other) {
      if (other != broker) sim().DelayLink(broker, other, kDelay);
    }
    const absl::Cleanup mend = [this] { sim().MendLinks(); };
    for (int looks = 0; looks < 10; ++looks) {
      sim().RunFor(kDelay);
      INLOG_ASSIGN_OR_RETURN(const std::vector<TransactionDescription> transactions,
                             sim().engine().admin().ListTransactions());
      if (std::ranges::count(transactions, TransactionState::kCommitting,
                             &TransactionDescription::state) > 0)
        return CrashBroker(broker);
    }
    return absl::OkStatus();
  }

  absl::Status CrashBroker(BrokerId broker) {
    // A kProcessCrash topic outlives the power cut of one broker only in its other replicas.
    INLOG_ASSIGN_OR_RETURN(const std::vector<Placed> all, Survey());
    INLOG_ASSIGN_OR_RETURN(const size_t redundancy, Redundancy());
    const bool may_cut = redundancy > 1 || std::ranges::all_of(all, [](const Placed& placed) {
                           return placed.durability == Durability::kPowerLoss;
                         });
    // What a failed sync covered is only in the cache, so any crash would be a power cut to it.
    if (!may_cut && run().weather().disk_fails) return absl::OkStatus();
    NoteDown(broker, redundancy);
    run().weather().broker_failed = true;
    if (may_cut) logs().PowerMayHaveBeenCut();
    INLOG_RETURN_IF_ERROR(sim().CrashBroker(
        broker, may_cut ? run().OneOf({Unsynced::kTorn, Unsynced::kLost}) : Unsynced::kKept));
    return MaybeStartAll();
  }

  absl::Status LoseDisk() {
    INLOG_ASSIGN_OR_RETURN(const BrokerId count, Count());
    INLOG_ASSIGN_OR_RETURN(const BrokerId broker, PickBroker());
    INLOG_ASSIGN_OR_RETURN(const size_t redundancy, Redundancy());
    if (count < 3 || redundancy < 2) return absl::OkStatus();
    NoteDown(broker, redundancy);
    run().weather().broker_failed = true;
    lost_.insert(broker);
    INLOG_RETURN_IF_ERROR(sim().LoseBrokerDisk(broker));
    return MaybeStartAll();
  }

  // The disk hangs briefly, or until its broker is taken out, or until the process dies.
  absl::Status Hang() {
    INLOG_ASSIGN_OR_RETURN(const BrokerId count, Count());
    INLOG_ASSIGN_OR_RETURN(const BrokerId broker, PickBroker());
    INLOG_ASSIGN_OR_RETURN(const std::vector<Placed> all, Survey());
    INLOG_ASSIGN_OR_RETURN(const size_t redundancy, Redundancy());
    if (count < 2) return absl::OkStatus();
    const absl::Duration lag_max = sim().engine_options().replica_lag_max;
    const bool until_taken_out = lag_max < kHangLimit && rng().OneIn(3);
    const bool all_else_works =
        redundancy > 0 && count >= 3 && !run().weather().disk_slow && !run().weather().unavailable;
    run().weather().disk_slow = true;
    if (until_taken_out) {
      NoteDown(broker, count < 3 ? 0 : redundancy);
      run().weather().broker_failed = true;
    }
    const std::string directory = absl::StrFormat("broker-%d", broker);
    const DiskOp op = run().OneOf({DiskOp::kAny, DiskOp::kChange, DiskOp::kSync});
    run().weather().reads_hang |= op == DiskOp::kAny;
    sim().disk().Hang(directory, op);
    sim().RunFor(run().DrawPause(absl::Milliseconds(150)));
    if (all_else_works) AppendElsewhere(broker, all);
    if (until_taken_out) sim().RunFor(kHangLimit + absl::Milliseconds(100));
    if (rng().OneIn(6)) sim().KillProcess();
    sim().disk().Heal(directory);
    if (!until_taken_out) return absl::OkStatus();

    // If other faults can keep the broker from starting, it need only be free of the hang.
    const auto is_back = [&] {
      if (!all_else_works)
        return !absl::StrContains(sim().engine().StartBroker(broker).message(), "has not answered");
      return std::ranges::all_of(sim().engine().DescribeBrokers(),
                                 [](const BrokerDescription& one) { return one.status.ok(); });
    };
    for (int tries = 0; sim().alive() && !is_back(); ++tries) {
      if (!run().Require(tries < 200, "broker %d does not come back", broker)) break;
      sim().RunFor(absl::Milliseconds(10));
    }
    return StartAll();
  }

  // A partition with no replica on the hung broker must not wait for that broker.
  void AppendElsewhere(BrokerId hung, const std::vector<Placed>& all) {
    const auto elsewhere = std::ranges::find_if(all, [&](const Placed& placed) {
      const PartitionDescription& state = placed.state;
      return std::ranges::count(logs().partitions(), placed.name) > 0 &&
             std::ranges::count(state.replicas, hung) + std::ranges::count(state.moving_to, hung) ==
                 0 &&
             state.in_sync.size() == 1 && state.replicas.size() == 1;
    });
    if (elsewhere == all.end()) return;
    const absl::StatusOr<std::unique_ptr<Producer>> producer = sim().engine().NewProducer();
    if (!run().Ok(producer.status(), "NewProducer")) return;
    const Instant start = sim().Now();
    run().Ok(run().Append(**producer, elsewhere->name, logs().NewWriter(), 1).status(), "Append");
    run().Require(sim().Now() - start < kHangLimit / 2, "%s waits for the disk of broker %d",
                  elsewhere->name.ToString(), hung);
  }

  absl::Status MaybeStartAll() {
    if (rng().OneIn(3)) return absl::OkStatus();
    sim().RunFor(run().DrawPause(absl::Milliseconds(60)));
    return StartAll();
  }

  // While most copies of the metadata are away, a broker can start only once another has tried to.
  absl::Status StartAll() {
    // Starting even the only broker closes it first if its disk has failed, and can get no further.
    run().weather().unavailable |= run().weather().disk_fails;
    INLOG_ASSIGN_OR_RETURN(const BrokerId count, Count());
    const auto first = static_cast<BrokerId>(rng().Below(static_cast<uint64_t>(count)));
    for (const bool last_try : {false, true}) {
      bool again = false;
      for (BrokerId i = 0; i < count; ++i) {
        const absl::Status started = StartOrRebuild(((first + i) % count) + 1);
        again |= !started.ok();
        if (last_try || ReasonOf(started) != Reason::kNoMajority) INLOG_RETURN_IF_ERROR(started);
      }
      if (!again) break;
    }
    down_.clear();
    return absl::OkStatus();
  }

  absl::Status StartOrRebuild(BrokerId broker) {
    absl::Status started = sim().engine().StartBroker(broker);
    if (ReasonOf(started) == Reason::kNotFound && lost_.contains(broker)) {
      started = sim().engine().RebuildBroker(broker);
    }
    if (started.ok()) lost_.erase(broker);
    return started;
  }

  absl::Status Add() {
    if (run().brokers() == kBrokersMax) return absl::OkStatus();
    run().NoteBrokerAdded();
    return sim().engine().AddBroker().status();
  }

  // Cuts or delays some of one broker's links, for a while.
  absl::Status SpoilLinks() {
    INLOG_ASSIGN_OR_RETURN(const BrokerId broker, PickBroker());
    for (BrokerId other = 1; other <= run().brokers(); ++other) {
      if (other == broker || rng().OneIn(3)) continue;
      rng().OneIn(3) ? sim().DelayLink(broker, other, run().DrawPause(absl::Milliseconds(30)))
                     : sim().CutLink(broker, other);
    }
    const absl::Duration outage = absl::Milliseconds(rng().Between(5, 100));
    sim().Spawn("mender", [this, outage] {
      sim().RunFor(outage);
      sim().MendLinks();
    });
    sim().RunFor(run().DrawPause(outage));
    return absl::OkStatus();
  }

  absl::Status Elect() {
    if (rng().OneIn(3)) return sim().engine().admin().ElectPreferredLeaders("").status();
    run().Ok(sim().MoveLeader(run().Pick(logs().partitions())).status(), "MoveLeader",
             {Reason::kNotEnoughReplicas});
    return absl::OkStatus();
  }

  // Never to fewer replicas than the topics began with.
  absl::Status Move() {
    INLOG_ASSIGN_OR_RETURN(const BrokerId count, Count());
    const auto size = static_cast<int32_t>(rng().Between(run().replication_factor(), count));
    const TopicPartition& partition = run().Pick(logs().partitions());
    Admin& admin = sim().engine().admin();
    if (rng().OneIn(4)) return admin.SetReplicationFactor(partition.topic, size);
    if (rng().OneIn(5)) return admin.CancelMove(partition);
    std::vector<BrokerId> brokers;
    while (std::ssize(brokers) < size) {
      const auto broker = static_cast<BrokerId>(rng().Between(1, count));
      if (std::ranges::find(brokers, broker) == brokers.end()) brokers.push_back(broker);
    }
    return admin.MoveReplicas(partition, brokers);
  }

  std::set<BrokerId> down_;
  std::set<BrokerId> lost_;
  bool rotten_ = false;
};

}  // namespace

std::unique_ptr<Feature> NewBrokers(Run& run) { return std::make_unique<Brokers>(run); }

}  // namespace inlog::scenario
