#include "share/fixture.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class ShareTransactions : public ShareFixture {
 protected:
  inline static const TopicPartition kOut{"out", 0};

  // Writes the job's output, and leaves the transaction open.
  static void Handle(Producer& producer, ShareConsumer& member, const ShareRecord& job) {
    Must(producer.BeginTransaction());
    Write(producer, kOut, {std::string(*job.value)});
    Must(producer.AddAccepted(member, job));
  }
};

TEST_F(ShareTransactions, AnAbortReleasesTheJobAndALostLockAborts) {
  Enqueue({"a"});
  const auto member = Join();
  const auto producer = Transacting(engine());
  Handle(*producer, *member, Take(*member).front());
  ASSERT_OK(producer->AbortTransaction());

  const ShareRecords second = Take(*member, 1, absl::Seconds(2));
  ASSERT_THAT(Deliveries(second), ElementsAre("a:2"));
  Handle(*producer, *member, second.front());
  sim_.RunFor(absl::Seconds(31));
  EXPECT_THAT(producer->CommitTransaction(), FailsWith(Reason::kLockLost, "aborted"));

  Handle(*producer, *member, Take(*member).front());
  ASSERT_OK(producer->CommitTransaction());
  EXPECT_THAT(Visible(engine(), kOut), ElementsAre("a"));
  EXPECT_EQ(Described().lag, 0);
}

TEST_F(ShareTransactions, OutputAndCompletionAreOneAtEveryPowerCut) {
  settings_.retry.max_attempts = 100;
  Strings jobs;
  for (bool interrupted = true; interrupted;) {
    jobs.push_back(std::to_string(jobs.size()));
    Enqueue({jobs.back()});
    {
      const auto member = Join();
      const auto producer = Transacting(engine());
      Handle(*producer, *member, Take(*member).front());
      sim_.PowerCutAt({.op = testing::DiskOp::kChange, .skip = std::ssize(jobs) - 1});
      interrupted = !producer->CommitTransaction().ok();
      sim_.disk().Heal();
      Crash();
    }
    const auto member = Join();
    const auto producer = Transacting(engine());
    for (const ShareRecord& again : Take(*member)) {
      Handle(*producer, *member, again);
      ASSERT_OK(producer->CommitTransaction());
    }
    ASSERT_EQ(Visible(engine(), kOut), jobs);
  }
  EXPECT_GT(jobs.size(), 1);
}

TEST_F(ShareTransactions, ADeadLetterIsWrittenOnceAtEveryPowerCut) {
  settings_.dead_letter_topic = "dead";
  Strings jobs;
  for (bool interrupted = true; interrupted;) {
    jobs.push_back(std::to_string(jobs.size()));
    Enqueue({jobs.back()}, {{"mine", "x"}});
    {
      const auto member = Join();
      ASSERT_OK(member->Reject(Take(*member).front(), absl::InternalError("broken")));
      sim_.PowerCutAt({.op = testing::DiskOp::kChange, .skip = std::ssize(jobs) - 1});
      member->Commit().IgnoreError();
      sim_.RunFor(absl::Milliseconds(50));
      interrupted = !sim_.alive();
      sim_.disk().Heal();
      Crash();
    }
    const auto member = Join();
    for (const ShareRecord& again : Take(*member))
      ASSERT_OK(member->Reject(again, absl::InternalError("broken")));
    ASSERT_OK(member->Close());
    sim_.RunFor(absl::Seconds(1));
    ASSERT_EQ(Visible(engine(), kDead), jobs);
  }
  const Records letters = Must(Must(engine().NewConsumer())->Read(kDead, {0, INT64_MAX}));
  EXPECT_GT(letters.size(), 3);
  EXPECT_EQ(letters.back().headers.Find("mine")->value, "x");
  EXPECT_EQ(letters.back().headers.Find(kDeadLetterOffset)->value, jobs.back());
  EXPECT_EQ(letters.back().headers.Find(kDeadLetterError)->value, "INTERNAL: broken");
}

TEST_F(ShareTransactions, ALetterThatIsRefusedIsParkedAndTheOthersAreWrittenBeforeClosing) {
  settings_.dead_letter_topic = "dead";
  ASSERT_OK(admin().AlterTopic("dead", {{"max.message.bytes", "100"}}));
  Enqueue({"a", std::string(500, 'b'), "c"});
  const auto member = Join();
  const ShareRecords records = Take(*member, 3);
  ASSERT_OK(
      member->Acknowledge({records.begin(), records.end()}, {Acknowledgement::Type::kReject}));
  ASSERT_OK(member->CommitAsync());
  sim_.Stop();
  sim_.engine_options().read_only = true;
  sim_.Reopen();
  EXPECT_THAT(Visible(engine(), kDead), ElementsAre("a", "c"));
  ASSERT_EQ(Listed().size(), 1);
  EXPECT_THAT(Listed().at(0).error, HasSubstr("it was rejected; its dead letter was refused"));
  EXPECT_THAT(engine().NewShareConsumer({"g"}), FailsWith(Reason::kReadOnly, "read-only"));
}

}  // namespace
}  // namespace inlog::test
