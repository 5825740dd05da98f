// Every kind of client at once on real threads, with the engine closed under them.
//
// Each actor keeps its own notes until it is joined. A lock around shared ones would order the
// threads, and so hide races from ThreadSanitizer.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <deque>
#include <latch>
#include <map>
#include <set>
#include <thread>

#include "absl/strings/str_format.h"
#include "core/open.h"
#include "inlog/inlog.h"
#include "stress/journal_disk.h"
#include "support/must.h"
#include "support/temp_directory.h"
#include "testing/rng.h"

namespace inlog::test {
namespace {

constexpr std::array<const char*, 2> kTopics = {"safe", "fast"};
constexpr int32_t kPartitions = 3;
constexpr absl::Duration kPollTime = absl::Milliseconds(5);

using Place = std::pair<TopicPartition, Offset>;

struct Actor {
  // One turn of its loop. False once the engine has closed.
  bool Step() {
    if (++steps == steps_due) busy.count_down();
    return !closed;
  }

  // Whether a call succeeded. It may fail by the engine's closing, or for a reason in `allowed`.
  bool Ok(const absl::Status& status, std::initializer_list<Reason> allowed = {}) {
    const Reason reason = ReasonOf(status);
    closed |= reason == Reason::kClosed;
    Require(status.ok() || reason == Reason::kClosed || std::ranges::count(allowed, reason) > 0,
            "%s", status.ToString());
    return status.ok();
  }
  template <typename T>
  bool Ok(const absl::StatusOr<T>& result, std::initializer_list<Reason> allowed = {}) {
    return Ok(result.status(), allowed);
  }

  TopicPartition AnyPartition() {
    return {kTopics[rng.OneIn(4) ? 0 : 1], static_cast<int32_t>(rng.Below(kPartitions))};
  }
  absl::Status Create(const std::string& topic) const {
    return engine.admin().CreateTopicIfAbsent(
        {.name = topic, .replication_factor = brokers, .durability = Durability::kProcessCrash});
  }
  std::string NextValue() { return absl::StrFormat("%d %d", id, ++values); }
  void Note(const Records& records) {
    for (const RecordView& record : records) {
      seen.emplace_back(Place(record.topic_partition(), record.offset), *record.value);
    }
  }

