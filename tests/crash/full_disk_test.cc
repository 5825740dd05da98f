// Filesystems that really are full, or read-only. A SIGBUS would end the test's own process.
#include "crash/child.h"
#include "crash/small_disk.h"
#include "support/directory_fixture.h"
#include "testing/rng.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;

const Strings kTopics = {"fast", "safe"};

class RealDisk : public ::testing::TestWithParam<Filesystem> {
 protected:
  // Runs `body` in a process of its own, with an engine on a small disk.
  void OnSmallDisk(const std::function<void()>& body) {
    if (RanInOwnProcess()) return;
    absl::StatusOr<std::unique_ptr<SmallDisk>> mounted = SmallDisk::Mount(GetParam());
    if (!mounted.ok()) GTEST_SKIP() << mounted.status();
    disk_ = *std::move(mounted);
    Must(Open());
    Must(admin().CreateTopic({.name = "fast", .durability = Durability::kProcessCrash}));
    Must(admin().CreateTopic({.name = "safe"}));
    for (const std::string& topic : kTopics) Must(Append(topic, 100));
    body();
  }

  absl::Status Open(const std::string& name = "data") {
    engine_.reset();
    auto opened = Engine::Open({.directory = *disk_ / name, .sync_interval = sync_interval_});
    if (!opened.ok()) return opened.status();
    engine_ = *std::move(opened);
    producer_ = Must(engine_->NewProducer());
    return absl::OkStatus();
  }
  Admin& admin() { return engine_->admin(); }

  absl::Status Append(const std::string& topic, size_t size) {
    Strings& stored = stored_[topic];
    const std::string value = std::to_string(stored.size()) + std::string(size, '.');
    const absl::Status appended = producer_->Append({.topic = topic, .value = value}).status();
    if (appended.ok()) stored.push_back(value);
    return appended;
  }

