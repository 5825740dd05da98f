// A bank. Workers turn orders into debits and credits, in transactions across topics of mixed
// durability. Totals are conserved, each order is paid once, readers get all that was committed and
// nothing else, and once the faults stop no transaction holds them up.
#include <set>

#include "base/errors.h"
#include "simulation/bank_worker.h"
#include "simulation/feature.h"

namespace inlog::scenario {
namespace {

using testing::Unsynced;

const TopicPartition kJournal{kJournalTopic, 0};
const std::vector<TopicPartition> kBooks = {{kDebits, 0}, {kCredits, 0}, kJournal};

class Bank final : public Feature {
 public:
  explicit Bank(Run& run) : Feature(run), enabled_(rng().OneIn(2)) {
    const auto any = [&] { return run.OneOf({Durability::kPowerLoss, Durability::kProcessCrash}); };
    const auto add = [&](const char* name, int32_t partitions, Durability durability) {
      topics_.push_back({.name = name,
                         .partitions = partitions,
                         .replication_factor = run.replication_factor(),
                         .durability = durability,
                         .settings = {{"segment.bytes", run.OneOf({"400", "2000", "100000"})}}});
      for (int32_t number = 0; number < partitions; ++number) partitions_.push_back({name, number});
    };
    add(kOrders, 2, any());
    plan_ = {partitions_, rng().OneIn(6)};
    add(kDebits, 1, any());
    add(kCredits, 1, Durability::kProcessCrash);
    add(kJournalTopic, 1, any());
    Settings& journal = topics_.back().settings;
    journal = {{"segment.bytes", run.OneOf({"200", "900"})}};
    if (compacts_) {
      journal["cleanup.policy"] = expires_ ? "compact,delete" : "compact";
      journal["min.cleanable.dirty.ratio"] = "0";
    }
    if (expires_) journal["retention.bytes"] = run.OneOf({"50", "1000"});
  }

  absl::Status Recover() override {
    if (!enabled_) return absl::OkStatus();
    for (const TopicSpec& topic : topics_)
      INLOG_RETURN_IF_ERROR(sim().engine().admin().CreateTopicIfAbsent(topic));
    return Audit();
  }

  void Start() override {
    if (!enabled_) return;
    workers_ = plan_.assigns ? 1 : rng().Between(1, 3);
    for (int64_t worker = 1; worker <= workers_; ++worker) StartWorker(worker);
    rounds_left_ = rng().Between(1, 6);
    Serve("bank-clerk", [this](Cluster& cluster) { return TakeOrders(cluster); });
    Serve("bank-reader", [this](Cluster& cluster) { return Follow(cluster); });
  }

  std::vector<Fault> Faults() override {
    if (!enabled_) return {};
    std::vector<Fault> faults = {
        // A twin with the same transactional id: they fence each other in turn.
        [this] { StartWorker(rng().Between(1, workers_)); },
        [this] { TroubleTheDecisions(); },
    };
    if (run().brokers() > 1)
      faults.insert(faults.end(), 2, [this] { run().Ok(Move(), "a move in the bank"); });
    return faults;
  }

  std::optional<std::string> Unfinished() override {
    if (!enabled_) return std::nullopt;
    if (rounds_left_ > 0) return "the bank's clerk is stuck";
    for (const BankModel::EntryId order : due_) {
      if (!model_.entry(order).paid) return absl::StrFormat("order %d is unpaid", order);
    }
    for (const TopicPartition& book : kBooks) {
      if ((book != kJournal || !expires_) && read_[book] < model_.CommittedEnd(book))
        return "the bank's reader lags in " + book.ToString();
    }
    return HeldUp().value_or("the bank's topics cannot be described");
  }

  void Finish() override {
    if (!enabled_) return;
    if (rng().OneIn(2)) {
      run().Ok(run().replication_factor() > 1 ? LoseAMarker() : LoseARecord(), "a lost write");
    }
    if (!run().Ok(sim().engine().Clean(kJournalTopic), "Clean")) return;
    if (run().Ok(Audit(), "the bank's last audit"))
      run().Require(due_.empty(), "%d orders were never paid", due_.size());
  }

 private:
  // Calls `body` again after each error.
  void Serve(const std::string& name, const std::function<absl::Status(Cluster&)>& body) {
    run().StartService(name, [this, name, body](Cluster& cluster) {
      absl::Duration pause = run().DrawPause(absl::Milliseconds(10));
      while (cluster.runtime().Sleep(pause).ok() && !BankOk(run(), body(cluster), name))
        pause += absl::Milliseconds(10);
    });
  }

