// Writers in both durabilities, and a group that reads and commits behind them.
#include <gtest/gtest.h>

#include <map>
#include <set>

#include "absl/strings/str_format.h"
#include "crash/workload.h"
#include "support/must.h"

namespace inlog::test {
namespace {

// Notes name a partition by its index here. "bulk" has batches so large that a kill can tear one.
const std::vector<TopicPartition> kPartitions = {
    {"safe", 0}, {"safe", 1}, {"fast", 0}, {"fast", 1}, {"bulk", 0}};
constexpr int64_t kBulk = 4;

// A batch's id rises with each of its writer's. All else about the batch follows from it.
constexpr int64_t kIdsPerWriter = 1'000'000;
constexpr int64_t kWriters = 2;

int64_t CountOf(int64_t id) { return id % 3 == 0 ? 4 : 1; }

std::string ValueOf(int64_t partition, int64_t id, int64_t index) {
  std::string value = absl::StrFormat("%d %d ", id, index);
  const size_t padding = internal::Mix(id) % (partition == kBulk ? 400'000 : 200);
  return value.append(padding, static_cast<char>('a' + (id % 26)));
}

int64_t IdOf(const RecordView& record) {
  return std::stoll(std::string(record.value->substr(0, 20)));
}

int64_t IndexOf(const TopicPartition& partition) {
  return std::ranges::find(kPartitions, partition) - kPartitions.begin();
}

void Write(Producer& producer, int64_t id, Rng& rng) {
  // The syncs of "safe" pace the writer, or it would leave thousands of segments.
  const int64_t index = rng.OneIn(8) ? rng.Between(0, 1) : rng.Between(2, kBulk);
  const TopicPartition& to = kPartitions[index];
  std::vector<std::string> values;
  std::vector<Record> records;
  for (int64_t i = 0; i < CountOf(id); ++i) values.push_back(ValueOf(index, id, i));
  for (const std::string& value : values) {
    records.push_back({.topic = to.topic, .partition = to.partition, .value = value});
  }
  if (records.size() > 1 || rng.OneIn(2)) {
    return Tell("stored", {index, Must(producer.AppendBatch(records)).offset, id});
  }
  Must(producer.Send(records[0], [=](const absl::StatusOr<Receipt>& receipt) {
    if (receipt.ok()) Tell("stored", {index, receipt->offset, id});
  }));
}

void ReadAndCommit(Consumer& consumer, Rng& rng) {
  std::map<int64_t, Offset> ends;
  for (const RecordView& record : Must(consumer.Poll(absl::Milliseconds(5)))) {
    const int64_t index = IndexOf(record.topic_partition());
    Tell("handled", {index, record.offset, IdOf(record)});
    ends[index] = record.offset + 1;
  }
  const auto committed = [ends](const absl::Status& status) {
    if (!status.ok()) return;
    for (const auto& [index, end] : ends) Tell("committed", {index, end});
  };
  if (rng.OneIn(2)) return Must(consumer.CommitAsync(committed));
  Must(consumer.Commit());
  committed(absl::OkStatus());
}

class RecordsWorkload final : public Workload {
 public:
  void Start(Life& life) override {
    Engine& engine = life.engine();
    for (const std::string topic : {"safe", "fast", "bulk"}) {
      const int64_t segment_bytes = topic == "bulk" ? 12 << 20 : life.rng().Between(200, 4000);
      Must(engine.admin().CreateTopicIfAbsent(
          {.name = topic,
           .partitions = 2,
           .durability = topic == "safe" ? Durability::kPowerLoss : Durability::kProcessCrash,
           .settings = {{"segment.bytes", std::to_string(segment_bytes)},
                        {"index.interval.bytes", "100"}}}));
    }
    const std::shared_ptr<Producer> producer = Must(engine.NewProducer());
    for (int64_t writer = 0; writer < kWriters; ++writer) {
      int64_t id = ((life.number() * kWriters) + writer) * kIdsPerWriter;
      life.Repeat([producer, id](Rng& rng) mutable { Write(*producer, id++, rng); });
    }
    const std::shared_ptr<Consumer> consumer = Must(engine.NewConsumer({.group = "g"}));
    Must(consumer->Subscribe({"safe", "fast", "bulk"}));
    life.Repeat([consumer](Rng& rng) { ReadAndCommit(*consumer, rng); });
  }

  void Hear(const std::string& what, const std::vector<int64_t>& numbers) override {
    Known& known = known_[numbers.at(0)];
    if (what == "committed") {
      known.committed = std::max(known.committed, numbers.at(1));
      return;
    }
    known.Learn(numbers.at(1), numbers.at(2));
    if (what == "handled") known.handled.insert(numbers.at(1));
  }

  void Check(Engine& engine) override {
    const std::unique_ptr<Consumer> consumer = Must(engine.NewConsumer({.group = "g"}));
    Require(!known_.empty(), "nothing was ever acknowledged");
    for (auto& [index, known] : known_) {
      const TopicPartition& partition = kPartitions[index];
      CheckRecords(index, Must(consumer->Read(partition, {0, INT64_MAX})), known);

      const Offset found = Must(consumer->Committed(partition)).value_or(CommittedOffset()).offset;
      Require(found >= known.committed, "%s: the commit of %d is lost", partition.ToString(),
              known.committed);
      known.committed = found;
      for (Offset offset = 0; offset < known.committed; ++offset) {
        Require(known.handled.contains(offset), "%s: the group skipped offset %d",
                partition.ToString(), offset);
      }
    }
  }

 private:
  // What was acknowledged or read in one partition, by anyone at any time.
  struct Known {
    void Learn(Offset offset, int64_t id) {
      const int64_t before = ids.try_emplace(offset, id).first->second;
      Require(before == id, "offset %d held batch %d, and now holds %d", offset, before, id);
    }

    std::map<Offset, int64_t> ids;
    std::set<Offset> handled;
    Offset committed = 0;
  };

  static void CheckRecords(int64_t index, const Records& records, Known& known) {
    const std::string name = kPartitions[index].ToString();
    std::map<int64_t, int64_t> last_id_of_writer;
    for (Offset offset = 0; offset < std::ssize(records);) {
      const int64_t id = IdOf(records[offset]);
      int64_t& last = last_id_of_writer.try_emplace(id / kIdsPerWriter, -1).first->second;
      Require(std::exchange(last, id) < id, "%s: batch %d is repeated or out of order", name, id);
      for (int64_t i = 0; i < CountOf(id); ++i, ++offset) {
        Require(offset < std::ssize(records) && records[offset].offset == offset &&
                    records[offset].value == ValueOf(index, id, i),
                "%s: batch %d is not whole at offset %d", name, id, offset);
        known.Learn(offset, id);
      }
    }
    Require(known.ids.size() == records.size(), "%s: all from offset %d on is lost", name,
            records.size());
  }

  std::map<int64_t, Known> known_;
};

TEST(Kill, LosesNoAcknowledgedRecordOrCommit) { KillRepeatedly(std::make_unique<RecordsWorkload>); }

}  // namespace
}  // namespace inlog::test
