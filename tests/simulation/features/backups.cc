// Backups, taken while transactions write to three topics and compaction, retention and deletion
// take from them. Each copy is opened. It must show one moment of the backup: every transaction
// that was committed by then and no other, and no byte of a record that was deleted by then.
// Each backup replaces the one before, also that of an earlier process. Whatever interrupts it, the
// copy must be the last backup that finished or a later one, and its store must be of that backup.
#include <map>
#include <set>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "base/errors.h"
#include "core/core.h"
#include "core/open.h"
#include "env/files.h"
#include "ops/store_check.h"
#include "simulation/bank_worker.h"
#include "simulation/feature.h"

namespace inlog::scenario {
namespace {

constexpr const char* kCopyDirectory = "/backup";
// Both hold the number of the backup that is being made. The setting is far too high to matter.
constexpr const char* kNumberStore = "backed-up";
constexpr const char* kNumberSetting = "max.message.bytes";
constexpr size_t kNumberSettingZero = 1'000'000;
const TopicPartition kCompacted{std::string(kBackedUpPrefix) + "compacted", 0};
const TopicPartition kExpiring{std::string(kBackedUpPrefix) + "expiring", 0};
// It is not cleaned, so a backup does not hold its segments open, and a deletion costs a pass.
const TopicPartition kTrimmed{std::string(kBackedUpPrefix) + "trimmed", 0};
const std::vector<TopicPartition> kBackedUp = {kCompacted, kExpiring, kTrimmed};

class Backups final : public Feature {
 public:
  explicit Backups(Run& run) : Feature(run), enabled_(rng().OneIn(6)) {}

  absl::Status Recover() override {
    // On the simulated disk, a copy would count against the budget.
    enabled_ &= sim().engine_options().disk_budget_bytes == 0;
    if (!enabled_) return absl::OkStatus();
    INLOG_RETURN_IF_ERROR(Create(kCompacted, {{"cleanup.policy", "compact"}}));
    INLOG_RETURN_IF_ERROR(Create(kExpiring, {{"retention.bytes", "500"}}));
    INLOG_RETURN_IF_ERROR(Create(kTrimmed, {}));
    writing_ = false;
    return UnlessReplicaIsLost(RecoverCopy());
  }

  void Start() override {
    backing_up_ = writing_ = enabled_;
    if (!enabled_) return;
    sim().Spawn("backed-up-writer", [this] {
      BankOk(run(), Write(), "writing beside a backup");
      writing_ = false;
    });
    sim().Spawn("backup", [this] {
      run().Ok(UnlessReplicaIsLost(BackUpAndCheck(rng().Between(1, 3))), "a backup");
      backing_up_ = false;
    });
  }

  std::vector<Fault> Faults() override {
    if (!enabled_) return {};
    return {[this] { AimKill(); }};
  }

  std::optional<std::string> Unfinished() override {
    return backing_up_ || writing_ ? std::optional("a backup is stuck") : std::nullopt;
  }

 private:
  // What the engine had acknowledged when a backup began.
  struct Known {
    std::optional<BankModel::TransactionId> committed;
    Offset trimmed = 0;
  };

  // The scenario may follow the kill with a power cut.
  void AimKill() {
    testing::DiskPoint point{kCopyDirectory, "", testing::DiskOp::kWrite, rng().Between(0, 150)};
    // The earlier backup's directories are written to only after the switch.
    if (rng().OneIn(2)) {
      point.path = internal::JoinPath(kCopyDirectory, run().OneOf({"stores", "broker-1"}));
      point.skip = rng().Between(0, 3);
    }
    sim().KillProcessAt(point);
  }

  absl::Status Create(const TopicPartition& partition, Settings settings) {
    settings["segment.bytes"] = run().OneOf({"200", "600"});
    return sim().engine().admin().CreateTopicIfAbsent(
        {.name = partition.topic,
         .replication_factor = run().replication_factor(),
         .settings = settings});
  }

  bool MayLackRecords() {
    const Weather& weather = run().weather();
    return weather.unavailable || weather.broker_failed || weather.disk_fails ||
           weather.disk_full || weather.damaged;
  }

  // A backup names the offsets that it could not read, or keeps the earlier one that has them.
  absl::Status UnlessReplicaIsLost(const absl::Status& status) {
    const bool names_loss = ReasonOf(status) == Reason::kCorruption ||
                            absl::StrContains(status.message(), "a new one would lack");
    return names_loss && MayLackRecords() ? absl::OkStatus() : status;
  }

