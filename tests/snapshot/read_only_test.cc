// A read-only engine beside the owner. Two engines in one process share nothing, so this is as from
// another process; tests/cli/operations_test.cc has real ones.
#include <sys/stat.h>
#include <unistd.h>

#include <thread>

#include "core/core.h"
#include "core/open.h"
#include "crash/child.h"
#include "metadata/row_codec.h"
#include "support/directory_fixture.h"

namespace inlog::test {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

using ReadOnly = DirectoryTest;

TEST_F(ReadOnly, FollowsOwnersAsTheyComeAndGo) {
  Must(Open()->admin().CreateTopic({.name = "t", .settings = {{"segment.bytes", "1024"}}}));
  const auto viewer = OpenReadOnly();
  const auto consumer = ReaderOf(*viewer, t0_);
  for (int first = 0; first < 300; first += 100) {
    const auto owner = Open();
    AppendEach(*owner, t0_, Numbers(first, first + 50));
    EXPECT_EQ(Take(*consumer, 50), Numbers(first, first + 50));
    AppendEach(*owner, t0_, Numbers(first + 50, first + 100));
    Must(owner->Close());
    EXPECT_EQ(Take(*consumer, 50), Numbers(first + 50, first + 100));
  }
  EXPECT_THAT(Drain(*consumer), IsEmpty());
  EXPECT_OK(viewer->Health());
}

TEST_F(ReadOnly, AnOwnerThatHasRestedPublishesAgain) {
  const auto owner = Open({.sync_interval = absl::Milliseconds(1)});
  Must(owner->admin().CreateTopic({.name = "t", .durability = Durability::kProcessCrash}));
  const auto viewer = OpenReadOnly();
  ASSERT_TRUE(Eventually([&] { return viewer->admin().DescribeTopic("t").ok(); }));
  const auto consumer = ReaderOf(*viewer, t0_);
  for (int i = 0; i < 3; ++i) {
    EXPECT_THAT(Must(consumer->Poll(absl::Milliseconds(100))), IsEmpty());
    AppendEach(*owner, t0_, Numbers(i, i + 1));
    EXPECT_EQ(Take(*consumer, 1), Numbers(i, i + 1));
  }
}

TEST_F(ReadOnly, AnOwnerPublishesChangesThatOverflowedItsQueue) {
  const auto owner = Open();
  const auto viewer = OpenReadOnly();
  // These are dropped, so only the metadata itself can give the publisher the right rows.
  std::vector<StoreWrite> writes(internal::Changes::kStoredMax + 1,
                                 internal::EraseRow(internal::OffsetRow{"none"}));
  Must(owner->admin().CreateTopic({.name = "t"}));
  const TopicId id = Must(owner->admin().DescribeTopic("t")).id;
  writes.back() = internal::PutRow(internal::OffsetRow{"g", id, 0});
  Must(internal::CoreOf(*owner).store.Write(writes));
  {
    internal::Changes& changes = *internal::CoreOf(*owner).env.changes;
    const internal::ScopedLock lock(changes.mutex);
    EXPECT_THAT(changes.stored, IsEmpty());
  }
  EXPECT_TRUE(Eventually([&] { return viewer->admin().DescribeGroup("g").ok(); }));
  AppendEach(*owner, t0_, {"x"});
  EXPECT_THAT(Take(*ReaderOf(*viewer, t0_), 1), ElementsAre("x"));
}

TEST_F(ReadOnly, ShowsTopicsGroupsAndBrokers) {
  const auto owner = Open({.brokers = 3});
  const auto viewer = OpenReadOnly();
  Must(owner->admin().CreateTopic({.name = "t", .partitions = 2, .replication_factor = 3}));
  AppendEach(*owner, t0_, Numbers(0, 5));
  const auto member =
      Must(owner->NewConsumer({.group = "g", .max_poll_records = 2, .client_id = "c"}));
  Must(member->Subscribe({"t"}));
  Take(*member, 2);
  Must(member->Commit());
  ASSERT_TRUE(Eventually([&] {
    const auto group = viewer->admin().DescribeGroup("g");
    return group.ok() && group->partitions.size() == 2 && group->partitions[0].lag == 3;
  }));
  const GroupDescription group = Must(viewer->admin().DescribeGroup("g"));
  EXPECT_EQ(group.state, GroupState::kStable);
  EXPECT_EQ(group.members.at(0).client_id, "c");
  EXPECT_EQ(group.partitions[0].member_id, group.members[0].member_id);
  EXPECT_THAT(viewer->admin().ResetOffsets("g", {.topic = "t", .dry_run = true}),
              FailsWith(Reason::kGroupNotEmpty, "g"));
  Must(member->Close());
  EXPECT_TRUE(Eventually([&] { return Must(viewer->admin().DescribeGroup("g")).members.empty(); }));

  const auto consumer = ReaderOf(*viewer, t0_);
  EXPECT_EQ(Take(*consumer, 5), Numbers(0, 5));
  Must(owner->StopBroker(1));
  AppendEach(*owner, t0_, {"5"});
  EXPECT_THAT(Take(*consumer, 1), ElementsAre("5"));
  EXPECT_TRUE(Eventually([&] { return !viewer->DescribeBrokers().at(0).status.ok(); }));
  const PartitionDescription real = Must(owner->admin().DescribeTopic("t")).partitions[0];
  const PartitionDescription seen = Must(viewer->admin().DescribeTopic("t")).partitions[0];
  EXPECT_EQ(std::tie(seen.leader, seen.in_sync, seen.offsets, seen.size_bytes),
            std::tie(real.leader, real.in_sync, real.offsets, real.size_bytes));

  Must(owner->admin().DeleteTopic("t"));
  Must(owner->admin().CreateTopic({.name = "t"}));
  AppendEach(*owner, t0_, Numbers(10, 20));
  EXPECT_THAT(consumer->Poll(absl::Seconds(30)), FailsWith(Reason::kUnknownTopic, "deleted"));
}

TEST_F(ReadOnly, HidesWhatTheOwnersConsumersCannotSee) {
  auto owner = Open({.brokers = 2});
  Must(owner->admin().CreateTopic(
      {.name = "t", .replication_factor = 2, .settings = {{"min.insync.replicas", "2"}}}));
  AppendEach(*owner, t0_, {"seen"});
  Must(owner->StopBroker(2));
  Must(
      Must(owner->NewProducer({.acks = Acks::kLeader}))->Append({.topic = "t", .value = "hidden"}));
  // This makes the owner publish all of its logs again.
  Must(owner->admin().CreateTopic({.name = "after", .replica_assignment = {{1}}}));
  AppendEach(*owner, {"after", 0}, {"x"});
  ASSERT_THAT(ValuesIn(*owner, t0_), ElementsAre("seen"));
  ASSERT_THAT(ReadBytes(SegmentFile(0)), HasSubstr("hidden"));

  const auto viewer = OpenReadOnly();
  ASSERT_TRUE(Eventually([&] {
    return Must(viewer->NewConsumer())->Offsets({"after", 0}).value_or(OffsetRange()).end == 1;
  }));
  const auto consumer = ReaderOf(*viewer, t0_);
  EXPECT_THAT(Drain(*consumer), ElementsAre("seen"));
  Must(owner->StartBroker(2));
  EXPECT_THAT(Take(*consumer, 1), ElementsAre("hidden"));
}

TEST_F(ReadOnly, ShowsOnlyCommittedTransactions) {
  auto owner = Open({.sync_interval = absl::Milliseconds(1)});
  Must(owner->admin().CreateTopic({.name = "t", .settings = {{"segment.bytes", "1024"}}}));
  const auto viewer = OpenReadOnly();
  ASSERT_TRUE(Eventually([&] { return viewer->admin().DescribeTopic("t").ok(); }));
  const auto consumer = ReaderOf(*viewer, t0_);
  const auto producer = Must(owner->NewProducer({.transactional_id = "x"}));
  // Enough records for the aborts to be in several rows.
  const std::vector<Record> doomed(700, {.topic = "t", .partition = 0, .value = "aborted"});
  for (const std::string& value : Numbers(0, 20)) {
    Must(producer->BeginTransaction());
    Must(producer->AppendBatch(doomed));
    Must(producer->AbortTransaction());
    Must(producer->BeginTransaction());
    Must(producer->Append({.topic = "t", .value = value}));
    Must(producer->CommitTransaction());
    ASSERT_THAT(Take(*consumer, 1), ElementsAre(value));
  }
  Must(producer->BeginTransaction());
  Must(producer->Append({.topic = "t", .value = "open"}));
  AppendEach(*owner, t0_, {"20"});
  const Offset end = Must(owner->admin().DescribeTopic("t")).partitions[0].offsets.end;
  ASSERT_TRUE(Eventually([&] {
    return Must(viewer->admin().DescribeTopic("t")).partitions[0].offsets.end == end &&
           Must(viewer->admin().ListTransactions()).size() == 1;
  }));
  EXPECT_THAT(Drain(*consumer), IsEmpty());
  EXPECT_EQ(Must(viewer->admin().ListTransactions())[0].transactional_id, "x");
  EXPECT_THAT(viewer->admin().AbortTransaction("x"), FailsWith(Reason::kReadOnly, "read-only"));
  EXPECT_EQ(ValuesIn(*OpenReadOnly(), t0_), Numbers(0, 20));
  Must(owner->admin().AbortTransaction("x"));
  EXPECT_THAT(Take(*consumer, 1), ElementsAre("20"));
  Must(owner->Close());
  EXPECT_EQ(ValuesIn(*OpenReadOnly(), t0_), Numbers(0, 21));
}

TEST_F(ReadOnly, ShowsACrashedDirectoryAsRecoveryWouldAndChangesNothing) {
  const auto owner = Open({.directory = temp_ / "running", .sync_interval = absl::Hours(1)});
  Must(owner->admin().CreateTopic({.name = "t", .durability = Durability::kProcessCrash}));
  AppendEach(*owner, t0_, Numbers(0, 10));
  fs::create_directory(directory_);
  // What a kill leaves, with the last write torn.
  for (const char* name : {"inlog.format", "cluster.layout", "broker-1"})
    fs::copy(temp_ / "running" + "/" + name, directory_ + "/" + name, fs::copy_options::recursive);
  FlipByte(SegmentFile(0), (10 * kBatchBytes) - 2);
  const auto before = FilesIn(directory_);

  const auto viewer = OpenReadOnly();
  const auto consumer = ReaderOf(*viewer, t0_);
  EXPECT_EQ(Drain(*consumer), Numbers(0, 9));
  EXPECT_THAT(Must(viewer->Verify()).notes, ElementsAre(HasSubstr("next open")));
  EXPECT_EQ(FilesIn(directory_), before);
  AppendEach(*Open(), t0_, {"new"});
  EXPECT_THAT(Take(*consumer, 1), ElementsAre("new"));
}

TEST_F(ReadOnly, NeedsNoPermissionToWrite) {
  if (RanInOwnProcess()) return;
  {
    const auto owner = Open({.brokers = 2});
    Must(owner->admin().CreateTopic({.name = "t", .replication_factor = 2}));
    AppendEach(*owner, t0_, Numbers(0, 3));
  }
  const auto set_modes = [&](mode_t of_directories, mode_t of_files) {
    for (const auto& entry : fs::recursive_directory_iterator(fs::path(directory_).parent_path()))
      chmod(entry.path().c_str(), entry.is_directory() ? of_directories : of_files);
    chmod(fs::path(directory_).parent_path().c_str(), 0755);
  };
  set_modes(0555, 0444);
  const bool is_root = geteuid() == 0;
  ASSERT_TRUE(!is_root || seteuid(65534) == 0);
  EXPECT_THAT(Engine::Open({.directory = directory_}), FailsWith(Reason::kReadOnly, "denied"));
  EXPECT_EQ(ValuesIn(*OpenReadOnly(), t0_), Numbers(0, 3));
  ASSERT_TRUE(!is_root || seteuid(0) == 0);
  set_modes(0755, 0644);
}

TEST_F(ReadOnly, RefusesEveryWriteAndNamesTheOwner) {
  EXPECT_THAT(Engine::Open({.directory = directory_, .read_only = true}),
              FailsWith(Reason::kNotFound, directory_));
  EXPECT_FALSE(fs::exists(directory_));
  Must(Open()->admin().CreateTopic({.name = "t"}));
  const auto owner = Open();
  const std::string holder = absl::StrFormat("this process (%d)", getpid());
  EXPECT_THAT(Engine::Open({.directory = directory_}), FailsWith(Reason::kDirectoryLocked, holder));

  const auto viewer = OpenReadOnly();
  const auto refused = FailsWith(Reason::kReadOnly, holder);
  Admin& admin = viewer->admin();
  EXPECT_THAT(viewer->NewProducer(), refused);
  EXPECT_THAT(viewer->StopBroker(1), refused);
  EXPECT_THAT(viewer->Clean(""), refused);
  EXPECT_THAT(admin.CreateTopic({.name = "u"}), refused);
  EXPECT_THAT(admin.AlterTopic("t", {{"retention.ms", "1"}}), refused);
  EXPECT_THAT(admin.AddPartitions("t", 2), refused);
  EXPECT_THAT(admin.DeleteTopic("t"), refused);
  EXPECT_THAT(admin.DeleteRecords(t0_, 1), refused);
  EXPECT_THAT(admin.MoveReplicas(t0_, {1}), refused);
  EXPECT_THAT(admin.ElectPreferredLeaders(""), refused);
  EXPECT_THAT(admin.ResetOffsets("g", {.topic = "t"}), refused);
  EXPECT_THAT(admin.DeleteGroup("g"), refused);
  EXPECT_THAT(admin.DeleteOffsets("g", {t0_}), refused);
  EXPECT_THAT(admin.CancelMove(t0_), refused);
  EXPECT_THAT(viewer->runtime().OpenStore("s"), FailsWith(Reason::kReadOnly, "read-only"));
  const auto consumer = Must(viewer->NewConsumer({.group = "g"}));
  EXPECT_THAT(consumer->Subscribe({"t"}), refused);
  Must(consumer->Assign({t0_}));
  EXPECT_THAT(consumer->Commit(), refused);
  Must(viewer->Close());
  EXPECT_THAT(consumer->Poll(absl::ZeroDuration()), FailsWith(Reason::kClosed, "closed"));
}

TEST_F(ReadOnly, KeepsItsPlaceThroughCompactionAndRetention) {
  const auto owner = Open();
  Must(owner->admin().CreateTopic(
      {.name = "t",
       .durability = Durability::kProcessCrash,
       .settings = {{"cleanup.policy", "compact"}, {"segment.bytes", "1024"}}}));
  const auto viewer = OpenReadOnly();
  ASSERT_TRUE(Eventually([&] { return viewer->admin().DescribeTopic("t").ok(); }));
  const auto consumer = Must(viewer->NewConsumer({.max_poll_records = 3}));
  Must(consumer->Assign({t0_}));
  constexpr int kRecords = 3000;
  std::jthread writer([&] {
    const auto producer = Must(owner->NewProducer());
    for (int i = 0; i < kRecords; ++i) {
      Must(producer->Append({.topic = "t",
                             .key = std::to_string(i % 70),
                             .value = std::to_string(i),
                             .timestamp_ms = 1000 + i}));
      if (i % 150 == 0) Must(owner->Clean("t"));
    }
  });
  for (Offset last = -1; last < kRecords - 1;) {
    const Records records = Must(consumer->Poll(absl::Seconds(30)));
    ASSERT_FALSE(records.empty());
    for (const RecordView& record : records) {
      ASSERT_GT(record.offset, std::exchange(last, record.offset));
      ASSERT_EQ(record.value, std::to_string(record.offset));
    }
  }
  writer.join();
  Must(owner->Clean("t"));
  Must(owner->admin().DeleteRecords(t0_, kRecords - 10));
  ASSERT_TRUE(Eventually([&] { return Must(consumer->Offsets(t0_)).start == kRecords - 10; }));
  EXPECT_EQ(ValuesIn(*viewer, t0_), Numbers(kRecords - 10, kRecords));
  EXPECT_EQ(Must(consumer->OffsetForTime(t0_, absl::FromUnixMillis(kRecords + 995))), kRecords - 5);
}

TEST_F(ReadOnly, ReadsAroundDamageOrNamesIt) {
  {
    const auto owner = Open({.brokers = 2});
    Must(owner->admin().CreateTopic({.name = "t", .replication_factor = 2}));
    AppendEach(*owner, t0_, Numbers(0, 9));
  }
  FlipByte(SegmentFile(0), (3 * kBatchBytes) + 30);
  EXPECT_EQ(ValuesIn(*OpenReadOnly(), t0_), Numbers(0, 9));
  FlipByte(SegmentFile(0, ".log", 2), (3 * kBatchBytes) + 30);
  const auto viewer = OpenReadOnly();
  const auto consumer = ReaderOf(*viewer, t0_);
  EXPECT_EQ(Take(*consumer, 3), Numbers(0, 3));
  EXPECT_EQ(UnreadableRange(consumer->Poll(absl::ZeroDuration()).status()), (OffsetRange{3, 4}));
}

TEST_F(ReadOnly, FindsATimeAroundDamage) {
  {
    const auto owner = Open({.brokers = 2});
    Must(owner->admin().CreateTopic({.name = "t", .replica_assignment = {{1, 2}}}));
    const auto producer = Must(owner->NewProducer());
    for (int i = 0; i < 9; ++i)
      Must(producer->Append({.topic = "t", .value = "x", .timestamp_ms = 1000 + i}));
  }
  const auto find = [&] {
    const auto viewer = OpenReadOnly();
    return Must(viewer->NewConsumer())->OffsetForTime(t0_, absl::FromUnixMillis(1003));
  };
  FlipByte(SegmentFile(0), (3 * kBatchBytes) + 30);
  EXPECT_EQ(Must(find()), 3);
  FlipByte(SegmentFile(0, ".log", 2), (3 * kBatchBytes) + 30);
  EXPECT_EQ(ReasonOf(find().status()), Reason::kCorruption);
}

}  // namespace
}  // namespace inlog::test
