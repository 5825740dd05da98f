// Each node of the cluster fails in turn, during sends, commits and transactions.
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "conformance/fixture.h"
#include "inlog/kafka.h"
#include "inlog/status_macros.h"

namespace inlog::test {
namespace {

// Runs tests/conformance/node.
void Control(std::string action, std::string node) {
  std::string script = NODE_SCRIPT;
  const std::array<char*, 4> arguments{script.data(), action.data(), node.data(), nullptr};
  pid_t child = 0;
  int status = -1;
  Require(posix_spawn(&child, script.c_str(), nullptr, nullptr, arguments.data(), environ) == 0 &&
              waitpid(child, &status, 0) == child && status == 0,
          "cannot %s %s", action, node);
}

// One task writes numbers, one copies them in transactions, and one reads them and commits.
class KafkaOutage : public ConformanceOnKafka {
 protected:
  static constexpr absl::Duration kLongest = absl::Minutes(10);

  void RideOut(const std::string& fail, const std::string& recover) {
    const Strings nodes = Nodes();
    copy_ = {Name("copy"), 0};
    for (const std::string& name : {topic_, copy_.topic})
      Must(admin().CreateTopic({.name = name, .replication_factor = Brokers()}));
    hasty_ = Must(kafka::Connect(KafkaSettings(), {.timeout = absl::Seconds(2), .lazy = true}));
    const std::array tasks{Must(cluster().runtime().Spawn("write", [&] { Write(); })),
                           Must(cluster().runtime().Spawn("copy", [&] { Copy(); })),
                           Must(cluster().runtime().Spawn("read", [&] { Read(); }))};
    AwaitProgress();
    for (const std::string& node : nodes) {
      Control(fail, node);
      const int64_t copy_failures = copy_failures_;
      const int64_t read_failures = read_failures_;
      // One broker stays away until calls have failed. Three must go on without one of them.
      nodes.size() > 1 ? AwaitProgress() : Await([&] {
        return copy_failures_ > copy_failures + 1 && read_failures_ > read_failures;
      });
      Control(recover, node);
      AwaitProgress();
      Await([&] { return IsInSync(nodes.size()); });
    }
    writing_ = false;
    tasks[0]->Join();
    Await([&] { return copied_ >= written_ && read_ >= written_; });
    reading_ = false;
    for (const auto& task : tasks) task->Join();

    const Strings numbers = Numbers(0, static_cast<int>(written_));
    EXPECT_TRUE(Values(ReadAll(At(0))) == numbers);
    Take(*Assigned({copy_}), numbers.size());
    EXPECT_TRUE(Values(ReadAll(copy_)) == numbers);
    EXPECT_EQ(Must(NewConsumer({.group = group_})->Committed(At(0)))->offset, written_);
  }

 private:
  void Await(absl::FunctionRef<bool()> done) {
    Runtime& runtime = cluster().runtime();
    Must(runtime.Await(changed_, runtime.Now() + kLongest, done));
  }

  void AwaitProgress() {
    const int64_t goal = written_ + 100;
    Await([&] { return copied_ >= goal && read_ >= goal; });
  }

  bool IsInSync(size_t nodes) {
    return std::ranges::all_of(std::array{topic_, copy_.topic, std::string("__consumer_offsets"),
                                          std::string("__transaction_state")},
                               [&](const std::string& name) {
                                 const auto topic = admin().DescribeTopic(name);
                                 return topic.ok() && topic->partitions[0].in_sync.size() == nodes;
                               });
  }

  // No outage may look like the application's mistake.
  bool Passed(const absl::Status& status, std::atomic<int64_t>& failures) {
    Require(ReasonOf(status) != Reason::kMisuse, "%s", status.ToString());
    if (!status.ok()) ++failures;
    changed_.Notify();
    return status.ok();
  }

  std::unique_ptr<Consumer> Join(const std::string& group, std::atomic<int64_t>& failures) {
    std::unique_ptr<Consumer> consumer = Must(hasty_->NewConsumer({.group = group}));
    while (!Passed(consumer->Subscribe({topic_}), failures)) continue;
    return consumer;
  }

  void Write() {
    const auto producer = NewProducer({.delivery_timeout = kLongest});
    while (writing_) {
      for (int i = 0; i < 10; ++i)
        Must(producer->Send({.topic = topic_, .value = std::to_string(written_++)}));
      Must(producer->Flush());
    }
  }

  void Copy() {
    const std::unique_ptr<Consumer> consumer = Join(Name("copier"), copy_failures_);
    std::unique_ptr<Producer> producer;
    while (reading_) {
      if (producer == nullptr) {
        auto made = hasty_->NewProducer(
            {.delivery_timeout = absl::Seconds(3), .transactional_id = Name("id")});
        if (Passed(made.status(), copy_failures_)) producer = *std::move(made);
        continue;
      }
      const absl::Status copied = CopySome(*consumer, *producer);
      Passed(copied, copy_failures_);
      if (ReasonOf(copied) == Reason::kFenced) producer.reset();
    }
  }

  absl::Status CopySome(Consumer& consumer, Producer& producer) {
    INLOG_RETURN_IF_ERROR(producer.BeginTransaction(consumer));
    // A Send that fails also fails the commit.
    for (const RecordView& record : consumer.Poll(absl::Milliseconds(50)).value_or(Records()))
      producer.Send({.topic = copy_.topic, .value = record.value}).IgnoreError();
    const Offset position = consumer.GetPosition(At(0)).value_or(Position()).offset;
    INLOG_RETURN_IF_ERROR(producer.CommitTransaction());
    copied_ = position;
    return absl::OkStatus();
  }

  void Read() {
    const std::unique_ptr<Consumer> consumer = Join(group_, read_failures_);
    Offset next = 0;
    while (reading_) {
      for (const RecordView& record : consumer->Poll(absl::Milliseconds(50)).value_or(Records())) {
        // A member that was evicted meanwhile reads some records again, but skips none.
        EXPECT_LE(record.offset, next);
        next = record.offset + 1;
      }
      const absl::Status committed = consumer->Commit();
      if (committed.ok() && !consumer->assignment().empty()) read_ = next;
      Passed(committed, read_failures_);
    }
  }

  TopicPartition copy_;
  std::unique_ptr<Cluster> hasty_;
  Signal changed_{"the tasks"};
  std::atomic<bool> writing_{true};
  std::atomic<bool> reading_{true};
  std::atomic<int64_t> written_{0};
  // The offsets that the two readers have committed.
  std::atomic<Offset> copied_{0};
  std::atomic<Offset> read_{0};
  std::atomic<int64_t> copy_failures_{0};
  std::atomic<int64_t> read_failures_{0};
};

TEST_F(KafkaOutage, APausedBrokerLosesAndRepeatsNothing) { RideOut("pause", "resume"); }

TEST_F(KafkaOutage, AKilledBrokerLosesAndRepeatsNothing) { RideOut("kill", "start"); }

}  // namespace
}  // namespace inlog::test
