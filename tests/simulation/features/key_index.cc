// A topic with a key index. Of two writers that race for a key exactly one wins, and a read by key
// equals a filtered scan, whatever has happened to the log and to the index's files.
#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/numbers.h"
#include "base/errors.h"
#include "simulation/feature.h"

namespace inlog::scenario {
namespace {

const TopicPartition kIndexed{kIndexedTopic, 0};
// Writers race for the first two. The others are written without a condition.
constexpr std::array<const char*, 4> kIndexedKeys{"raced-a", "raced-b", "plain", ""};

class KeyIndex final : public Feature {
 public:
  explicit KeyIndex(Run& run) : Feature(run) {
    spec_ = {.name = kIndexedTopic,
             .replication_factor = run.replication_factor(),
             .durability = run.OneOf({Durability::kPowerLoss, Durability::kProcessCrash}),
             .settings = {{"segment.bytes", run.OneOf({"200", "700"})},
                          {"compression.type", run.OneOf({"producer", "producer", "lz4"})},
                          {"cleanup.policy", compacts_ ? "compact" : "delete"},
                          {"key.index", "true"}}};
  }

  void BeforeOpen() override {
    const std::vector<std::string> files = sim().disk().Files({}, ".keyindex");
    if (files.empty() || !rng().OneIn(3)) return;
    const std::string& path = run().Pick(files);
    const size_t size = sim().disk().Read(path).value().size();
    run().Ok(size == 0 || rng().OneIn(4) ? sim().disk().Remove(path)
                                         : sim().disk().FlipBit(path, rng().Below(8 * size)),
             "spoiling a key index");
  }

  absl::Status Recover() override {
    if (!enabled_) return absl::OkStatus();
    INLOG_RETURN_IF_ERROR(sim().engine().admin().CreateTopicIfAbsent(spec_));
    // The setting may have been off when the last process ended.
    INLOG_RETURN_IF_ERROR(
        sim().engine().admin().AlterTopic(kIndexedTopic, {{"key.index", "true"}}));
    raced_.clear();
    return Audit();
  }

  void Start() override {
    working_ = enabled_;
    if (enabled_)
      sim().Spawn("key-races",
                  [this] { working_ = !run().Ok(Work(), "work on the indexed topic"); });
  }

  std::optional<std::string> Unfinished() override {
    return working_ ? std::optional("work on the indexed topic is stuck") : std::nullopt;
  }

 private:
  struct Attempt {
    absl::Status status;
    // Of the batch's last record, if it counts.
    std::optional<Offset> won{};
  };

  absl::Status Work() {
    Engine& engine = sim().engine();
    INLOG_ASSIGN_OR_RETURN(const auto producer, engine.NewProducer());
    for (int64_t left = rng().Between(2, 10); left > 0 && !run().failure(); --left) {
      for (int64_t plain = rng().Between(0, 3); plain > 0; --plain) {
        INLOG_RETURN_IF_ERROR(producer->Send(
            {.topic = kIndexedTopic, .key = kIndexedKeys[2 + rng().Below(2)], .value = "plain"}));
      }
      INLOG_RETURN_IF_ERROR(Race(kIndexedKeys[rng().Below(2)]));
      INLOG_RETURN_IF_ERROR(producer->Flush());
      INLOG_RETURN_IF_ERROR(engine.runtime().Sleep(run().DrawPause(absl::Milliseconds(10))));
      if (rng().OneIn(4)) INLOG_RETURN_IF_ERROR(Maintain());
      if (rng().OneIn(3)) INLOG_RETURN_IF_ERROR(Audit());
    }
    return absl::OkStatus();
  }

