// An event-sourced aggregate. An account is a partition of events, and its version is that
// partition's end offset. The conditional append lets any number of writers decide without a lock.
#include <inlog/inlog.h>
#include <inlog/testing/gtest.h>
#include <inlog/testing/simulation.h>

#include <limits>
#include <set>
#include <string>

namespace {

// The key names the command, so that it counts once. The value is the change in cents.
const inlog::TypedTopic<std::string, int64_t> kLedger("account-1");

// One thread's view of the account.
class Account {
 public:
  explicit Account(inlog::Cluster& cluster)
      : producer_(cluster.NewProducer().value()), consumer_(cluster.NewConsumer().value()) {}

  // Deposits or withdraws. Fails with FailedPrecondition if that would overdraw the account.
  absl::Status Change(const std::string& command, int64_t cents) {
    while (true) {
      if (absl::Status s = CatchUp(); !s.ok()) return s;
      if (commands_.contains(command)) return absl::OkStatus();
      if (balance_ + cents < 0) return absl::FailedPreconditionError("insufficient funds");

      const absl::Status s =
          kLedger.Append(*producer_, command, cents, {.expected_end = version_}).status();
      // After a lost race or a lost acknowledgement, the log says what happened.
      const inlog::Reason reason = inlog::ReasonOf(s);
      if (reason != inlog::Reason::kUnexpectedEnd && reason != inlog::Reason::kTimedOut) return s;
    }
  }

  absl::StatusOr<int64_t> Balance() {
    if (absl::Status s = CatchUp(); !s.ok()) return s;
    return balance_;
  }

 private:
  absl::Status CatchUp() {
    const inlog::Result<inlog::Records> records =
        consumer_->Read({kLedger.name(), 0}, {version_, std::numeric_limits<inlog::Offset>::max()});
    if (!records.ok()) return records.status();
    for (const inlog::RecordView& record : *records) {
      const auto event = kLedger.Decode(record);
      if (!event.ok()) return event.status();
      commands_.insert(event->key);
      balance_ += event->value;
      version_ = record.offset + 1;
    }
    return absl::OkStatus();
  }

  const std::unique_ptr<inlog::Producer> producer_;
  const std::unique_ptr<inlog::Consumer> consumer_;
  inlog::Offset version_ = 0;
  int64_t balance_ = 0;
  std::set<std::string> commands_;
};

TEST(AccountExample, RacingWithdrawalsNeverOverdrawAndSurviveAPowerCut) {
  using inlog::testing::IsOk;
  inlog::testing::ForEachSeed({.count = 30}, [](uint64_t seed) {
    inlog::testing::Simulation sim({.seed = seed});
    ASSERT_THAT(sim.engine().admin().CreateTopic({.name = kLedger.name()}), IsOk());
    ASSERT_THAT(Account(sim.engine()).Change("salary", 1000), IsOk());

    sim.LoseAcknowledgement(static_cast<int64_t>(sim.Random(3)));
    int paid = 0;
    for (int teller = 0; teller < 5; ++teller) {
      sim.Spawn([&, teller] {
        const absl::Status s = Account(sim.engine()).Change(std::to_string(teller), -300);
        EXPECT_TRUE(s.ok() || absl::IsFailedPrecondition(s)) << s;
        paid += s.ok() ? 1 : 0;
      });
    }
    ASSERT_THAT(sim.RunUntilIdle(), IsOk());
    EXPECT_EQ(paid, 3);

    sim.PowerCut();
    sim.Reopen();
    EXPECT_EQ(Account(sim.engine()).Balance().value(), 100);
  });
}

}  // namespace
