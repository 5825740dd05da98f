// Event-sourced bank accounts. An account is a key, and its records are its events. Conditional
// appends let any number of writers decide without a lock, and different accounts never conflict.
#include <inlog/inlog.h>
#include <inlog/json.h>
#include <inlog/testing/gtest.h>
#include <inlog/testing/simulation.h>

#include <set>
#include <string>
#include <vector>

namespace {

struct Entry {
  // Names the command, so that it counts once even if it is repeated.
  std::string command;
  int64_t cents = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Entry, command, cents)

struct Account {
  int64_t balance = 0;
  std::set<std::string> commands;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Account, balance, commands)

void Apply(Account& account, const Entry& entry) {
  account.balance += entry.cents;
  account.commands.insert(entry.command);
}

// Safe to share between threads.
class Bank {
 public:
  static absl::Status CreateTopics(inlog::Admin& admin) {
    const absl::Status created = admin.CreateTopicIfAbsent(
        {.name = "ledger", .partitions = 4, .settings = {{"key.index", "true"}}});
    if (!created.ok()) return created;
    return admin.CreateTopicIfAbsent(
        {.name = "accounts", .settings = {{"key.index", "true"}, {"cleanup.policy", "compact"}}});
  }

  explicit Bank(inlog::Cluster& cluster)
      : accounts_(cluster,
                  inlog::TypedTopic<std::string, Entry>("ledger", inlog::StringSerde(),
                                                        inlog::JsonSerde<Entry>()),
                  Apply,
                  {.snapshot_topic = "accounts",
                   .snapshot_serde = inlog::JsonSerde<Account>(),
                   .snapshot_interval = 2}) {}

  // Deposits or withdraws. Fails with FailedPrecondition if that would overdraw the account.
  absl::Status Change(const std::string& id, const Entry& entry) const {
    const auto decide = [&](const Account& account) -> absl::StatusOr<std::vector<Entry>> {
      if (account.commands.contains(entry.command)) return std::vector<Entry>();
      if (account.balance + entry.cents < 0)
        return absl::FailedPreconditionError("insufficient funds");
      return std::vector{entry};
    };
    absl::Status changed = accounts_.Update(id, decide).status();
    // After a lost acknowledgement, the account itself says what happened.
    if (inlog::MayBeWritten(changed)) changed = accounts_.Update(id, decide).status();
    return changed;
  }

  absl::StatusOr<int64_t> Balance(const std::string& id) const {
    const absl::StatusOr<inlog::Aggregate<Account>> account = accounts_.Load(id);
    if (!account.ok()) return account.status();
    return account->state.balance;
  }

 private:
  const inlog::EventStore<std::string, Entry, Account> accounts_;
};

TEST(AccountExample, RacingWithdrawalsNeverOverdrawAndSurviveAPowerCut) {
  using inlog::testing::IsOk;
  inlog::testing::ForEachSeed({.count = 30}, [](uint64_t seed) {
    inlog::testing::Simulation sim({.seed = seed});
    ASSERT_THAT(Bank::CreateTopics(sim.engine().admin()), IsOk());
    const Bank bank(sim.engine());
    ASSERT_THAT(bank.Change("alice", {"salary", 1000}), IsOk());

    sim.LoseAcknowledgement(static_cast<int64_t>(sim.Random(3)));
    int paid = 0;
    for (int teller = 0; teller < 5; ++teller) {
      sim.Spawn([&, teller] {
        const absl::Status s = bank.Change("alice", {std::to_string(teller), -300});
        EXPECT_TRUE(s.ok() || absl::IsFailedPrecondition(s)) << s;
        paid += s.ok() ? 1 : 0;
      });
    }
    ASSERT_THAT(sim.RunUntilIdle(), IsOk());
    EXPECT_EQ(paid, 3);

    sim.PowerCut();
    sim.Reopen();
    EXPECT_EQ(Bank(sim.engine()).Balance("alice").value(), 100);
  });
}

}  // namespace