  void StartWorker(int64_t number) {
    const std::string id = absl::StrFormat("bank-%d", number);
    Serve(id,
          [this, id](Cluster& cluster) { return PayOrders(run(), model_, plan_, cluster, id); });
  }

  // Some plainly, and some in transactions, which the workers must respect.
  absl::Status TakeOrders(Cluster& cluster) {
    INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<Teller> teller,
                           NewTeller(run(), model_, cluster, "clerk", absl::Milliseconds(200)));
    INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<Producer> plain, cluster.NewProducer());
    for (; rounds_left_ > 0; --rounds_left_) {
      INLOG_RETURN_IF_ERROR(rng().OneIn(2) ? TakePlainly(*plain) : TakeTogether(*teller));
      INLOG_RETURN_IF_ERROR(cluster.runtime().Sleep(run().DrawPause(absl::Milliseconds(40))));
      if (rng().OneIn(4)) INLOG_RETURN_IF_ERROR(sim().engine().Clean(kJournalTopic));
    }
    return absl::OkStatus();
  }

  BankModel::Entry NewOrder() {
    return {.partition = run().Pick(plan_.orders), .amount = rng().Between(1, 1000)};
  }

  absl::Status TakePlainly(Producer& producer) {
    for (int64_t left = rng().Between(1, 3); left > 0; --left) {
      const BankModel::EntryId order = model_.Invent(NewOrder(), 0);
      INLOG_RETURN_IF_ERROR(producer.Append(model_.RecordOf(order)).status());
      due_.insert(order);
    }
    return absl::OkStatus();
  }

  absl::Status TakeTogether(Teller& teller) {
    INLOG_ASSIGN_OR_RETURN(Transaction transaction, Transaction::Begin(teller));
    std::vector<BankModel::EntryId> orders(rng().Below(4));
    for (BankModel::EntryId& order : orders) {
      INLOG_ASSIGN_OR_RETURN(order, teller.Enter(NewOrder()));
    }
    if (rng().OneIn(4)) return teller.Flush(absl::InfiniteDuration());
    INLOG_RETURN_IF_ERROR(transaction.Commit());
    due_.insert(orders.begin(), orders.end());
    return absl::OkStatus();
  }

  absl::Status Follow(Cluster& cluster) {
    read_.clear();
    INLOG_ASSIGN_OR_RETURN(
        const std::unique_ptr<Consumer> consumer,
        cluster.NewConsumer({.max_poll_records = run().OneOf<size_t>({2, 500})}));
    INLOG_RETURN_IF_ERROR(consumer->Assign(kBooks));
    while (true) {
      const absl::StatusOr<Records> records = consumer->Poll(absl::Hours(1));
      if (expires_ && ReasonOf(records.status()) == Reason::kOffsetOutOfRange) {
        read_[kJournal] = UnreadableRange(records.status()).value_or(OffsetRange()).end;
        continue;
      }
      INLOG_RETURN_IF_ERROR(records.status());
      for (const RecordView& record : *records) {
        const TopicPartition book = record.topic_partition();
        // Where retention had got to when it began is not known.
        if (expires_ && book == kJournal) read_.emplace(book, record.offset);
        Take(record, read_[book]);
      }
      if (rng().OneIn(8))
        INLOG_RETURN_IF_ERROR(cluster.runtime().Sleep(run().DrawPause(absl::Milliseconds(20))));
    }
  }

  // For a reader that had come as far as `next`.
  std::optional<BankModel::EntryId> Take(const RecordView& record, Offset& next) {
    const TopicPartition partition = record.topic_partition();
    run().Require(record.offset >= next, "%s went back from %d to %d", partition.ToString(), next,
                  record.offset);
    model_.Skipped(partition, {next, record.offset}, compacts_ && partition == kJournal);
    next = record.offset + 1;
    return model_.Saw(record);
  }

  absl::StatusOr<PartitionDescription> Describe(const TopicPartition& partition) {
    INLOG_ASSIGN_OR_RETURN(const TopicDescription topic,
                           sim().engine().admin().DescribeTopic(partition.topic));
    return topic.partitions.at(static_cast<size_t>(partition.partition));
  }

  absl::StatusOr<std::optional<std::string>> HeldUp() {
    for (const TopicPartition& partition : partitions_) {
      INLOG_ASSIGN_OR_RETURN(const PartitionDescription state, Describe(partition));
      if (state.stable_offset < state.offsets.end) {
        return absl::StrFormat("a transaction holds up %s at offset %d", partition.ToString(),
                               state.stable_offset);
      }
    }
    return std::nullopt;
  }

