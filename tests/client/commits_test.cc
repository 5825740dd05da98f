// CommitTransactionAsync, and what an application is told after a commit has failed.
#include <deque>

#include "base/errors.h"
#include "client/latch.h"
#include "transactions/helpers.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

INLOG_TEST_IN_BOTH_WORLDS(AnAsyncCommit);

TEST_P(AnAsyncCommit, ReportsAfterTheCallbacksOfItsSends) {
  Create("t");
  const auto producer = Transacting(engine(), "id", {.linger = absl::Hours(1)});
  EXPECT_THAT(producer->CommitTransactionAsync([](const auto&) { ADD_FAILURE(); }),
              FailsWith(Reason::kMisuse, "no transaction is open"));
  Must(producer->BeginTransaction());
  const Reply<absl::StatusOr<Receipt>> sent;
  Must(producer->Send({.topic = "t", .value = "a"}, sent));
  const Reply<> committed;
  Must(producer->CommitTransactionAsync([&](const absl::Status& status) {
    EXPECT_TRUE(sent.arrived());
    EXPECT_THAT(Visible(engine(), kT0), ElementsAre("a"));
    committed(status);
  }));
  EXPECT_OK(committed.Await(runtime()));
}

TEST_P(AnAsyncCommit, CanStartTheNextTransactionFromItsCallback) {
  Create("t");
  const auto producer = Transacting(engine());
  const Latch finished;
  int round = 0;
  const DoneCallback next = [&](const absl::Status& status) {
    EXPECT_OK(status);
    if (round == 5) return finished.Open();
    Must(producer->BeginTransaction());
    Must(producer->Send({.topic = "t", .value = std::to_string(round++)}));
    Must(producer->CommitTransactionAsync(next));
  };
  next(absl::OkStatus());
  finished.Await(runtime());
  Must(producer->Close());
  EXPECT_EQ(Visible(engine(), kT0), Numbers(0, 5));
}

TEST_P(AnAsyncCommit, IsFinishedByAnEngineThatCloses) {
  Create("t");
  const auto producer = Transacting(engine());
  Must(producer->BeginTransaction());
  Must(producer->Send({.topic = "t", .value = "a"}));
  const Reply<> committed;
  Must(producer->CommitTransactionAsync(committed));
  Close();
  ASSERT_TRUE(committed.arrived());
  Reopen();
  EXPECT_OK(committed.Await(runtime()));
  EXPECT_THAT(Visible(engine(), kT0), ElementsAre("a"));
}

// A transaction that has read "0" and "1" from kT0, and has written "out" to kT1.
class ALinkedCommit : public ::testing::Test {
 protected:
  ALinkedCommit() {
    Must(sim_.engine().admin().CreateTopic({.name = "t", .partitions = 2}));
    Write(*Must(sim_.engine().NewProducer()), kT0, Numbers(0, 4));
    Must(consumer_->Assign({kT0}));
    Must(consumer_->Poll(absl::Minutes(1)));
  }
  void Begin() {
    Must(producer_->BeginTransaction(*consumer_));
    Write(*producer_, kT1, {"out"});
  }
  Runtime& runtime() { return sim_.engine().runtime(); }

  testing::Simulation sim_;
  std::unique_ptr<Consumer> consumer_ =
      Must(sim_.engine().NewConsumer({.group = "g", .max_poll_records = 2}));
  std::unique_ptr<Producer> producer_ = Transacting(sim_.engine());
  Reply<> reply_;
};

TEST_F(ALinkedCommit, DoesNotBlockAndTakesNoMoreWritesOrPolls) {
  Begin();
  sim_.disk().Hang("", testing::DiskOp::kSync);
  Must(producer_->CommitTransactionAsync(reply_));
  sim_.RunFor(absl::Seconds(1));
  EXPECT_FALSE(reply_.arrived());
  EXPECT_EQ(ReasonOf(producer_->Send({.topic = "t"})), Reason::kMisuse);
  EXPECT_THAT(consumer_->Poll(absl::ZeroDuration()), FailsWith(Reason::kMisuse, "its outcome"));
  sim_.disk().Heal();
  EXPECT_OK(reply_.Await(runtime()));
  EXPECT_EQ(Must(consumer_->Committed(kT0))->offset, 2);
  EXPECT_THAT(Drain(*consumer_), ElementsAre("2", "3"));
  EXPECT_THAT(Visible(sim_.engine(), kT1), ElementsAre("out"));
}

TEST_F(ALinkedCommit, ThatFailsRewindsTheConsumer) {
  Begin();
  Must(sim_.engine().admin().AbortTransaction("id"));
  Must(producer_->CommitTransactionAsync(reply_));
  EXPECT_EQ(ReasonOf(reply_.Await(runtime())), Reason::kTransactionAborted);
  EXPECT_EQ(Drain(*consumer_), Numbers(0, 4));
  EXPECT_THAT(Visible(sim_.engine(), kT1), IsEmpty());
}