  Engine& engine;
  std::latch& busy;
  const uint64_t id;
  const int steps_due;
  const int32_t brokers;
  bool in_group = false;
  internal::Rng rng{id};
  int steps = 0;
  int values = 0;
  bool closed = false;
  // What it read or had acknowledged. The callback thread has `delivered` to itself.
  std::vector<std::pair<Place, std::string>> seen{};
  std::vector<std::pair<Place, std::string>> delivered{};
  int callbacks_due = 0;
  int callbacks_run = 0;
};

void Write(Actor& actor, Producer& producer) {
  while (actor.Step()) {
    const TopicPartition to = actor.AnyPartition();
    const std::string value = actor.NextValue();
    const Record record{.topic = to.topic, .partition = to.partition, .value = value};
    const auto done = [&actor, to, value](const absl::StatusOr<Receipt>& receipt) {
      ++actor.callbacks_run;
      if (receipt.ok()) actor.delivered.emplace_back(Place(to, receipt->offset), value);
    };
    if (actor.rng.OneIn(3)) {
      const absl::StatusOr<Receipt> receipt = producer.Append(record);
      if (actor.Ok(receipt)) actor.seen.emplace_back(Place(to, receipt->offset), value);
    } else if (actor.Ok(producer.Send(record, done))) {
      ++actor.callbacks_due;
    }
    if (actor.rng.OneIn(30)) actor.Ok(producer.Flush());
    if (actor.rng.OneIn(30)) actor.Ok(producer.FlushAsync([](const absl::Status&) {}));
  }
}

void JoinAndLeave(Actor& actor) {
  actor.in_group = true;
  while (!actor.closed) {
    const auto made = actor.engine.NewConsumer({.group = "g",
                                                .auto_commit = actor.rng.OneIn(2),
                                                .auto_commit_interval = absl::Milliseconds(1),
                                                .max_poll_records = 20,
                                                .on_ready = [] {}});
    if (!actor.Ok(made)) return;
    Consumer& consumer = **made;
    actor.Ok(consumer.Subscribe({kTopics.begin(), kTopics.end()}));
    const std::jthread waker([&] { consumer.Wake(); });
    while (actor.Step() && !actor.rng.OneIn(15)) {
      if (const auto polled = consumer.Poll(kPollTime); actor.Ok(polled)) actor.Note(*polled);
      if (actor.rng.OneIn(4)) actor.Ok(consumer.Commit());
      if (actor.rng.OneIn(4)) actor.Ok(consumer.CommitAsync([](const absl::Status&) {}));
    }
    if (actor.rng.OneIn(2)) actor.Ok(consumer.Close());
  }
}

void SeekAround(Actor& actor, Consumer& consumer) {
  while (actor.Step()) {
    const TopicPartition partition = actor.AnyPartition();
    const absl::Time time = actor.engine.runtime().WallTime() - absl::Milliseconds(20);
    actor.Ok(consumer.Assign({partition}));
    actor.Ok(actor.rng.OneIn(2) ? consumer.SeekToEnd(partition)
                                : consumer.SeekToTime(partition, time));
    if (const auto polled = consumer.Poll(kPollTime); actor.Ok(polled)) actor.Note(*polled);
  }
}

void Administer(Actor& actor) {
  Admin& admin = actor.engine.admin();
  while (actor.Step()) {
    actor.Ok(actor.Create("scratch"));
    const Settings change = {{"durability", actor.rng.OneIn(2) ? "power-loss" : "process-crash"}};
    actor.Ok(admin.AlterTopic("scratch", change), {Reason::kUnknownTopic});
    actor.Ok(admin.AddPartitions("scratch", 2), {Reason::kUnknownTopic, Reason::kInvalidArgument});
    actor.Ok(admin.DescribeTopic("fast"));
    actor.Ok(admin.DescribeGroup("g"), {Reason::kUnknownGroup});
    actor.Ok(admin.ListGroups());
    actor.Ok(admin.DeleteTopic("scratch"), {Reason::kUnknownTopic});
    EXPECT_EQ(actor.engine.Health(), absl::OkStatus());
  }
}

// Writes to and reads from a topic that keeps being changed and deleted.
void UseScratch(Actor& actor, Consumer& consumer) {
  const auto producer = actor.engine.NewProducer({.linger = absl::Milliseconds(1)});
  if (!actor.Ok(producer)) return;
  actor.Ok(consumer.SubscribePattern("scr.*"));
  while (actor.Step()) {
    // With a callback, or Close would report the failures that deleting causes.
    const auto ignore = [](const absl::StatusOr<Receipt>&) {};
    actor.Ok((*producer)->Send({.topic = "scratch", .value = "x"}, ignore),
             {Reason::kUnknownTopic});
    actor.Ok((*producer)->Append({.topic = "scratch", .value = "x"}), {Reason::kUnknownTopic});
    if (const auto polled = consumer.Poll(kPollTime); actor.Ok(polled, {Reason::kUnknownTopic})) {
      for (const RecordView& record : *polled) EXPECT_TRUE(record.value == "x");
    }
    actor.Ok(consumer.Commit(), {Reason::kUnknownTopic, Reason::kNotAssigned});
  }
}

// Fast enough for another thread to map and unmap on the appender's behalf.
void WriteInBulk(Actor& actor, Producer& producer) {
  const std::string value(size_t{1} << 20, 'b');
  Admin& admin = actor.engine.admin();
  // It would starve the others if it went on until the engine closes.
  while (actor.Step() && actor.steps <= actor.steps_due) {
    actor.Ok(actor.Create("bulk"));
    for (int i = 0; i < 16; ++i) actor.Ok(producer.Append({.topic = "bulk", .value = value}));
    actor.Ok(admin.DeleteTopic("bulk"));
  }
}

// One at a time, so that every partition keeps a leader and enough replicas.
void RestartBrokers(Actor& actor) {
  while (actor.Step()) {
    const auto id = static_cast<BrokerId>(actor.rng.Between(1, actor.brokers));
    actor.Ok(actor.engine.StopBroker(id));
    actor.Ok(actor.engine.StartBroker(id));
    actor.Ok(actor.engine.AwaitInSync(absl::Minutes(2)));
    if (actor.rng.OneIn(3)) actor.Ok(actor.engine.Scrub());
  }
}

// The parameter is the number of brokers.
class Stress : public ::testing::TestWithParam<int32_t> {
 protected:
  std::unique_ptr<Engine> Open() {
    const std::shared_ptr<Scheduler> scheduler = internal::NewPosixScheduler();
    return Must(
        internal::OpenEngine({.directory = directory_.path(),
                              .sync_interval = absl::Milliseconds(10),
                              .brokers = GetParam()},
                             {scheduler, std::make_shared<JournalDisk>(scheduler), nullptr}));
  }