  absl::Status Maintain() {
    Admin& admin = sim().engine().admin();
    if (rng().OneIn(5)) {
      INLOG_RETURN_IF_ERROR(admin.AlterTopic(kIndexedTopic, {{"key.index", "false"}}));
      return admin.AlterTopic(kIndexedTopic, {{"key.index", "true"}});
    }
    if (compacts_) return sim().engine().Clean(kIndexedTopic);
    INLOG_ASSIGN_OR_RETURN(const TopicDescription topic, admin.DescribeTopic(kIndexedTopic));
    return admin.DeleteRecords(kIndexed, rng().Between(0, topic.partitions[0].stable_offset / 2));
  }

  absl::Status Race(const std::string& key) {
    INLOG_ASSIGN_OR_RETURN(const Records latest, sim().engine().ReadLatest(kIndexedTopic, key));
    const Offset expected = latest.empty() ? kNoRecord : latest.front().offset;
    // The rival's task can outlive this one, if the process is killed.
    const auto theirs = std::make_shared<Attempt>(MakeError(Reason::kKilled, "it never ran"));
    const std::shared_ptr<Task> rival = sim().Spawn("key-rival", [this, key, expected, theirs] {
      *theirs = Try(key, expected, /*transacts=*/rng().OneIn(2));
    });
    INLOG_RETURN_IF_ERROR(sim().engine().runtime().Sleep(run().DrawPause(absl::Milliseconds(2))));
    const Attempt ours = Try(key, expected, /*transacts=*/false);
    rival->Join();

    run().Require(!ours.won || !theirs->won, "two writers won the key %s after offset %d", key,
                  expected);
    // A failover or a failing disk has aborted the rival's transaction.
    const bool may_abort =
        run().brokers() > 1 || run().weather().disk_fails || run().weather().disk_full;
    if (ReasonOf(theirs->status) == Reason::kTransactionAborted && may_abort)
      theirs->status = absl::OkStatus();
    for (const absl::Status& status : {ours.status, theirs->status}) {
      // A loser is in doubt only if an earlier leader had taken its batch.
      if (ReasonOf(status) != Reason::kUnexpectedKeyOffset ||
          (MayBeWritten(status) && run().brokers() == 1))
        INLOG_RETURN_IF_ERROR(status);
    }
    // A record or a marker that was still on its way, as after a failover, beats both writers.
    const std::optional<Offset> winner = ours.won ? ours.won : theirs->won;
    const Offset actual = winner.value_or(ActualKeyOffset(ours.status).value_or(kNoRecord));
    run().Require(winner || (actual > expected && (!raced_.contains(key) || actual == raced_[key])),
                  "no writer won the key %s after offset %d", key, expected);
    for (const absl::Status& status : {ours.status, theirs->status}) {
      run().Require(!winner || status.ok() || ActualKeyOffset(status) == actual,
                    "the key %s is at %d, but its loser heard: %s", key, actual, status.ToString());
    }
    raced_[key] = actual;
    return absl::OkStatus();
  }

  // Each value is the offset of the key's previous record, or "aborted".
  Attempt Try(const std::string& key, Offset expected, bool transacts) {
    const bool aborts = transacts && rng().OneIn(2);
    const auto count = static_cast<size_t>(run().OneOf({1, 1, 3}));
    std::vector<Record> records(count, {.topic = kIndexedTopic, .key = key, .value = "next"});
    const std::string previous = std::to_string(expected);
    records.front().value = previous;
    for (Record& record : std::span(records).first(aborts ? count : 0)) record.value = "aborted";

    Attempt attempt;
    attempt.status = [&]() -> absl::Status {
      Engine& engine = sim().engine();
      INLOG_ASSIGN_OR_RETURN(
          const auto producer,
          engine.NewProducer({.transactional_id = transacts ? "key-rival" : ""}));
      if (transacts) INLOG_RETURN_IF_ERROR(producer->BeginTransaction());
      INLOG_ASSIGN_OR_RETURN(const Receipt receipt,
                             producer->AppendBatch(records, {.expected_key_offset = expected}));
      if (transacts) {
        INLOG_RETURN_IF_ERROR(engine.runtime().Sleep(run().DrawPause(absl::Milliseconds(4))));
        if (aborts) return producer->AbortTransaction();
        INLOG_RETURN_IF_ERROR(producer->CommitTransaction());
      }
      attempt.won = receipt.offset + std::ssize(records) - 1;
      return absl::OkStatus();
    }();
    return attempt;
  }

