// Workers turn orders into debits and credits, in transactions across topics of mixed durability.
// After any kill each order has been paid once or not at all, as the group's offsets say.
#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "absl/strings/str_format.h"
#include "crash/workload.h"
#include "support/must.h"

namespace inlog::test {
namespace {

constexpr int32_t kPartitionCount = 2;
constexpr int64_t kAccounts = 5;

// One order's debit, credit or line in the journal.
struct Payment {
  int64_t order = 0;
  // Names the transaction.
  int64_t attempt = 0;

  static Payment Parse(const RecordView& record) {
    const std::string value(*record.value);
    return {std::stoll(value), std::stoll(value.substr(value.find(' ')))};
  }
  std::string ToString() const { return absl::StrFormat("%d %d", order, attempt); }
  friend auto operator<=>(const Payment&, const Payment&) = default;
};

int64_t OrderOf(const RecordView& record) {
  return (record.offset * kPartitionCount) + record.partition;
}
std::string AccountOf(int64_t order) { return std::to_string(order % kAccounts); }

void Declare(Admin& admin) {
  const Settings small = {{"segment.bytes", "2000"}};
  Must(admin.CreateTopicIfAbsent(
      {.name = "orders", .partitions = kPartitionCount, .durability = Durability::kProcessCrash}));
  Must(admin.CreateTopicIfAbsent({.name = "debits", .settings = small}));
  Must(admin.CreateTopicIfAbsent(
      {.name = "credits", .durability = Durability::kProcessCrash, .settings = small}));
  Must(admin.CreateTopicIfAbsent(
      {.name = "journal", .settings = {{"segment.bytes", "1000"}, {"cleanup.policy", "compact"}}}));
}

class Worker {
 public:
  Worker(Engine& engine, int number, Compression compression)
      : clerk_(Must(engine.NewProducer())),
        producer_(Must(engine.NewProducer(
            {.compression = compression, .transactional_id = std::to_string(number)}))),
        consumer_(Must(engine.NewConsumer({.group = "bank", .max_poll_records = 3}))) {
    Must(consumer_->Subscribe({"orders"}));
  }

  void Step(Rng& rng) {
    for (int32_t partition = 0; partition < kPartitionCount; ++partition)
      Must(clerk_->Append({.topic = "orders", .partition = partition}));
    const auto attempt = static_cast<int64_t>(rng.Next() >> 1);
    rng.OneIn(4) ? PayInALoop(attempt) : PayByHand(attempt, rng.OneIn(4));
  }

 private:
  static absl::Status Pay(const RecordView& record, Producer& out, int64_t attempt) {
    const std::string key = AccountOf(OrderOf(record));
    const std::string value = Payment{OrderOf(record), attempt}.ToString();
    absl::Status status = out.Send({.topic = "debits", .key = key, .value = value});
    status.Update(out.Append({.topic = "credits", .key = key, .value = value}).status());
    status.Update(out.Send({.topic = "journal", .key = key, .value = value}));
    return status;
  }

  void PayInALoop(int64_t attempt) {
    const auto pay = [&](const RecordView& record, Producer& out) {
      consumer_->Wake();
      return Pay(record, out, attempt);
    };
    if (Must(ConsumeTransformProduce(*consumer_, *producer_, pay, absl::ZeroDuration())) > 0)
      Tell("committed", {attempt});
  }

  void PayByHand(int64_t attempt, bool aborts) {
    const Records records = Must(consumer_->Poll(absl::ZeroDuration()));
    if (records.empty()) return;
    if (aborts) Tell("doomed", {attempt});
    Transaction transaction = Must(Transaction::Begin(*producer_, *consumer_));
    for (const RecordView& record : records) Must(Pay(record, *producer_, attempt));
    if (aborts) return;
    Must(transaction.Commit());
    Tell("committed", {attempt});
  }