TEST_F(ALinkedCommit, ThatIsAskedAgainWhileTheProcessDiesIsInDoubt) {
  Begin();
  sim_.disk().Hang("", testing::DiskOp::kSync);
  Must(producer_->CommitTransactionAsync(nullptr));
  sim_.RunFor(absl::Seconds(1));
  absl::Status answer;
  sim_.Spawn([&] { answer = producer_->CommitTransaction(); });
  sim_.RunFor(absl::Seconds(1));
  sim_.KillProcess();
  EXPECT_TRUE(MayBeWritten(answer)) << answer;
}

TEST_F(ALinkedCommit, ThatIsAskedAgainAfterAKillIsNotCalledUnwritten) {
  Begin();
  Must(producer_->CommitTransactionAsync(nullptr));
  sim_.RunFor(absl::Seconds(1));
  sim_.KillProcess();
  const absl::Status answer = producer_->CommitTransaction();
  EXPECT_EQ(ReasonOf(answer), Reason::kKilled);
  EXPECT_TRUE(MayBeWritten(answer));
}

TEST_F(ALinkedCommit, OutlivesItsConsumer) {
  Begin();
  Must(producer_->CommitTransactionAsync(reply_));
  consumer_.reset();
  EXPECT_OK(reply_.Await(runtime()));
  EXPECT_EQ(Must(sim_.engine().admin().DescribeGroup("g")).partitions.at(0).committed, 2);
}

TEST_F(ALinkedCommit, ThatIsAbortedRewindsToTheLastCommitThatWasStored) {
  Must(consumer_->Commit({{kT0, 1}}));
  sim_.disk().Fill("broker-1");
  ASSERT_FALSE(consumer_->Commit({{kT0, 2, std::string(4096, 'm')}}).ok());
  Must(consumer_->CommitAsync({{kT0, 3, std::string(4096, 'm')}}, reply_));
  ASSERT_FALSE(reply_.Await(runtime()).ok());
  sim_.disk().Heal();
  Begin();
  Must(producer_->AbortTransaction());
  EXPECT_EQ(Drain(*consumer_), Numbers(1, 4));
}

// Gives the answers of a script to the calls that end a transaction.
class ScriptedProducer : public Producer {
 public:
  ScriptedProducer(std::deque<absl::Status> commits, absl::Status abort)
      : commits_(std::move(commits)), abort_(std::move(abort)) {}

  absl::Status CommitTransaction() override {
    const absl::Status answer = commits_.at(0);
    commits_.pop_front();
    return answer;
  }
  absl::Status AbortTransaction() override { return abort_; }

  absl::Status BeginTransaction() override { return {}; }
  absl::Status BeginTransaction(Consumer&) override { return {}; }
  absl::Status AddOffsets(Consumer&, std::optional<std::vector<CommittedOffset>>) override {
    return {};
  }
  absl::Status CommitTransactionAsync(DoneCallback) override { return {}; }
  absl::StatusOr<Receipt> AppendBatch(std::span<const Record>, const AppendOptions&) override {
    return Receipt();
  }
  absl::Status Send(const Record&, SendCallback) override { return {}; }
  absl::Status Flush(absl::Duration) override { return {}; }
  absl::Status FlushAsync(DoneCallback) override { return {}; }
  absl::Status Close() override { return {}; }

 private:
  std::deque<absl::Status> commits_;
  absl::Status abort_;
};

TEST(ATransactionWhoseCommitIsInDoubt, ReturnsTheMostDefiniteAnswer) {
  const absl::Status ok;
  const absl::Status maybe = internal::WithMayBeWritten(MakeError(Reason::kTimedOut, "no answer"));
  const absl::Status aborted = MakeError(Reason::kTransactionAborted, "aborted");
  const absl::Status fenced = MakeError(Reason::kFenced, "fenced");
  const absl::Status closed = MakeError(Reason::kClosed, "closed");
  struct Row {
    absl::Status retry;
    absl::Status abort;
    Reason reason;
    bool may_be_written;
  };
  for (const Row& row : std::vector<Row>{{ok, ok, Reason::kNone, false},
                                         {aborted, ok, Reason::kTransactionAborted, false},
                                         {aborted, closed, Reason::kTransactionAborted, false},
                                         {fenced, fenced, Reason::kFenced, false},
                                         {maybe, ok, Reason::kTimedOut, false},
                                         {maybe, maybe, Reason::kTimedOut, true},
                                         {closed, closed, Reason::kTimedOut, true}}) {
    ScriptedProducer producer({maybe, row.retry}, row.abort);
    const absl::Status answer = Transaction::Begin(producer).value().Commit();
    EXPECT_EQ(ReasonOf(answer), row.reason) << row.retry << ", then " << row.abort;
    EXPECT_EQ(MayBeWritten(answer), row.may_be_written) << row.retry << ", then " << row.abort;
  }
}

}  // namespace
}  // namespace inlog::test