  void RunUntilClosed(Engine& engine) {
    const auto shared = Must(engine.NewProducer({.buffer_bytes = 4096, .batch_bytes = 512}));
    const auto own = Must(engine.NewProducer());
    const auto seeker = Must(engine.NewConsumer({.max_poll_records = 20}));
    const auto scratch = Must(engine.NewConsumer({.group = "scratch"}));
    // Each with the steps that it takes before the engine may close.
    std::vector<std::pair<int, std::function<void(Actor&)>>> roles = {
        {300, [&](Actor& actor) { Write(actor, *shared); }},
        {300, [&](Actor& actor) { Write(actor, *shared); }},
        {300, [&](Actor& actor) { Write(actor, *own); }},
        {40, JoinAndLeave},
        {40, JoinAndLeave},
        {40, JoinAndLeave},
        {40, [&](Actor& actor) { SeekAround(actor, *seeker); }},
        {3, Administer},
        {3, Administer},
        {40, [&](Actor& actor) { UseScratch(actor, *scratch); }},
        {2, [&](Actor& actor) { WriteInBulk(actor, *own); }},
    };
    if (GetParam() > 1) roles.emplace_back(3, RestartBrokers);
    std::latch busy(std::ssize(roles));
    std::vector<std::jthread> threads;
    for (const auto& role : roles) {
      Actor& actor =
          actors_.emplace_back(Actor{engine, busy, actors_.size(), role.first, GetParam()});
      threads.emplace_back([&] {
        EXPECT_NO_THROW(role.second(actor)) << "actor " << actor.id;
        if (actor.steps < actor.steps_due) busy.count_down();
      });
    }
    busy.wait();
    threads.emplace_back([&] { EXPECT_EQ(engine.Close(), absl::OkStatus()); });
    EXPECT_EQ(engine.Close(), absl::OkStatus());
  }

  // Also checks that each writer's records are there once, in its order.
  static std::map<Place, std::string> ReadBack(Consumer& consumer) {
    std::map<Place, std::string> stored;
    for (const char* topic : kTopics) {
      for (int32_t number = 0; number < kPartitions; ++number) {
        std::map<int, int> last;
        for (const RecordView& record : Must(consumer.Read({topic, number}, {0, INT64_MAX}))) {
          const std::string& value = stored[{{topic, number}, record.offset}] = *record.value;
          const int serial = std::stoi(value.substr(value.find(' ')));
          EXPECT_LT(std::exchange(last[std::stoi(value)], serial), serial) << value;
        }
      }
    }
    return stored;
  }

  void CheckNotes(Engine& engine) {
    const auto consumer = Must(engine.NewConsumer({.group = "g"}));
    const std::map<Place, std::string> stored = ReadBack(*consumer);
    std::set<Place> handled;
    for (const Actor& actor : actors_) {
      EXPECT_EQ(actor.callbacks_run, actor.callbacks_due);
      for (const auto* notes : {&actor.seen, &actor.delivered}) {
        for (const auto& [place, value] : *notes) {
          ASSERT_TRUE(stored.contains(place)) << value;
          ASSERT_EQ(stored.at(place), value);
          if (actor.in_group) handled.insert(place);
        }
      }
    }
    int committed_records = 0;
    for (const auto& [place, value] : stored) {
      const std::optional<CommittedOffset> committed = Must(consumer->Committed(place.first));
      if (!committed || place.second >= committed->offset) continue;
      ASSERT_TRUE(handled.contains(place)) << "the group skipped " << value;
      ++committed_records;
    }
    EXPECT_GT(committed_records, 0);
  }

 private:
  TempDirectory directory_;
  std::deque<Actor> actors_;
};

INSTANTIATE_TEST_SUITE_P(Brokers, Stress, ::testing::Values(1, 3));

TEST_P(Stress, ClosingABusyEngineLosesNothingAndEndsEveryCall) {
  std::unique_ptr<Engine> engine = Open();
  for (const char* topic : kTopics) {
    Must(engine->admin().CreateTopic(
        {.name = topic,
         .partitions = kPartitions,
         .replication_factor = GetParam(),
         .durability = topic == kTopics[0] ? Durability::kPowerLoss : Durability::kProcessCrash,
         .settings = {{"segment.bytes", "16384"}, {"index.interval.bytes", "256"}}}));
  }
  for (int round = 0; round < 5 && !HasFailure(); ++round) {
    RunUntilClosed(*engine);
    engine = Open();
    Must(engine->AwaitInSync(absl::Minutes(2)));
  }
  CheckNotes(*engine);
}

}  // namespace
}  // namespace inlog::test
