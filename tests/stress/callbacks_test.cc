// Asynchronous commits, Close and the callbacks of several clients, all at once on real threads.
#include <gtest/gtest.h>

#include <semaphore>
#include <thread>

#include "core/open.h"
#include "inlog/inlog.h"
#include "stress/journal_disk.h"
#include "support/must.h"
#include "support/temp_directory.h"

namespace inlog::test {
namespace {

constexpr int kRounds = 30;

class ManyCallbacks : public ::testing::Test {
 protected:
  ManyCallbacks() {
    const std::shared_ptr<Scheduler> scheduler = internal::NewPosixScheduler();
    engine_ = Must(internal::OpenEngine(
        {.directory = data_.path(), .on_event = [this](const Event&) { ++events_; }},
        {.scheduler = scheduler, .disk = std::make_shared<JournalDisk>(scheduler)}));
    for (const char* topic : {"in", "out", "sent"})
      Must(engine_->admin().CreateTopic({.name = topic}));
  }

  // Each commit's callback begins the next transaction.
  void ChainCommits() const {
    std::binary_semaphore finished(0);
    const auto producer = Must(engine_->NewProducer({.transactional_id = "chain"}));
    int round = 0;
    const DoneCallback next = [&](const absl::Status& status) {
      EXPECT_EQ(status, absl::OkStatus());
      if (round++ == kRounds) return finished.release();
      Must(producer->BeginTransaction());
      Must(producer->Send({.topic = "in"}, [](const auto& sent) { EXPECT_TRUE(sent.ok()); }));
      Must(producer->CommitTransactionAsync(next));
    };
    next(absl::OkStatus());
    finished.acquire();
    Must(producer->Close());
  }

  // Each producer is closed while its commit is still running.
  void CopyAndClose() const {
    const auto consumer =
        Must(engine_->NewConsumer({.group = "copy", .max_poll_records = 3, .on_ready = [] {}}));
    Must(consumer->Subscribe({"in"}));
    for (size_t copied = 0; copied < kRounds;) {
      const Records records = Must(consumer->Poll(absl::Minutes(5)));
      const auto producer = Must(engine_->NewProducer({.transactional_id = "copy"}));
      Must(producer->BeginTransaction(*consumer));
      for (const RecordView& record : records)
        Must(producer->Send({.topic = "out", .value = record.value}));
      absl::Status outcome = absl::UnknownError("no answer");
      Must(producer->CommitTransactionAsync([&](const absl::Status& status) { outcome = status; }));
      Must(producer->Close());
      ASSERT_EQ(outcome, absl::OkStatus());
      copied += records.size();
    }
  }

  // Each Send that races with Close is either refused or called back.
  void SendAndClose() const {
    for (int round = 0; round < kRounds; ++round) {
      const auto producer = Must(engine_->NewProducer({.buffer_bytes = 4096}));
      int accepted = 0;
      int called_back = 0;
      std::binary_semaphore began(0);
      const auto done = [&](const absl::StatusOr<Receipt>& sent) {
        EXPECT_TRUE(sent.ok()) << sent.status();
        if (called_back++ == 0) began.release();
      };
      std::jthread sender([&] {
        while (producer->Send({.topic = "sent"}, done).ok()) ++accepted;
      });
      began.acquire();
      Must(producer->Close());
      sender.join();
      EXPECT_EQ(called_back, accepted);
    }
  }

  void CommitOffsets() {
    const auto consumer = Must(engine_->NewConsumer({.group = "watch"}));
    Must(consumer->Subscribe({"out"}));
    for (size_t read = 0; read < kRounds;) {
      read += Must(consumer->Poll(absl::Minutes(5))).size();
      ++commits_started_;
      Must(consumer->CommitAsync(
          [this](const absl::Status& status) { commits_done_ += status.ok() ? 1 : 0; }));
      EXPECT_TRUE(engine_->Metrics().healthy);
    }
    Must(consumer->Close());
  }

  // Plain numbers, because the callbacks of one client never overlap.
  int events_ = 0;
  int commits_started_ = 0;
  int commits_done_ = 0;
  TempDirectory data_;
  std::unique_ptr<Engine> engine_;
};

TEST_F(ManyCallbacks, EachRunsOnceAndEachRecordIsCopiedOnce) {
  {
    const std::jthread chain([&] { ChainCommits(); });
    const std::jthread copy([&] { CopyAndClose(); });
    const std::jthread send([&] { SendAndClose(); });
    CommitOffsets();
  }
  EXPECT_EQ(Must(Must(engine_->NewConsumer())->Read({"out", 0}, {0, INT64_MAX})).size(),
            size_t{kRounds});
  EXPECT_EQ(engine_->Close(), absl::OkStatus());
  EXPECT_EQ(commits_done_, commits_started_);
  EXPECT_GT(events_, 0);
}

}  // namespace
}  // namespace inlog::test