  // While nothing writes.
  absl::Status Audit() {
    INLOG_ASSIGN_OR_RETURN(const std::optional<std::string> held_up, HeldUp());
    if (held_up) {
      const Weather& weather = run().weather();
      run().Require(weather.disk_fails || weather.disk_full, "after recovery %s", *held_up);
      return MakeError(weather.disk_full ? Reason::kDiskFull : Reason::kIoError, *held_up);
    }
    INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<Consumer> consumer,
                           sim().engine().NewConsumer({.group = kBankGroup}));
    std::map<TopicPartition, Records> found;
    std::map<std::string, int64_t> totals;
    for (const TopicPartition& partition : partitions_) {
      INLOG_ASSIGN_OR_RETURN(found[partition], consumer->Read(partition, {0, INT64_MAX}));
      Offset next = 0;
      if (partition == kJournal && expires_) {
        INLOG_ASSIGN_OR_RETURN(const OffsetRange kept, consumer->Offsets(partition));
        next = kept.start;
      }
      for (const RecordView& record : found[partition]) {
        const auto id = record.offset < next ? model_.Saw(record) : Take(record, next);
        if (id) totals[partition.topic] += model_.entry(*id).amount;
      }
      model_.Skipped(partition, {next, INT64_MAX}, compacts_ && partition == kJournal);
    }
    model_.AbortTheRest();
    run().Require(totals[kDebits] == model_.total() && totals[kCredits] == model_.total(),
                  "%d was moved, but the debits are %d and the credits %d", model_.total(),
                  totals[kDebits], totals[kCredits]);
    return AuditOrders(*consumer, found);
  }

  // Those that were paid are exactly those before the group's offsets.
  absl::Status AuditOrders(Consumer& consumer, const std::map<TopicPartition, Records>& found) {
    due_.clear();
    int64_t paid = 0;
    for (const TopicPartition& partition : plan_.orders) {
      INLOG_ASSIGN_OR_RETURN(const auto committed, consumer.Committed(partition));
      const Offset next = committed ? committed->offset : 0;
      for (const RecordView& record : found.at(partition)) {
        const std::optional<BankModel::EntryId> order = model_.Saw(record);
        if (!order) continue;
        run().Require(model_.entry(*order).paid == (record.offset < next),
                      "%s@%d is %s, and the group goes on at %d", partition.ToString(),
                      record.offset, model_.entry(*order).paid ? "paid" : "unpaid", next);
        paid += record.offset < next ? 1 : 0;
        if (record.offset >= next) due_.insert(*order);
      }
    }
    run().Require(paid == model_.orders_paid(), "%d orders were paid, but only %d of them exist",
                  model_.orders_paid(), paid);
    return absl::OkStatus();
  }

  // Decisions fail, or take so long that others come upon them.
  void TroubleTheDecisions() {
    const bool fails = rng().OneIn(2);
    (fails ? run().weather().disk_fails : run().weather().disk_slow) = true;
    for (BrokerId broker = 1; broker <= run().brokers(); ++broker) {
      const std::string path = absl::StrFormat("broker-%d/metadata", broker);
      fails ? sim().disk().Fail({.path = path, .op = testing::DiskOp::kSync}, 1)
            : sim().disk().Slow(absl::Milliseconds(120), path);
    }
    sim().RunFor(absl::Milliseconds(fails ? 20 : 60));
    // A position is not looked up through a failover.
    if (!fails) run().Ok(StartReading(), "a newcomer to the bank", {Reason::kPartitionOffline});
  }

  // Never from an offset that is still undecided.
  absl::Status StartReading() {
    INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<Consumer> consumer,
                           sim().engine().NewConsumer({.group = kBankGroup}));
    INLOG_RETURN_IF_ERROR(consumer->Assign(plan_.orders));
    for (const TopicPartition& partition : plan_.orders) {
      INLOG_ASSIGN_OR_RETURN(const Position start, consumer->GetPosition(partition));
      INLOG_ASSIGN_OR_RETURN(const auto committed, consumer->Committed(partition));
      run().Require(start.offset <= (committed ? committed->offset : 0),
                    "a consumer starts at %s@%d, which is not committed", partition.ToString(),
                    start.offset);
    }
    return absl::OkStatus();
  }

  // Never to fewer replicas than the topics began with.
  absl::Status Move() {
    const TopicPartition& partition = run().Pick(partitions_);
    if (rng().OneIn(2)) {
      const absl::Status moved = sim().MoveLeader(partition).status();
      return ReasonOf(moved) == Reason::kNotEnoughReplicas ? absl::OkStatus() : moved;
    }
    std::vector<BrokerId> brokers;
    for (const BrokerDescription& broker : sim().engine().DescribeBrokers())
      brokers.push_back(broker.id);
    INLOG_RETURN_IF_ERROR(sim().engine().runtime().status());
    std::rotate(brokers.begin(), brokers.begin() + rng().Between(0, std::ssize(brokers) - 1),
                brokers.end());
    brokers.resize(static_cast<size_t>(run().replication_factor()));
    return sim().engine().admin().MoveReplicas(partition, brokers);
  }

  // Opens a transaction that moves money without an order.
  absl::StatusOr<std::unique_ptr<Teller>> OpenTransfer() {
    INLOG_ASSIGN_OR_RETURN(
        std::unique_ptr<Teller> teller,
        NewTeller(run(), model_, sim().engine(), "transfer", absl::InfiniteDuration()));
    INLOG_RETURN_IF_ERROR(teller->BeginTransaction());
    for (const char* topic : {kDebits, kCredits})
      INLOG_RETURN_IF_ERROR(teller->Enter({.partition = {topic, 0}, .amount = 7}).status());
    INLOG_RETURN_IF_ERROR(teller->Flush(absl::InfiniteDuration()));
    return teller;
  }

  absl::Status CrashAndStart(BrokerId broker, Unsynced unsynced) {
    run().weather().broker_failed = run().weather().unavailable = true;
    INLOG_RETURN_IF_ERROR(sim().CrashBroker(broker, unsynced));
    sim().MendLinks();
    sim().RunFor(absl::Milliseconds(20));
    INLOG_RETURN_IF_ERROR(sim().engine().StartBroker(broker));
    return sim().engine().AwaitInSync(absl::Seconds(20));
  }

  // The credit is acknowledged, and then lost with its only broker.
  absl::Status LoseARecord() {
    sim().RunFor(run().SyncLagMax());
    INLOG_ASSIGN_OR_RETURN(const PartitionDescription credits, Describe({kCredits, 0}));
    INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<Teller> teller, OpenTransfer());
    INLOG_RETURN_IF_ERROR(CrashAndStart(credits.replicas.front(), Unsynced::kLost));
    BankOk(run(), teller->CommitTransaction(), "the commit after a crash");
    return absl::OkStatus();
  }

  // The leader is cut off between the records and the marker, and then dies.
  absl::Status LoseAMarker() {
    INLOG_RETURN_IF_ERROR(sim().engine().AwaitInSync(absl::Seconds(20)));
    INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<Teller> teller, OpenTransfer());
    sim().RunFor(run().SyncLagMax());
    INLOG_ASSIGN_OR_RETURN(const PartitionDescription credits, Describe({kCredits, 0}));
    const BrokerId leader = credits.leader.value_or(1);
    for (const BrokerId follower : credits.replicas) {
      if (follower != leader) sim().CutLink(leader, follower);
    }
    if (rng().OneIn(2)) return AbortAndCrash(*teller, leader);
    const auto committing = sim().Spawn(
        "transfer", [&] { run().Ok(teller->CommitTransaction(), "the commit of a transfer"); });
    sim().RunFor(absl::Milliseconds(150));
    const absl::Status restarted = CrashAndStart(leader, Unsynced::kKept);
    committing->Join();
    sim().RunFor(absl::Milliseconds(20));
    return restarted;
  }

  // The producer stays idle, so only the new leader can notice that the marker is missing.
  absl::Status AbortAndCrash(Teller& teller, BrokerId leader) {
    INLOG_RETURN_IF_ERROR(sim().engine().admin().AbortTransaction("transfer"));
    teller.Doom("an administrator aborted it");
    sim().RunFor(absl::Milliseconds(1));
    INLOG_RETURN_IF_ERROR(CrashAndStart(leader, Unsynced::kKept));
    sim().RunFor(absl::Milliseconds(20));
    return Audit();
  }

  const bool enabled_;
  const bool compacts_ = !rng().OneIn(3);
  const bool expires_ = !compacts_ || rng().OneIn(4);
  std::vector<TopicSpec> topics_;
  std::vector<TopicPartition> partitions_;
  BankPlan plan_;
  BankModel model_{run()};
  int64_t workers_ = 0;
  int64_t rounds_left_ = 0;
  // Orders that are known to be visible. An audit leaves only those that are unpaid.
  std::set<BankModel::EntryId> due_;
  std::map<TopicPartition, Offset> read_;
};

}  // namespace

std::unique_ptr<Feature> NewBank(Run& run) { return std::make_unique<Bank>(run); }

}  // namespace inlog::scenario
