// One topic under compaction, retention, compression or a budget. Its writes are conditional and
// are retried until they are in, so its log is always a prefix of one history, less what was
// cleaned.
#include <algorithm>
#include <map>

#include "base/errors.h"
#include "simulation/feature.h"

namespace inlog::scenario {
namespace {

const TopicPartition kPartition{kCleanedTopic, 0};
constexpr int64_t kBudgetBytes = int64_t{4} << 20;

class Cleaning final : public Feature {
 public:
  explicit Cleaning(Run& run) : Feature(run), keys_(run.OneOf({3, 12, 200})) {
    policy_ = rng().OneIn(40)
                  ? Policy::kBudget
                  : run.OneOf({Policy::kNone, Policy::kNone, Policy::kCompact, Policy::kCompact,
                               Policy::kCompactAndDelete, Policy::kDelete, Policy::kGroups});
    if (policy_ == Policy::kBudget) {
      settings_ = {{"disk.budget.policy", "drop-oldest"}};
      return;
    }
    settings_ = {
        {"segment.bytes", run.OneOf({"200", "900", "4000"})},
        {"index.interval.bytes", run.OneOf({"1", "4096"})},
        {"compression.type", run.OneOf({"producer", "producer", "gzip", "snappy", "lz4", "zstd"})},
        {"delete.retention.ms", run.OneOf({"0", "30"})},
        {"min.cleanable.dirty.ratio", run.OneOf({"0", "0.5"})}};
    if (compacts())
      settings_["cleanup.policy"] = policy_ == Policy::kCompact ? "compact" : "compact,delete";
    if (policy_ == Policy::kGroups) settings_["retention.groups"] = "cleaned";
    if (has_limits())
      settings_[run.OneOf({"retention.ms", "retention.bytes"})] = run.OneOf({"50", "1000"});
  }

  void Configure(testing::SimulationOptions& options) override {
    options.engine.cleaning_interval = absl::Milliseconds(run().OneOf({40, 2000}));
    options.engine.compaction_memory_bytes = run().OneOf({size_t{1024}, size_t{1} << 20});
    if (policy_ == Policy::kBudget) options.engine.disk_budget_bytes = kBudgetBytes;
  }

  absl::Status Recover() override {
    if (policy_ == Policy::kNone) return absl::OkStatus();
    INLOG_RETURN_IF_ERROR(sim().engine().admin().CreateTopicIfAbsent(
        {.name = kPartition.topic,
         .replication_factor = run().replication_factor(),
         .settings = settings_}));
    return Audit();
  }

  void Start() override {
    working_ = policy_ != Policy::kNone;
    if (!working_) return;
    sim().Spawn("cleaned-writer",
                [this] { working_ = !run().Ok(Work(), "work on the cleaned topic"); });
    sim().Spawn("cleaned-reader", [this] { run().Ok(Follow(), "following the cleaned topic"); });
  }

  std::optional<std::string> Unfinished() override {
    return working_ ? std::optional("work on the cleaned topic is stuck") : std::nullopt;
  }

  void Finish() override {
    if (!compacts() || !run().Ok(sim().engine().AwaitInSync(absl::Seconds(10)), "AwaitInSync"))
      return;
    sim().RunFor(absl::Milliseconds(20));
    if (!run().Ok(sim().engine().Clean(kPartition.topic), "Clean") ||
        !run().Ok(Audit(), "the last audit"))
      return;
    run().Require(!has_repeats_, "a key has two records after compaction was run to the end");
  }

 private:
  enum class Policy : uint8_t { kNone, kCompact, kCompactAndDelete, kDelete, kGroups, kBudget };
  struct Entry {
    std::string key;
    std::optional<std::string> value;
  };

  bool compacts() const {
    return policy_ == Policy::kCompact || policy_ == Policy::kCompactAndDelete;
  }
  bool has_limits() const {
    return policy_ == Policy::kDelete || policy_ == Policy::kCompactAndDelete;
  }

  absl::Status Work() {
    Engine& engine = sim().engine();
    INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<Producer> producer, engine.NewProducer());
    if (policy_ == Policy::kBudget) {
      const absl::Status refused =
          producer->Append({.topic = kPartition.topic, .value = std::string(kBudgetBytes, 'x')})
              .status();
      run().Require(!refused.ok(), "a record as large as the budget was taken");
    }
    for (int64_t left = policy_ == Policy::kBudget ? 50 : rng().Between(2, 16); left > 0; --left) {
      INLOG_RETURN_IF_ERROR(Write(*producer));
      if (policy_ == Policy::kBudget || rng().OneIn(5)) {
        INLOG_RETURN_IF_ERROR(engine.Clean(kPartition.topic));
        continue;
      }
      INLOG_RETURN_IF_ERROR(engine.runtime().Sleep(run().DrawPause(absl::Milliseconds(10))));
      if (rng().OneIn(4)) INLOG_RETURN_IF_ERROR(Audit());
      if (!rng().OneIn(12)) continue;
      const Offset before = rng().Between(0, acknowledged_ / 2);
      start_max_ = std::max(start_max_, before);
      INLOG_RETURN_IF_ERROR(engine.admin().DeleteRecords(kPartition, before));
      start_min_ = std::max(start_min_, before);
    }
    return absl::OkStatus();
  }

