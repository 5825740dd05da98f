// What an owner does to its files while they are being verified is no damage.
#include <thread>

#include "support/directory_fixture.h"

namespace inlog::test {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

Strings Problems(Engine& engine, const ProgressCallback& on_progress = nullptr) {
  Strings messages;
  for (const Finding& finding : Must(engine.Verify({.on_progress = on_progress})).findings)
    messages.push_back(finding.message);
  return messages;
}

// From inside the engine, or from a read-only one.
class LiveVerify : public DirectoryTest, public ::testing::WithParamInterface<bool> {
 protected:
  void SetUp() override {
    owner_ = Open({.cleaning_interval = absl::Milliseconds(1), .brokers = 3});
    viewer_ = OpenReadOnly();
  }
  Engine& checker() { return GetParam() ? *owner_ : *viewer_; }
  Admin& admin() { return owner_->admin(); }
  // t-0 has 14 batches to a segment. Progress is heard of in a-0 before it, and in z-0 after it.
  void Fill() {
    for (const char* topic : {"a", "t", "z"}) {
      Must(admin().CreateTopic(
          {.name = topic,
           .settings = {{"segment.bytes", "1024"}, {"index.interval.bytes", "200"}},
           .replica_assignment = {{1}}}));
    }
    AppendEach(*owner_, {"a", 0}, {"a"});
    AppendEach(*owner_, t0_, Strings(50, "t"));
    AppendEach(*owner_, {"z", 0}, Strings(3, std::string(500'000, 'z')));
    // Which writes the indexes out.
    Must(owner_->Close());
    SetUp();
  }

  std::unique_ptr<Engine> owner_;
  std::unique_ptr<Engine> viewer_;
};
INSTANTIATE_TEST_SUITE_P(, LiveVerify, ::testing::Bool(),
                         [](const auto& row) { return row.param ? "Inside" : "Outside"; });

TEST_P(LiveVerify, ASegmentThatIsHalfRemovedIsNoProblem) {
  Fill();
  bool first = true;
  const auto remove_indexes = [&](uint64_t /*done*/, uint64_t /*total*/) {
    if (!std::exchange(first, false)) return true;
    const std::string bytes = ReadBytes(SegmentFile(0));
    Must(admin().DeleteRecords(t0_, 14));
    Must(owner_->Clean("t"));
    EXPECT_FALSE(fs::exists(SegmentFile(0, ".index")));
    // It goes last.
    WriteBytes(SegmentFile(0), bytes);
    return true;
  };
  EXPECT_THAT(Problems(checker(), remove_indexes), IsEmpty());
}

TEST_P(LiveVerify, AnIndexThatIsHalfWrittenIsNoProblem) {
  Fill();
  const std::string path = SegmentFile(14, ".timeindex");
  const std::string bytes = ReadBytes(path);
  WriteBytes(path, bytes.substr(0, 4));
  const auto finish_it = [&](uint64_t done, uint64_t /*total*/) {
    if (done > 1'000'000) WriteBytes(path, bytes);
    return true;
  };
  EXPECT_THAT(Problems(checker(), finish_it), IsEmpty());
}

TEST_P(LiveVerify, AnIndexThatStaysWrongIsAProblem) {
  Fill();
  fs::remove(SegmentFile(0, ".index"));
  FlipByte(SegmentFile(14, ".index"), 7);
  FlipByte(SegmentFile(14, ".timeindex"), 7);
  EXPECT_THAT(Problems(checker()),
              ElementsAre(HasSubstr(SegmentFile(0, ".index")), HasSubstr(SegmentFile(14, ".index")),
                          HasSubstr(SegmentFile(14, ".timeindex"))));
}

TEST_P(LiveVerify, AReplicaThatStaysShutIsAProblem) {
  Must(admin().CreateTopic({.name = "t", .replica_assignment = {{1, 2}}}));
  AppendEach(*owner_, t0_, {"a"});
  Must(owner_->StopBroker(2));
  const fs::path identity =
      fs::path(SegmentFile(0, ".log", 2)).replace_filename("partition.metadata");
  WriteBytes(identity, "version: 0\ntopic_id: AAAAAAAAAAAAAAAAAAAAAQ\n");
  Must(owner_->StartBroker(2));
  ASSERT_TRUE(Eventually([&] { return checker().DescribeBrokers().at(1).status.ok(); }));
  EXPECT_THAT(Problems(checker()), ElementsAre("t-0: the replica on broker 2 could not be opened"));
}

TEST_P(LiveVerify, AReplicaThatMayBeOnTheMoveIsAProblemOnlyAtRest) {
  Fill();
  fs::copy(directory_ + "/broker-1/t-0", directory_ + "/broker-2/t-0");
  EXPECT_THAT(Problems(checker()), IsEmpty());
  Must(owner_->Close());
  EXPECT_THAT(Problems(*OpenReadOnly()), ElementsAre(HasSubstr("broker-2/t-0")));
}

TEST_P(LiveVerify, NothingIsFoundWhileLogsAreCleanedMovedAndDeleted) {
  const auto create = [&](const char* name, const char* policy) {
    Must(admin().CreateTopic({.name = name,
                              .durability = Durability::kProcessCrash,
                              .settings = {{"cleanup.policy", policy},
                                           {"segment.bytes", "2048"},
                                           {"retention.bytes", "8192"},
                                           {"index.interval.bytes", "200"},
                                           {"min.insync.replicas", "1"}},
                              .replica_assignment = {{1, 2}}}));
  };
  create("compact", "compact");
  create("delete", "delete");
  create("passing", "delete");
  const std::jthread service([&](const std::stop_token& stop) {
    const auto producer = Must(owner_->NewProducer());
    for (int round = 0; !stop.stop_requested(); ++round) {
      for (int i = 0; i < 100; ++i) {
        for (const char* topic : {"compact", "delete", "passing"})
          Must(producer->Append({.topic = topic, .key = std::to_string(i % 99), .value = "v"}));
      }
      Must(owner_->Clean(""));
      if (round % 4 == 0) Must(admin().MoveReplicas({"delete", 0}, {round % 8 == 0 ? 3 : 2, 1}));
      if (round % 4 == 1) Must(owner_->StopBroker(2));
      if (round % 4 == 2) Must(owner_->StartBroker(2));
      if (round % 4 != 3) continue;
      Must(admin().DeleteTopic("passing"));
      create("passing", "delete");
    }
  });
  for (int round = 0; round < (GetParam() ? 200 : 10); ++round)
    EXPECT_THAT(Problems(checker()), IsEmpty());
}

TEST(LiveVerifyInSimulation, AReplicaThatAMoveHasYetToMakeIsANote) {
  testing::Simulation sim({.brokers = 2});
  Admin& admin = sim.engine().admin();
  Must(admin.CreateTopic({.name = "t", .replica_assignment = {{1}}}));
  sim.disk().Fill("broker-2/t-0");
  ASSERT_THAT(admin.MoveReplicas(kT0, {1, 2}), FailsWith(Reason::kDiskFull, "t-0"));
  const VerifyReport report = Must(sim.engine().Verify());
  EXPECT_THAT(report.findings, IsEmpty());
  EXPECT_THAT(report.notes, ElementsAre("t-0: a move has yet to make the replica on broker 2"));
}

}  // namespace
}  // namespace inlog::test