  // One transaction at a time, so their ids are in the order of their commits.
  absl::Status Write() {
    Engine& engine = sim().engine();
    INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<Teller> teller,
                           NewTeller(run(), model_, engine, "backed-up", absl::InfiniteDuration()));
    for (int left = 10; left > 0 && backing_up_; --left, ++rounds_) {
      INLOG_RETURN_IF_ERROR(Transact(*teller));
      for (const TopicPartition& cleaned : {kCompacted, kExpiring})
        INLOG_RETURN_IF_ERROR(engine.Clean(cleaned.topic));
      if (rng().OneIn(2)) continue;
      const Offset before =
          std::max<Offset>(0, model_.CommittedEnd(kTrimmed) - rng().Between(1, 3));
      INLOG_RETURN_IF_ERROR(engine.admin().DeleteRecords(kTrimmed, before));
      known_.trimmed = std::max(known_.trimmed, before);
    }
    return absl::OkStatus();
  }

  absl::Status Transact(Teller& teller) {
    INLOG_ASSIGN_OR_RETURN(Transaction transaction, Transaction::Begin(teller));
    for (const TopicPartition& partition : {kCompacted, kExpiring, kTrimmed, kTrimmed}) {
      const std::string key = partition == kCompacted
                                  ? std::to_string(rng().Between(1, 3))
                                  : absl::StrFormat("<record %d>", entries_.size());
      INLOG_ASSIGN_OR_RETURN(const BankModel::EntryId id,
                             teller.Enter({.partition = partition, .key = key}));
      entries_.push_back(id);
    }
    INLOG_RETURN_IF_ERROR(teller.Flush(absl::InfiniteDuration()));
    for (++opened_; opened_ == held_open_;)
      INLOG_RETURN_IF_ERROR(sim().engine().runtime().Sleep(absl::Milliseconds(1)));
    INLOG_RETURN_IF_ERROR(Pause(absl::Milliseconds(10)));
    if (rng().OneIn(2)) return transaction.Abort();
    INLOG_RETURN_IF_ERROR(transaction.Commit());
    known_.committed = model_.entry(entries_.back()).transaction;
    return absl::OkStatus();
  }

  absl::Status Pause(absl::Duration most) {
    return sim().engine().runtime().Sleep(run().DrawPause(most));
  }

  // Returns once the writer has raised `counter` by that much, or has stopped.
  absl::Status AwaitWriter(const int64_t& counter, int64_t more) {
    for (const int64_t goal = counter + more; writing_ && counter < goal;)
      INLOG_RETURN_IF_ERROR(sim().engine().runtime().Sleep(absl::Milliseconds(1)));
    return absl::OkStatus();
  }

  // Most processes end too soon to finish a backup. So make one now, for them to replace.
  absl::Status RecoverCopy() {
    if (!finished_) return BackUpAndCheck(1);
    INLOG_RETURN_IF_ERROR(CheckCopy());
    if (finished_ < attempts_.size() - 1) run().RarePath("backup checked after an interruption");
    return BackUpAndCheck(rng().Between(0, 1));
  }

  absl::Status BackUpAndCheck(int64_t times) {
    if (!finished_) sim().disk().Remove(kCopyDirectory).IgnoreError();
    for (; times > 0; --times) {
      INLOG_RETURN_IF_ERROR(BackUp());
      INLOG_RETURN_IF_ERROR(CheckCopy());
    }
    return absl::OkStatus();
  }

  absl::Status BackUp() {
    Engine& engine = sim().engine();
    const int64_t transactions = rng().Between(1, 2);
    if (!rng().OneIn(4)) held_open_ = opened_ + transactions;
    const absl::Cleanup release = [this] { held_open_ = 0; };
    INLOG_RETURN_IF_ERROR(AwaitWriter(opened_, transactions));
    const size_t number = attempts_.size();
    attempts_.push_back(known_);
    INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<Store> store,
                           engine.runtime().OpenStore(kNumberStore));
    INLOG_RETURN_IF_ERROR(store->Write({{{"number", std::to_string(number)}}}));
    INLOG_RETURN_IF_ERROR(engine.admin().AlterTopic(
        kTrimmed.topic, {{kNumberSetting, std::to_string(kNumberSettingZero + number)}}));
    int64_t rounds_to_wait = run().OneOf({0, 1, 4, 4});
    INLOG_RETURN_IF_ERROR(engine.Backup(kCopyDirectory, [&](uint64_t done, uint64_t total) {
      held_open_ = 0;
      const bool goes_on = AwaitWriter(rounds_, std::exchange(rounds_to_wait, 0)).ok();
      // The copy that is about to be kept may lack records, and the error may never arrive.
      if (done == total && MayLackRecords()) finished_.reset();
      return goes_on;
    }));
    finished_ = number;
    return absl::OkStatus();
  }

