// No copy and no reader shows an aborted write, and none hides a committed one.
#include "core/open.h"
#include "log/cursor.h"
#include "ops/kafka_directory.h"
#include "ops/operation_context.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

class AbortedWrites : public DirectoryTest {
 protected:
  void OpenWithCompactedTopic() {
    owner_ = Open();
    Must(owner_->admin().CreateTopic({.name = "t", .settings = {{"cleanup.policy", "compact"}}}));
    producer_ = Must(owner_->NewProducer({.transactional_id = "x"}));
  }
  static void Begin(Producer& producer, const std::string& key, const std::string& value) {
    Must(producer.BeginTransaction());
    Must(producer.Append({.topic = "t", .key = key, .value = value}));
  }
  static void Commit(Producer& producer, const std::string& key, const std::string& value) {
    Begin(producer, key, value);
    Must(producer.CommitTransaction());
  }
  // One pass of compaction removes the aborted records, and the next removes the marker.
  void AbortAndCleanAwayTheMarker(Producer& later) const {
    Must(producer_->AbortTransaction());
    for (const char* value : {"1", "2", "3"}) {
      Commit(later, "other", value);
      Must(owner_->Clean("t"));
    }
  }
  // The first pass has copied t-0 when it finds that u-0 has lost a segment.
  Strings BackUpInTwoPasses(Producer& later) const {
    Must(owner_->admin().CreateTopic({.name = "u", .settings = {{"segment.bytes", "64"}}}));
    AppendEach(*owner_, {"u", 0}, Numbers(0, 3));
    Commit(*producer_, "key", "committed");
    Begin(*producer_, "key", "aborted");
    bool first = true;
    Must(owner_->Backup(temp_ / "copy", [&](uint64_t /*done*/, uint64_t /*total*/) {
      if (!std::exchange(first, false)) return true;
      AbortAndCleanAwayTheMarker(later);
      Must(owner_->admin().DeleteRecords({"u", 0}, 2));
      return true;
    }));
    const auto copy = Open({.directory = temp_ / "copy"});
    EXPECT_THAT(copy->RecentEvents(), IsEmpty());
    Must(copy->Clean("t"));
    return ValuesIn(*copy, t0_);
  }

  std::unique_ptr<Engine> owner_;
  std::unique_ptr<Producer> producer_;
};

TEST_F(AbortedWrites, ABackupOutlivesTheMarkerAndTheProducerGoesOn) {
  OpenWithCompactedTopic();
  EXPECT_THAT(BackUpInTwoPasses(*producer_), ElementsAre("committed", "3"));
}

TEST_F(AbortedWrites, ABackupOutlivesTheMarkerAndAnotherProducerGoesOn) {
  OpenWithCompactedTopic();
  const auto other = Must(owner_->NewProducer({.transactional_id = "y"}));
  EXPECT_THAT(BackUpInTwoPasses(*other), ElementsAre("committed", "3"));
}

// As a read-only engine does that takes no look between the two pictures.
TEST_F(AbortedWrites, AViewThatHasTheOldFileOpenOutlivesTheMarker) {
  using namespace internal;
  OpenWithCompactedTopic();
  Must(Must(owner_->NewProducer())->Append({.topic = "t", .key = "key", .value = "plain"}));
  const std::unique_ptr<OperationContext> work = NewOperationContext(*owner_);
  std::optional<LogView> view;
  const auto look = [&] {
    const ClusterSnapshot snapshot = Must(work->take_snapshot());
    const PartitionSnapshot partition = Must(snapshot.Partitions("t")).at(0);
    if (!view || !view->Extend(partition.replicas.at(0)))
      view.emplace(work->env, work->reporter, snapshot.disk, partition, partition.replicas.at(0));
    view->ShowTransactions(snapshot, partition);
    AbortFilter aborted(view->contents());
    RecordSink sink{.aborted = &aborted};
    Must(Cursor(view->contents(), 0).Read(partition.stable_offset, {}, sink));
    Strings values;
    for (const RecordView& record : sink.views) values.emplace_back(*record.value);
    return values;
  };
  EXPECT_THAT(look(), ElementsAre("plain"));
  Begin(*producer_, "key", "aborted");
  AbortAndCleanAwayTheMarker(*producer_);
  EXPECT_THAT(look(), ElementsAre("plain", "3"));
}

TEST_F(AbortedWrites, ATransactionWithoutAMarkerIsAborted) {
  WriteKafkaSegment(temp_ / "kafka", 0,
                    DataBatch(0, {"no marker"}, {{7, 0}}) + DataBatch(1, {"committed"}, {{7, 1}}) +
                        CommitBatch(2, {7, 1}));
  Must(ImportPartition({.directory = directory_, .partition = t0_, .source = temp_ / "kafka"}));
  EXPECT_THAT(ValuesIn(*OpenReadOnly(), t0_), ElementsAre("committed"));
  const auto engine = Open();
  EXPECT_THAT(ValuesIn(*engine, t0_), ElementsAre("committed"));
  EXPECT_THAT(engine->RecentEvents(), IsEmpty());
  Must(engine->Backup(temp_ / "copy"));
  EXPECT_THAT(ValuesIn(*Open({.directory = temp_ / "copy"}), t0_), ElementsAre("committed"));
}

TEST_F(AbortedWrites, TheMarkerOfALaterTransactionCommitsNothing) {
  constexpr int64_t kOwnId = int64_t{1} << 62;
  WriteKafkaSegment(temp_ / "kafka", 0,
                    DataBatch(0, {"no marker"}, {{kOwnId, 0}}) + CommitBatch(1, {kOwnId, 1}) +
                        DataBatch(2, {"Kafka raises the epoch"}, {{7, 0}}) +
                        CommitBatch(3, {7, 1}));
  Must(ImportPartition({.directory = directory_, .partition = t0_, .source = temp_ / "kafka"}));
  EXPECT_THAT(ValuesIn(*Open(), t0_), ElementsAre("Kafka raises the epoch"));
}

TEST_F(AbortedWrites, AnOldCommitMarkerThatIsGivenUpStillCommitsInACopy) {
  // More than the log's history of transactions keeps.
  constexpr int kTransactions = 100;
  std::string batches;
  for (int16_t i = 0; i < kTransactions; ++i) {
    batches += DataBatch(Offset{2} * i, {std::to_string(i)}, {{7, i}}) +
               CommitBatch((Offset{2} * i) + 1, {7, i});
  }
  WriteKafkaSegment(temp_ / "kafka", 0, batches);
  Must(ImportPartition({.directory = directory_, .partition = t0_, .source = temp_ / "kafka"}));
  AppendEach(*Open(), t0_, {std::to_string(kTransactions)});
  FlipByte(SegmentFile(0), kBatchBytes + 30);
  EXPECT_THAT(Must(Repair({.directory = directory_, .give_up = true})).given_up,
              ElementsAre(LostRange{t0_, {1, 2}}));
  Must(Open()->Backup(temp_ / "copy"));
  EXPECT_EQ(ValuesIn(*Open({.directory = temp_ / "copy"}), t0_), Numbers(0, kTransactions + 1));
}

}  // namespace
}  // namespace inlog::test