  // Space that was reserved earlier lasts a while.
  static void ExpectFullSoon(const std::function<absl::Status()>& write) {
    absl::Status status;
    for (int i = 0; i < 100'000 && status.ok(); ++i) status = write();
    EXPECT_THAT(status, FailsWith(Reason::kDiskFull, "/disk/data/"));
    EXPECT_FALSE(MayBeWritten(status));
  }

  void ExpectAllStored() {
    const auto consumer = Must(engine_->NewConsumer());
    for (const auto& [topic, values] : stored_) {
      EXPECT_TRUE(Values(Must(consumer->Read({topic, 0}, {0, INT64_MAX}))) == values) << topic;
    }
    EXPECT_OK(engine_->Health());
  }

  void ExpectToGoOnOnceFreed() {
    ExpectAllStored();
    disk_->Free();
    for (const std::string& topic : kTopics) EXPECT_OK(Append(topic, 100'000));
    ExpectAllStored();
    EXPECT_OK(engine_->Close());
    Must(Open());
    ExpectAllStored();
    EXPECT_THAT(engine_->RecentEvents(), ::testing::IsEmpty());
  }

  absl::Duration sync_interval_ = absl::Milliseconds(5);
  std::unique_ptr<SmallDisk> disk_;
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<Producer> producer_;
  std::map<std::string, Strings> stored_;
};
INSTANTIATE_TEST_SUITE_P(, RealDisk, ::testing::Values(Filesystem::kTmpfs, Filesystem::kExt4),
                         [](const auto& row) { return row.index == 0 ? "Tmpfs" : "Ext4"; });

TEST_P(RealDisk, ASecondBackupThatDoesNotFitLeavesTheEarlierOne) {
  OnSmallDisk([&] {
    engine_.reset();
    const TempDirectory outside;
    const auto source = Must(Engine::Open({.directory = outside.path()}));
    Must(source->admin().CreateTopic({.name = "t"}));
    const std::string copy = *disk_ / "copy";
    const auto values_in_copy = [&] {
      return ValuesIn(*Must(Engine::Open({.directory = copy, .read_only = true})), kT0).size();
    };
    const std::string value(size_t{1} << 20, 'v');
    AppendEach(*source, kT0, {value});
    Must(source->Backup(copy));
    AppendEach(*source, kT0, {value});
    disk_->Fill(value.size() / 2);
    EXPECT_THAT(source->Backup(copy), FailsWith(Reason::kDiskFull, "/disk/copy/"));
    EXPECT_EQ(values_in_copy(), 1);
    disk_->Free();
    EXPECT_OK(source->Backup(copy));
    EXPECT_EQ(values_in_copy(), 2);
  });
}

TEST_P(RealDisk, FullRefusesAppendsInBothModes) {
  OnSmallDisk([&] {
    for (const size_t size : {50'000, 3000, 100}) {
      disk_->Fill(/*spare_bytes=*/size * 5);
      for (const std::string& topic : kTopics) ExpectFullSoon([&] { return Append(topic, size); });
    }
    ExpectToGoOnOnceFreed();
  });
}

TEST_P(RealDisk, FullRefusesAWriterThatMapsFarAhead) {
  OnSmallDisk([&] {
    disk_->Fill(/*spare_bytes=*/35 << 20);
    ExpectFullSoon([&] { return Append("fast", 300'000); });
    EXPECT_GT(stored_["fast"].size() * 300'000, 30U << 20);
    ExpectToGoOnOnceFreed();
  });
}

TEST_P(RealDisk, FullRefusesANewSegment) {
  OnSmallDisk([&] {
    for (const std::string& topic : kTopics) {
      Must(admin().AlterTopic(topic, {{"segment.bytes", "1000"}}));
    }
    disk_->Fill();
    for (const std::string& topic : kTopics) ExpectFullSoon([&] { return Append(topic, 900); });
    ExpectToGoOnOnceFreed();
  });
}

TEST_P(RealDisk, FullFailsSends) {
  OnSmallDisk([&] {
    disk_->Fill();
    for (const std::string& topic : kTopics) {
      absl::Status heard;
      Must(producer_->Send({.topic = topic, .value = std::string(1'000'000, '.')},
                           [&](const auto& result) { heard = result.status(); }));
      EXPECT_THAT(producer_->Flush(), FailsWith(Reason::kDiskFull, topic));
      EXPECT_THAT(heard, FailsWith(Reason::kDiskFull, topic));
    }
    ExpectToGoOnOnceFreed();
  });
}

TEST_P(RealDisk, FullRefusesCommitsAndChangesToTopics) {
  OnSmallDisk([&] {
    // So many, and so hard to compress, that the store cannot make room by rewriting its journal.
    constexpr int32_t kPartitions = 100;
    Must(admin().CreateTopic({.name = "wide", .partitions = kPartitions}));
    auto consumer = Must(engine_->NewConsumer({.group = "g"}));
    internal::Rng rng(1);
    std::vector<CommittedOffset> kept;
    const auto commit = [&] {
      std::vector<CommittedOffset> offsets;
      for (int32_t number = 0; number < kPartitions; ++number) {
        offsets.push_back({{"wide", number}, 0, std::string(4000, '\0')});
        for (char& byte : offsets.back().metadata) byte = static_cast<char>(rng.Next());
      }
      absl::Status committed = consumer->Commit(offsets);
      if (committed.ok()) kept = offsets;
      return committed;
    };
    const auto expect_kept = [&] {
      for (const CommittedOffset& offset : kept) {
        ASSERT_TRUE(Must(consumer->Committed(offset.partition)) == offset);
      }
    };

    Must(commit());
    for (int round = 0; round < 2; ++round) {
      disk_->Fill();
      EXPECT_THAT(admin().CreateTopic({.name = "new"}), FailsWith(Reason::kDiskFull, ""));
      EXPECT_THAT(admin().AddPartitions("safe", 2), FailsWith(Reason::kDiskFull, ""));
      // The store gives up its reserve, and then old journals. Something else takes that space too.
      ExpectFullSoon([&] {
        disk_->Fill();
        return commit();
      });
      expect_kept();
      disk_->Free();
      // The second time no commit follows, so a refused one that was stored would show.
      if (round == 0) EXPECT_OK(commit());
    }
    EXPECT_OK(admin().CreateTopic({.name = "new"}));
    ExpectToGoOnOnceFreed();
    consumer = Must(engine_->NewConsumer({.group = "g"}));
    expect_kept();
    EXPECT_THAT(Must(admin().ListTopics()), ElementsAre("fast", "new", "safe", "wide"));
  });
}

TEST_P(RealDisk, DeletingATopicFreesAFullDisk) {
  OnSmallDisk([&] {
    Must(admin().CreateTopic({.name = "hog", .durability = Durability::kProcessCrash}));
    ExpectFullSoon([&] { return Append("hog", 1'000'000); });
    disk_->Fill();
    ASSERT_OK(admin().DeleteTopic("hog"));
    stored_.erase("hog");
    EXPECT_OK(Append("safe", 10'000'000));
    ExpectAllStored();
  });
}

TEST_P(RealDisk, WhileFullItStillClosesOpensReadsCommitsAndDeletes) {
  sync_interval_ = absl::Hours(1);
  OnSmallDisk([&] {
    Must(admin().CreateTopic({.name = "spare"}));
    disk_->Fill();
    for (const std::string& topic : kTopics) ExpectFullSoon([&] { return Append(topic, 3000); });
    EXPECT_THAT(ReasonOf(engine_->Close()), ::testing::AnyOf(Reason::kNone, Reason::kDiskFull));
    disk_->Fill();
    EXPECT_THAT(Open("other"), FailsWith(Reason::kDiskFull, "/disk/other"));
    Must(Open());
    const auto consumer = Must(engine_->NewConsumer({.group = "g"}));
    Must(consumer->Subscribe({"safe"}));
    EXPECT_TRUE(Drain(*consumer) == stored_["safe"]);
    EXPECT_OK(consumer->Commit());
    EXPECT_OK(admin().DeleteTopic("spare"));
    // What the metadata gave up is not for records.
    ExpectFullSoon([&] { return Append("safe", 100'000); });
    EXPECT_LT(stored_["safe"].back().size(), 100'000);
    ExpectToGoOnOnceFreed();
    EXPECT_OK(Open("other"));
  });
}

TEST_P(RealDisk, WhileFullItStillReplaysTheJournal) {
  sync_interval_ = absl::Hours(1);
  OnSmallDisk([&] {
    namespace fs = std::filesystem;
    constexpr int32_t kPartitions = 8;
    Must(admin().CreateTopic({.name = "wide", .partitions = kPartitions}));
    const auto send_to_all = [&] {
      for (int32_t number = 0; number < kPartitions; ++number)
        Must(producer_->Send(
            {.topic = "wide", .partition = number, .value = std::to_string(number)}));
      Must(producer_->Flush());
    };
    const std::string journal = *disk_ / "data/broker-1/00000000000000000000.journal";
    size_t rounds = 0;
    for (; !fs::exists(journal); ++rounds) send_to_all();
    // What a power cut could leave: the logs lack the last round, if the journal has it.
    fs::copy(*disk_ / "data", *disk_ / "cut", fs::copy_options::recursive);
    const std::string copies = ReadBytes(journal);
    for (int32_t number = 0; number < kPartitions; ++number) {
      const std::string path =
          *disk_ / absl::StrFormat("cut/broker-1/wide-%d/00000000000000000000.log", number);
      constexpr size_t kBatchBytes = 69;
      const size_t last = (rounds - 1) * kBatchBytes;
      if (copies.find(ReadBytes(path).substr(last, kBatchBytes)) != std::string::npos)
        fs::resize_file(path, last);
    }
    engine_.reset();
    disk_->Fill(/*spare_bytes=*/3 << 20);
    ASSERT_OK(Open("cut"));
    const auto consumer = Must(engine_->NewConsumer());
    for (int32_t number = 0; number < kPartitions; ++number)
      EXPECT_EQ(Must(consumer->Read({"wide", number}, {0, INT64_MAX})).size(), rounds);
  });
}

TEST_P(RealDisk, ReadOnlyIsRefusedAsSuch) {
  OnSmallDisk([&] {
    Must(engine_->Close());
    disk_->SetReadOnly(true);
    EXPECT_THAT(Open(), FailsWith(Reason::kReadOnly, "/disk/data"));
    EXPECT_THAT(Open("other"), FailsWith(Reason::kReadOnly, "/disk/other"));
    disk_->SetReadOnly(false);
    Must(Open());
    ExpectAllStored();
  });
}

}  // namespace
}  // namespace inlog::test