  const std::unique_ptr<Producer> clerk_;
  const std::unique_ptr<Producer> producer_;
  const std::unique_ptr<Consumer> consumer_;
};

class BankWorkload final : public Workload {
 public:
  void Start(Life& life) override {
    Engine& engine = life.engine();
    Declare(engine.admin());
    for (const Compression compression : {Compression::kNone, Compression::kLz4}) {
      const auto worker =
          std::make_shared<Worker>(engine, static_cast<int>(compression), compression);
      life.Repeat([worker](Rng& rng) { worker->Step(rng); });
    }
    const std::shared_ptr<Consumer> reader = Must(engine.NewConsumer());
    Must(reader->Assign({{"credits", 0}}));
    life.Repeat([reader](Rng& /*rng*/) {
      for (const RecordView& record : Must(reader->Poll(absl::Milliseconds(2))))
        Tell("read", {Payment::Parse(record).order, Payment::Parse(record).attempt});
    });
  }

  void Hear(const std::string& what, const std::vector<int64_t>& numbers) override {
    if (what == "read") {
      read_.insert({numbers.at(0), numbers.at(1)});
    } else {
      (what == "committed" ? committed_ : doomed_).insert(numbers.at(0));
    }
  }

  void Check(Engine& engine) override {
    Require(Must(engine.admin().ListTransactions()).empty(), "a transaction is still open");
    Must(engine.Clean("journal"));
    const std::unique_ptr<Consumer> consumer = Must(engine.NewConsumer({.group = "bank"}));
    const std::multiset<Payment> debits = ReadAll(*consumer, "debits");
    Require(debits == ReadAll(*consumer, "credits"), "the debits and the credits differ");
    Require(std::ranges::includes(debits, read_), "a reader got a credit that is not there now");

    std::multiset<int64_t> paid;
    std::set<int64_t> attempts;
    std::set<std::string> accounts;
    for (const Payment& payment : debits) {
      Require(!doomed_.contains(payment.attempt), "an aborted debit is visible");
      paid.insert(payment.order);
      attempts.insert(payment.attempt);
      accounts.insert(AccountOf(payment.order));
    }
    Require(std::ranges::includes(attempts, committed_), "a committed transaction is gone");
    Require(paid == OrdersBeforeTheOffsets(*consumer), "the debits are not the orders, each once");

    for (const Payment& line : ReadAll(*consumer, "journal")) {
      Require(debits.contains(line), "the journal shows %s, which was aborted", line.ToString());
      accounts.erase(AccountOf(line.order));
    }
    Require(accounts.empty(), "compaction left an account without a line");
    read_.insert(debits.begin(), debits.end());
    payments_checked += std::ssize(debits);
  }

  static inline int64_t payments_checked = 0;

 private:
  static std::multiset<Payment> ReadAll(Consumer& consumer, const std::string& topic) {
    std::multiset<Payment> payments;
    for (const RecordView& record : Must(consumer.Read({topic, 0}, {0, INT64_MAX})))
      payments.insert(Payment::Parse(record));
    return payments;
  }

  static std::multiset<int64_t> OrdersBeforeTheOffsets(Consumer& consumer) {
    std::multiset<int64_t> orders;
    for (int32_t number = 0; number < kPartitionCount; ++number) {
      const TopicPartition partition{"orders", number};
      const Offset end = Must(consumer.Committed(partition)).value_or(CommittedOffset()).offset;
      for (const RecordView& record : Must(consumer.Read(partition, {0, end})))
        orders.insert(OrderOf(record));
    }
    return orders;
  }

  std::set<int64_t> committed_;
  std::set<int64_t> doomed_;
  std::set<Payment> read_;
};

TEST(Kill, LeavesEachOrderPaidOnceOrNotAtAll) {
  KillRepeatedly(std::make_unique<BankWorkload>);
  EXPECT_GT(BankWorkload::payments_checked, 0);
}

}  // namespace
}  // namespace inlog::test
