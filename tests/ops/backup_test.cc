#include <thread>

#include "support/directory_fixture.h"

namespace inlog::test {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

// From inside the engine, or from a read-only one.
class Backups : public DirectoryTest, public ::testing::WithParamInterface<bool> {
 protected:
  absl::Status Backup(Engine& owner, const ProgressCallback& on_progress = nullptr) const {
    return GetParam() ? owner.Backup(copy_, on_progress)
                      : OpenReadOnly()->Backup(copy_, on_progress);
  }
  // Waits until a read-only engine would see all that is in t-0.
  void AwaitPublished(Engine& owner) const {
    const auto viewer = OpenReadOnly();
    const OffsetRange offsets = Must(Must(owner.NewConsumer())->Offsets(t0_));
    ASSERT_TRUE(Eventually([&] {
      return Must(viewer->NewConsumer())->Offsets(t0_).value_or(OffsetRange()) == offsets;
    }));
  }
  std::unique_ptr<Engine> Restore() const {
    return Open({.directory = copy_, .create_if_missing = false});
  }

  std::string copy_ = temp_ / "copy";
};
INSTANTIATE_TEST_SUITE_P(, Backups, ::testing::Bool(),
                         [](const auto& row) { return row.param ? "Inside" : "Outside"; });

TEST_P(Backups, HoldAllRecordsThoughOneBrokerWasPutBackFromAnOlderCopy) {
  const std::string broker = directory_ + "/broker-2";
  // A broker that was stopped has left the in-sync set, and the high watermark waits for it to
  // join.
  for (const bool was_stopped : {false, true}) {
    SCOPED_TRACE(was_stopped);
    auto owner = Open({.brokers = 3});
    Must(owner->admin().CreateTopic(
        {.name = "t",
         .replication_factor = 3,
         .settings = {{"min.insync.replicas", was_stopped ? "3" : "2"}}}));
    owner.reset();
    fs::copy(broker, temp_ / "older", fs::copy_options::recursive);
    const Strings values(20, std::string(500'000, 'v'));
    owner = Open();
    AppendEach(*owner, t0_, values);
    if (was_stopped) Must(owner->StopBroker(2));
    owner.reset();
    fs::remove_all(broker);
    fs::rename(temp_ / "older", broker);

    owner = GetParam() ? Open() : OpenReadOnly();
    EXPECT_EQ(Must(Must(owner->NewConsumer())->Offsets(t0_)).end, 20);
    ASSERT_OK(owner->Backup(copy_));
    EXPECT_TRUE(ValuesIn(*Restore(), t0_) == values);
    owner.reset();
    for (const std::string& used : {directory_, copy_}) fs::remove_all(used);
  }
}

TEST_P(Backups, HoldTopicsOffsetsAndStores) {
  const auto owner = Open({.broker_directories = {temp_ / "a", temp_ / "b", temp_ / "c"}});
  Must(owner->admin().CreateTopic({.name = "t",
                                   .partitions = 2,
                                   .replication_factor = 3,
                                   .settings = {{"segment.bytes", "1024"}}}));
  const auto store = Must(owner->runtime().OpenStore("state"));
  Must(store->Write({{{"key", "value"}}}));
  AppendEach(*owner, t0_, Numbers(0, 60));
  Must(owner->admin().ResetOffsets("g",
                                   {.topic = "t", .to = OffsetReset::To::kOffset, .offset = 40}));
  Must(owner->StopBroker(1));
  Must(owner->admin().DeleteRecords(t0_, 20));
  AwaitPublished(*owner);
  ASSERT_OK(Backup(*owner));
  AppendEach(*owner, t0_, {"later"});
  const auto reader = ReaderOf(*owner, t0_);
  Drain(*reader);

  const auto copy = Restore();
  EXPECT_THAT(copy->RecentEvents(), IsEmpty());
  EXPECT_THAT(Must(copy->Verify()).findings, IsEmpty());
  EXPECT_EQ(ValuesIn(*copy, t0_), Numbers(20, 60));
  const TopicDescription topic = Must(copy->admin().DescribeTopic("t"));
  EXPECT_EQ(topic.settings.at("segment.bytes"), "1024");
  EXPECT_EQ(topic.partitions.at(0).in_sync.size(), 3);
  EXPECT_EQ(copy->DescribeBrokers().at(2).directory, copy_ + "/broker-3");
  EXPECT_EQ(Must(copy->admin().DescribeGroup("g")).partitions.at(0).committed, 40);
  EXPECT_EQ(Must(Must(copy->runtime().OpenStore("state"))->Get("key")), "value");
  AppendEach(*copy, t0_, {"other"});
  EXPECT_THAT(ReaderOf(*copy, t0_)->Seek(t0_, Must(reader->GetPosition(t0_))),
              FailsWith(Reason::kStalePosition, "60"));
}

TEST_P(Backups, WriteAStoreAsItsOwnerDoes) {
  const auto owner = Open();
  Must(Must(owner->runtime().OpenStore("state"))->Write({{{"key", "value"}}}));
  ASSERT_OK(Backup(*owner));
  // RocksDB notes its buffers, filters and compression in this file.
  const auto options_in = [](const std::string& directory) {
    std::string newest;
    for (const auto& [name, contents] : FilesIn(directory + "/stores/state")) {
      if (name.starts_with("OPTIONS-")) newest = contents;
    }
    return newest;
  };
  ASSERT_NE(options_in(directory_), "");
  EXPECT_EQ(options_in(copy_), options_in(directory_));
}

TEST_P(Backups, NoOffsetIsPastItsLogWhileTheServiceWrites) {
  const auto owner = Open();
  Must(owner->admin().CreateTopic({.name = "t", .durability = Durability::kProcessCrash}));
  const std::jthread service([&](const std::stop_token& stop) {
    const auto consumer = Must(owner->NewConsumer({.group = "g"}));
    Must(consumer->Subscribe({"t"}));
    for (int i = 0; !stop.stop_requested(); ++i) {
      AppendEach(*owner, t0_, Numbers(i, i + 1));
      Take(*consumer, 1);
      Must(consumer->Commit());
    }
  });
  ASSERT_TRUE(Eventually([&] {
    const auto group = OpenReadOnly()->admin().DescribeGroup("g");
    return group.ok() && !group->partitions.empty() && group->partitions[0].committed;
  }));
  for (int round = 0; round < 3; ++round) {
    fs::remove_all(copy_);
    ASSERT_OK(Backup(*owner));
    const auto copy = Restore();
    EXPECT_THAT(copy->RecentEvents(), IsEmpty());
    const GroupPartition place = Must(copy->admin().DescribeGroup("g")).partitions.at(0);
    EXPECT_THAT(place.lag, ::testing::AnyOf(0, 1));
    EXPECT_EQ(ValuesIn(*copy, t0_), Numbers(0, static_cast<int>(place.end.value())));
  }
}

TEST_P(Backups, TransactionsAreWholeWithTheirOffsets) {
  const auto owner = Open();
  for (const char* topic : {"in", "t"})
    Must(owner->admin().CreateTopic(
        {.name = topic, .partitions = 2, .durability = Durability::kProcessCrash}));
  const std::jthread service([&](const std::stop_token& stop) {
    const auto consumer = Must(owner->NewConsumer({.group = "g"}));
    Must(consumer->Assign({{"in", 0}}));
    const auto producer = Must(owner->NewProducer({.transactional_id = "x"}));
    for (int i = 0; !stop.stop_requested(); ++i) {
      AppendEach(*owner, {"in", 0}, Numbers(i, i + 1));
      for (const bool commits : {false, true}) {
        Must(producer->BeginTransaction(*consumer));
        const std::string value = Take(*consumer, 1).at(0);
        for (const int32_t partition : {0, 1})
          Must(producer->Append({.topic = "t", .partition = partition, .value = value}));
        Must(commits ? producer->CommitTransaction() : producer->AbortTransaction());
      }
    }
  });
  ASSERT_TRUE(Eventually([&] { return OpenReadOnly()->admin().DescribeGroup("g").ok(); }));
  for (int round = 0; round < 8; ++round) {
    fs::remove_all(copy_);
    ASSERT_OK(Backup(*owner));
    const auto copy = Restore();
    const Strings done =
        Numbers(0, static_cast<int>(
                       Must(copy->admin().DescribeGroup("g")).partitions.at(0).committed.value()));
    EXPECT_EQ(ValuesIn(*copy, {"t", 0}), done);
    EXPECT_EQ(ValuesIn(*copy, {"t", 1}), done);
  }
}

TEST_P(Backups, NoKeyIsLostToCompactionOnTheWay) {
  const auto owner = Open();
  Must(owner->admin().CreateTopic({.name = "a"}));
  Must(owner->admin().CreateTopic({.name = "t",
                                   .durability = Durability::kProcessCrash,
                                   .settings = {{"segment.bytes", "1024"}}}));
  const auto producer = Must(owner->NewProducer());
  const auto write_all_keys = [&] {
    for (const std::string& key : Numbers(0, 50))
      Must(producer->Append({.topic = "t", .key = key, .value = key}));
  };
  AppendEach(*owner, {"a", 0}, {"copied first"});
  write_all_keys();
  AwaitPublished(*owner);
  // It was not compacted when the picture was taken, so its segments are not held open.
  bool first = true;
  ASSERT_OK(Backup(*owner, [&](uint64_t /*done*/, uint64_t /*total*/) {
    if (!std::exchange(first, false)) return true;
    Must(owner->admin().AlterTopic("t", {{"cleanup.policy", "compact"}}));
    write_all_keys();
    Must(owner->Clean("t"));
    return true;
  }));
  const Strings values = ValuesIn(*Restore(), t0_);
  EXPECT_EQ(std::set(values.begin(), values.end()).size(), 50);
}

TEST_P(Backups, ACompactedSegmentOfTheSameSizeIsNotTakenForTheOldOne) {
  const auto owner = Open();
  Must(owner->admin().CreateTopic({.name = "a"}));
  Must(owner->admin().CreateTopic({.name = "t",
                                   .durability = Durability::kProcessCrash,
                                   .settings = {{"segment.bytes", "1024"}}}));
  const auto producer = Must(owner->NewProducer());
  const auto write = [&](const char* key, size_t size) {
    Must(producer->Append({.topic = "t", .key = key, .value = std::string(size, *key)}));
  };
  AppendEach(*owner, {"a", 0}, {"copied first"});
  write("x", 400);
  write("y", 400);
  AwaitPublished(*owner);
  bool first = true;
  ASSERT_OK(Backup(*owner, [&](uint64_t /*done*/, uint64_t /*total*/) {
    if (!std::exchange(first, false)) return true;
    // Shorter by the empty batch that takes the place of the first.
    write("x", 400 - 61);
    write("z", 900);
    write("z", 900);
    Must(owner->admin().AlterTopic("t", {{"cleanup.policy", "compact"}}));
    Must(owner->Clean("t"));
    EXPECT_FALSE(fs::exists(SegmentFile(2)));
    EXPECT_EQ(fs::file_size(SegmentFile(0)), 2 * 471);
    return true;
  }));
  EXPECT_THAT(ValuesIn(*Restore(), t0_), ::testing::Contains(::testing::StartsWith("x")));
}

TEST_P(Backups, DamageIsNamedAndTheRestIsCopied) {
  const auto owner = Open();
  Must(owner->admin().CreateTopic({.name = "t"}));
  AppendEach(*owner, t0_, Numbers(0, 9));
  AwaitPublished(*owner);
  FlipByte(SegmentFile(0), (4 * kBatchBytes) + 30);
  EXPECT_THAT(Backup(*owner),
              FailsWith(Reason::kCorruption, "whole except for offsets 4 to 4 of t-0"));
  const auto copy = Restore();
  const auto consumer = ReaderOf(*copy, t0_);
  EXPECT_EQ(Take(*consumer, 4), Numbers(0, 4));
  EXPECT_EQ(UnreadableRange(consumer->Poll(absl::ZeroDuration()).status()), (OffsetRange{4, 5}));
  Must(consumer->Seek(t0_, 5));
  EXPECT_EQ(Drain(*consumer), Numbers(5, 9));
}

TEST_P(Backups, OneThatFailsLeavesNothing) {
  const auto owner = Open();
  Must(owner->admin().CreateTopic({.name = "t"}));
  AppendEach(*owner, t0_, {"a"});
  EXPECT_THAT(Backup(*owner,
                     [&](uint64_t /*done*/, uint64_t /*total*/) {
                       // As a crash would leave it.
                       EXPECT_FALSE(fs::exists(copy_ + "/inlog.format"));
                       return false;
                     }),
              FailsWith(Reason::kClosed, "interrupted"));
  EXPECT_FALSE(fs::exists(copy_));

  fs::create_directory(copy_);
  WriteBytes(copy_ + "/mine", "kept");
  EXPECT_THAT(Backup(*owner), FailsWith(Reason::kForeignDirectory, "mine"));
  EXPECT_THAT(FilesIn(copy_), ElementsAre(std::pair("mine", "kept")));
  copy_ = directory_ + "/inside";
  EXPECT_THAT(Backup(*owner), FailsWith(Reason::kInvalidArgument, "is within"));
}

TEST(BackupInSimulation, Works) {
  testing::Simulation sim;
  Must(sim.engine().admin().CreateTopic({.name = "t"}));
  AppendEach(sim.engine(), {"t", 0}, Numbers(0, 3));
  ASSERT_OK(sim.engine().Backup("/copy"));
  AppendEach(sim.engine(), {"t", 0}, {"later"});
  sim.engine_options().directory = "/copy";
  sim.Reopen();
  EXPECT_EQ(ValuesIn(sim.engine(), {"t", 0}), Numbers(0, 3));
}

TEST(BackupInSimulation, APowerCutLeavesItWholeOrRefused) {
  bool finished = false;
  for (int64_t skip = 0; !finished; ++skip) {
    testing::Simulation sim({.seed = static_cast<uint64_t>(skip), .brokers = 2});
    Must(sim.engine().admin().CreateTopic({.name = "t", .replication_factor = 2}));
    AppendEach(sim.engine(), kT0, Numbers(0, 3));
    sim.PowerCutAt({.path = "/copy", .op = testing::DiskOp::kChange, .skip = skip});
    finished = sim.engine().Backup("/copy").ok();
    sim.disk().Heal();
    sim.PowerCut(testing::Unsynced::kLost);
    sim.engine_options().directory = "/copy";
    sim.engine_options().create_if_missing = false;
    const absl::Status opened = sim.TryReopen();
    if (!opened.ok() && !finished) continue;
    ASSERT_OK(opened) << skip;
    EXPECT_EQ(ValuesIn(sim.engine(), kT0), Numbers(0, 3)) << skip;
    EXPECT_THAT(sim.engine().RecentEvents(), IsEmpty()) << skip;
  }
}

}  // namespace
}  // namespace inlog::test