  absl::Status Write(Producer& producer) {
    const int64_t count = policy_ == Policy::kBudget ? 1 : run().OneOf({1, 1, 3, keys_ / 3});
    for (int64_t i = std::ssize(history_) == acknowledged_ ? 0 : count; i < count; ++i) {
      Entry& entry =
          history_.emplace_back(Entry{std::to_string(rng().Between(1, keys_)), std::nullopt});
      if (policy_ == Policy::kBudget || !rng().OneIn(4))
        entry.value = std::to_string(history_.size());
      if (policy_ == Policy::kBudget) entry.value->resize(30'000, '.');
    }
    std::vector<Record> records;
    for (const Entry& entry : std::span(history_).subspan(static_cast<size_t>(acknowledged_))) {
      records.push_back({.topic = kPartition.topic, .key = entry.key, .value = entry.value});
    }
    const absl::Status written =
        producer.AppendBatch(records, {.expected_end = acknowledged_}).status();
    if (ReasonOf(written) != Reason::kUnexpectedEnd) INLOG_RETURN_IF_ERROR(written);
    // An earlier try got there. It counts once it can be seen.
    INLOG_ASSIGN_OR_RETURN(const TopicDescription topic,
                           sim().engine().admin().DescribeTopic(kPartition.topic));
    if (written.ok() || topic.partitions[0].offsets.end == std::ssize(history_))
      acknowledged_ = std::ssize(history_);
    return absl::OkStatus();
  }

  void Check(const RecordView& record) {
    const auto index = static_cast<size_t>(record.offset);
    run().Require(index < history_.size() && record.key == history_[index].key &&
                      record.value == history_[index].value,
                  "%s@%d is not what was written", kPartition.ToString(), record.offset);
  }

  absl::Status Follow() {
    INLOG_ASSIGN_OR_RETURN(const auto consumer,
                           sim().engine().NewConsumer({.group = "cleaned", .max_poll_records = 3}));
    INLOG_RETURN_IF_ERROR(consumer->Assign({kPartition}));
    for (std::optional<Offset> next;;) {
      const absl::StatusOr<Records> polled = consumer->Poll(absl::InfiniteDuration());
      if (ReasonOf(polled.status()) == Reason::kOffsetOutOfRange) {
        const OffsetRange lost = UnreadableRange(polled.status()).value_or(OffsetRange());
        run().Require(compacts() || lost.start == next.value_or(lost.start),
                      "the lost range does not start at the position");
        next = lost.end;
        continue;
      }
      INLOG_RETURN_IF_ERROR(polled.status());
      // Cleaning goes on while the records are held.
      INLOG_RETURN_IF_ERROR(
          sim().engine().runtime().Sleep(run().DrawPause(absl::Milliseconds(15))));
      for (const RecordView& record : *polled) {
        Check(record);
        const Offset expected = next.value_or(record.offset);
        run().Require(compacts() ? record.offset >= expected : record.offset == expected,
                      "%s went from %d to %d", kPartition.ToString(), expected, record.offset);
        next = record.offset + 1;
      }
      if (policy_ != Policy::kGroups || !next) continue;
      start_max_ = std::max(start_max_, *next);
      INLOG_RETURN_IF_ERROR(consumer->Commit());
    }
  }

  absl::Status Audit() {
    INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<Consumer> consumer, sim().engine().NewConsumer());
    INLOG_ASSIGN_OR_RETURN(const OffsetRange before, consumer->Offsets(kPartition));
    INLOG_ASSIGN_OR_RETURN(const Records records, consumer->Read(kPartition, before));
    INLOG_ASSIGN_OR_RETURN(const OffsetRange after, consumer->Offsets(kPartition));
    const bool may_drop = has_limits() || policy_ == Policy::kBudget;
    run().Require(before.end >= acknowledged_ && after.end <= std::ssize(history_) &&
                      before.start >= start_min_ && (may_drop || after.start <= start_max_),
                  "%s holds offsets %d to %d, with %d acknowledged", kPartition.ToString(),
                  before.start, before.end, acknowledged_);
    if (run().failure()) return absl::OkStatus();
    start_min_ = after.start;

    std::map<std::string_view, Offset> latest;
    for (Offset offset = 0; offset < after.end; ++offset)
      latest[history_[static_cast<size_t>(offset)].key] = offset;
    std::map<std::string_view, Offset> latest_read;
    std::vector<bool> present(history_.size());
    for (const RecordView& record : records) {
      Check(record);
      if (run().failure()) return absl::OkStatus();
      latest_read[*record.key] = record.offset;
      present[static_cast<size_t>(record.offset)] = true;
    }
    has_repeats_ = latest_read.size() < records.size();
    for (Offset offset = after.start; offset < before.end; ++offset) {
      const Entry& entry = history_[static_cast<size_t>(offset)];
      const bool deleted = !entry.value && !latest_read.contains(entry.key);
      run().Require(present[static_cast<size_t>(offset)] ||
                        (compacts() && (latest[entry.key] > offset || deleted)),
                    "%s@%d is missing, and is the last word on its key", kPartition.ToString(),
                    offset);
    }
    return absl::OkStatus();
  }

  const int keys_;
  Policy policy_ = Policy::kNone;
  Settings settings_;
  std::vector<Entry> history_;
  Offset acknowledged_ = 0;
  Offset start_min_ = 0;
  Offset start_max_ = 0;
  bool has_repeats_ = false;
  bool working_ = false;
};

}  // namespace

std::unique_ptr<Feature> NewCleaning(Run& run) { return std::make_unique<Cleaning>(run); }

}  // namespace inlog::scenario
