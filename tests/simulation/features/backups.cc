// Backups, taken while transactions write to three topics and compaction, retention and deletion
// take from them. Each copy is opened. It must show one moment of the backup: every transaction
// that was committed by then and no other, and no byte of a record that was deleted by then.
#include <map>
#include <set>

#include "base/errors.h"
#include "core/core.h"
#include "core/open.h"
#include "simulation/bank_worker.h"
#include "simulation/feature.h"

namespace inlog::scenario {
namespace {

constexpr const char* kCopyDirectory = "/backup";
const TopicPartition kCompacted{std::string(kBackedUpPrefix) + "compacted", 0};
const TopicPartition kExpiring{std::string(kBackedUpPrefix) + "expiring", 0};
// It is not cleaned, so a backup does not hold its segments open, and a deletion costs a pass.
const TopicPartition kTrimmed{std::string(kBackedUpPrefix) + "trimmed", 0};
const std::vector<TopicPartition> kBackedUp = {kCompacted, kExpiring, kTrimmed};

class Backups final : public Feature {
 public:
  explicit Backups(Run& run) : Feature(run), enabled_(rng().OneIn(6)) {}

  void BeforeOpen() override { RemoveCopy(); }

  absl::Status Recover() override {
    // On the simulated disk, a copy would count against the budget.
    enabled_ &= sim().engine_options().disk_budget_bytes == 0;
    if (!enabled_) return absl::OkStatus();
    INLOG_RETURN_IF_ERROR(Create(kCompacted, {{"cleanup.policy", "compact"}}));
    INLOG_RETURN_IF_ERROR(Create(kExpiring, {{"retention.bytes", "500"}}));
    return Create(kTrimmed, {});
  }

  void Start() override {
    backing_up_ = writing_ = enabled_;
    if (!enabled_) return;
    sim().Spawn("backed-up-writer", [this] {
      BankOk(run(), Write(), "writing beside a backup");
      writing_ = false;
    });
    sim().Spawn("backup", [this] {
      const absl::Status checked = BackUpAndCheck();
      if (!IsExplainedByLostReplica(checked)) run().Ok(checked, "a backup");
      RemoveCopy();
      backing_up_ = false;
    });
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

  absl::Status Create(const TopicPartition& partition, Settings settings) {
    settings["segment.bytes"] = run().OneOf({"200", "600"});
    return sim().engine().admin().CreateTopicIfAbsent(
        {.name = partition.topic,
         .replication_factor = run().replication_factor(),
         .settings = settings});
  }

  void RemoveCopy() {
    if (enabled_) sim().disk().Remove(kCopyDirectory).IgnoreError();
  }

  // A backup names the offsets that it could not read.
  bool IsExplainedByLostReplica(const absl::Status& status) {
    const Weather& weather = run().weather();
    return ReasonOf(status) == Reason::kCorruption &&
           (weather.unavailable || weather.broker_failed || weather.disk_fails ||
            weather.disk_full || weather.damaged);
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
    ++opened_;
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

  absl::Status BackUpAndCheck() {
    INLOG_RETURN_IF_ERROR(AwaitWriter(opened_, rng().Between(1, 3)));
    const Known known = known_;
    int64_t rounds_to_wait = run().OneOf({0, 1, 4, 4});
    INLOG_RETURN_IF_ERROR(
        sim().engine().Backup(kCopyDirectory, [&](uint64_t /*done*/, uint64_t /*total*/) {
          return AwaitWriter(rounds_, std::exchange(rounds_to_wait, 0)).ok();
        }));
    const internal::Env& env = internal::CoreOf(sim().engine()).env;
    INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<Engine> copy,
                           internal::OpenEngine({.directory = kCopyDirectory, .read_only = true},
                                                {env.scheduler, env.disk}));
    return Check(*copy, known);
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
    CheckEntries(newest, starts, shown);
    run().RarePath("backup checked");
    return absl::OkStatus();
  }

  void CheckEntries(std::optional<BankModel::TransactionId> newest,
                    const std::map<TopicPartition, Offset>& starts,
                    const std::set<BankModel::EntryId>& shown) {
    std::string bytes;
    for (const std::string& path : sim().disk().Files(kCopyDirectory, ".log"))
      bytes += sim().disk().Read(path).value_or("");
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
  // How many transactions have had their records written, and how many have been cleaned after.
  int64_t opened_ = 0;
  int64_t rounds_ = 0;
  bool writing_ = false;
  bool backing_up_ = false;
};

}  // namespace

std::unique_ptr<Feature> NewBackups(Run& run) { return std::make_unique<Backups>(run); }

}  // namespace inlog::scenario