  absl::Status Audit() {
    Engine& engine = sim().engine();
    INLOG_ASSIGN_OR_RETURN(const auto consumer, engine.NewConsumer());
    INLOG_ASSIGN_OR_RETURN(const std::string layout, Layout());
    INLOG_ASSIGN_OR_RETURN(const OffsetRange range, consumer->Offsets(kIndexed));
    INLOG_ASSIGN_OR_RETURN(const Records scanned, consumer->Read(kIndexed, range));
    std::map<std::string_view, std::vector<Offset>> offsets;
    for (const RecordView& record : scanned) {
      CheckChain(record, offsets[*record.key], range.start);
      offsets[*record.key].push_back(record.offset);
    }

    for (const char* key : kIndexedKeys) {
      KeyQuery query{.topic = kIndexedTopic, .key = key};
      std::vector<Offset> wanted = offsets[key];
      if (rng().OneIn(2)) {
        query.direction = run().OneOf({Direction::kForward, Direction::kBackward});
        query.from = rng().Between(-1, range.end - 1);
        query.limit = run().OneOf<size_t>({1, 2, 100});
        const bool forward = query.direction == Direction::kForward;
        std::erase_if(wanted,
                      [&](Offset at) { return forward ? at < query.from : at > query.from; });
        if (!forward) std::ranges::reverse(wanted);
        wanted.resize(std::min(wanted.size(), query.limit));
      }
      INLOG_ASSIGN_OR_RETURN(const Records read, engine.ReadKey(query));
      std::vector<Offset> found;
      for (const RecordView& record : read) {
        run().Require(record.key == key && record.value != "aborted",
                      "a read of the key %s returned offset %d", key, record.offset);
        if (record.offset < range.end) found.push_back(record.offset);
      }
      if (found == wanted) continue;
      // Compaction goes on meanwhile, and each replica is compacted apart from the others.
      INLOG_ASSIGN_OR_RETURN(const std::string later, Layout());
      const Weather& weather = run().weather();
      run().Require(compacts_ && (later != layout || weather.disk_fails || weather.reads_hang ||
                                  weather.broker_failed),
                    "a read of the key %s found %d records, and a scan %d", key, found.size(),
                    wanted.size());
    }
    return absl::OkStatus();
  }

  // A winner's first record names the record before it, which only cleaning may have removed.
  void CheckChain(const RecordView& record, const std::vector<Offset>& earlier, Offset start) {
    Offset named = 0;
    if (!absl::SimpleAtoi(std::string(record.value.value_or("")), &named)) return;
    const Offset previous = earlier.empty() ? kNoRecord : earlier.back();
    run().Require(named == previous || (named > previous && (compacts_ || named < start)),
                  "%s@%d was written after offset %d, but its key was at %d", kIndexed.ToString(),
                  record.offset, named, previous);
  }

  // Changes when the leader does, or its log is compacted.
  absl::StatusOr<std::string> Layout() {
    INLOG_ASSIGN_OR_RETURN(const TopicDescription topic,
                           sim().engine().admin().DescribeTopic(kIndexedTopic));
    return absl::StrFormat("%d %d", topic.partitions[0].leader_epoch,
                           topic.partitions[0].size_bytes);
  }

  const bool enabled_ = rng().OneIn(3);
  const bool compacts_ = rng().OneIn(3);
  TopicSpec spec_;
  // Where the last race of this process left each key.
  std::map<std::string, Offset> raced_;
  bool working_ = false;
};

}  // namespace

std::unique_ptr<Feature> NewKeyIndex(Run& run) { return std::make_unique<KeyIndex>(run); }

}  // namespace inlog::scenario