  // Nothing if the copy lacks the store or its row.
  absl::StatusOr<std::optional<std::string>> NumberInCopy(internal::Disk& disk) {
    INLOG_ASSIGN_OR_RETURN(const std::vector<std::string> stores,
                           internal::ListStores(disk, kCopyDirectory));
    for (const std::string& path : stores) {
      if (!path.ends_with(kNumberStore)) continue;
      INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<Store> store, disk.OpenStoreToRead(path));
      return store->Get("number");
    }
    return std::nullopt;
  }

  absl::Status CheckCopy() {
    const internal::Env& env = internal::CoreOf(sim().engine()).env;
    INLOG_ASSIGN_OR_RETURN(const std::optional<std::string> number, NumberInCopy(*env.disk));
    if (!run().Require(number && std::stoul(*number) >= finished_,
                       "a backup's store is missing, or older than the last finished backup")) {
      return absl::OkStatus();
    }
    INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<Engine> copy,
                           internal::OpenEngine({.directory = kCopyDirectory, .read_only = true},
                                                {env.scheduler, env.disk}));
    INLOG_ASSIGN_OR_RETURN(const TopicDescription topic,
                           copy->admin().DescribeTopic(kTrimmed.topic));
    const size_t in_metadata = std::stoul(topic.settings.at(kNumberSetting)) - kNumberSettingZero;
    run().Require(number == std::to_string(in_metadata),
                  "a backup has the store of one backup and the topics of another");
    return Check(*copy, attempts_.at(in_metadata));
  }

  absl::Status Check(Engine& copy, const Known& known) {
    INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<Consumer> consumer, copy.NewConsumer());
    std::map<TopicPartition, Offset> starts;
    std::set<BankModel::EntryId> shown;
    std::optional<BankModel::TransactionId> newest;
    for (const TopicPartition& partition : kBackedUp) {
      INLOG_ASSIGN_OR_RETURN(const OffsetRange offsets, consumer->Offsets(partition));
      INLOG_ASSIGN_OR_RETURN(const Records records, consumer->Read(partition, {0, INT64_MAX}));
      starts[partition] = offsets.start;
      for (const RecordView& record : records) {
        // The model fails the run if the record's transaction was aborted.
        const std::optional<BankModel::EntryId> id = model_.Saw(record);
        if (!id) return absl::OkStatus();
        shown.insert(*id);
        newest = std::max(newest, model_.entry(*id).transaction);
      }
    }
    run().Require(newest >= known.committed && starts[kTrimmed] >= known.trimmed,
                  "a backup lacks a commit or a deletion from before it began");
    CheckEntries(copy, newest, starts, shown);
    run().RarePath("backup checked");
    return absl::OkStatus();
  }

  void CheckEntries(Engine& copy, std::optional<BankModel::TransactionId> newest,
                    const std::map<TopicPartition, Offset>& starts,
                    const std::set<BankModel::EntryId>& shown) {
    std::string bytes;
    for (const BrokerDescription& broker : copy.DescribeBrokers()) {
      for (const std::string& path : sim().disk().Files(broker.directory, ".log"))
        bytes += sim().disk().Read(path).value_or("");
    }
    std::set<std::string> later_keys;
    for (size_t left = entries_.size(); left > 0; --left) {
      const BankModel::EntryId id = entries_[left - 1];
      const BankModel::Entry& entry = model_.entry(id);
      if (entry.transaction > newest || !model_.IsCommitted(*entry.transaction)) continue;
      const std::string place =
          absl::StrFormat("%s@%d", entry.partition.ToString(), entry.offset.value_or(-1));
      if (entry.offset < starts.at(entry.partition)) {
        run().Require(bytes.find(entry.key) == std::string::npos,
                      "a backup holds the bytes of %s, which is deleted", place);
      } else if (later_keys.insert(entry.key).second) {
        run().Require(shown.contains(id), "a backup lacks %s, and has transaction %d", place,
                      *newest);
      }
    }
  }

  bool enabled_;
  BankModel model_{run()};
  std::vector<BankModel::EntryId> entries_;
  Known known_;
  // For each backup that began, by its number.
  std::vector<Known> attempts_;
  // The number of the last backup that finished. Unset if the copy may be unfinished or lack
  // records.
  std::optional<size_t> finished_;
  // How many transactions have had their records written, and how many have been cleaned after.
  int64_t opened_ = 0;
  int64_t rounds_ = 0;
  // This transaction stays open until the backup has its snapshot. 0 if none does.
  int64_t held_open_ = 0;
  bool writing_ = false;
  bool backing_up_ = false;
};

}  // namespace

std::unique_ptr<Feature> NewBackups(Run& run) { return std::make_unique<Backups>(run); }

}  // namespace inlog::scenario
