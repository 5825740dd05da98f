// SIGKILL ends the holder of a directory while its guests append, send, transact and consume.
#include <array>
#include <condition_variable>
#include <csignal>
#include <future>
#include <set>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "crash/attached_fixture.h"
#include "crash/kill_point.h"

namespace inlog::test {
namespace {

// What a writer was told about each of its values.
using WriteOutcomes = std::map<std::string, absl::Status>;

class KillHolder : public AttachedFixture {
 protected:
  enum Role : uint8_t { kAppends, kSends, kTransacts, kConsumes, kRoles };

  WriteOutcomes Append(Engine& engine) {
    const auto producer = Must(engine.NewProducer());
    WriteOutcomes outcomes;
    while (!stopping_) {
      const std::string value = absl::StrCat(outcomes.size());
      outcomes[value] = producer->Append({.topic = "t", .partition = 0, .value = value}).status();
      if (outcomes[value].ok()) NoteSuccess(kAppends);
    }
    return outcomes;
  }

  WriteOutcomes Send(Engine& engine) {
    WriteOutcomes outcomes;
    const auto producer = Must(engine.NewProducer());
    while (!stopping_) {
      std::array<absl::Status*, 20> round{};
      const size_t first = outcomes.size();
      // The callbacks must not meet a map that is changing.
      for (size_t i = 0; i < round.size(); ++i) round[i] = &outcomes[absl::StrCat(first + i)];
      for (size_t i = 0; i < round.size(); ++i) {
        absl::Status* const outcome = round[i];
        *outcome = absl::UnknownError("the callback never ran");
        const absl::Status sent =
            producer->Send({.topic = "t", .partition = 1, .value = absl::StrCat(first + i)},
                           [outcome](const auto& receipt) { *outcome = receipt.status(); });
        if (!sent.ok()) *outcome = sent;
      }
      if (producer->Flush().ok()) NoteSuccess(kSends);
    }
    return outcomes;
  }

  // Each transaction writes its value to both partitions of "pairs".
  WriteOutcomes Transact(Engine& engine) {
    const auto producer = Must(engine.NewProducer({.transactional_id = "pairs"}));
    WriteOutcomes outcomes;
    while (!stopping_) {
      const std::string value = absl::StrCat(outcomes.size());
      Must(producer->BeginTransaction());
      // A Send that fails also fails the commit.
      for (const int32_t partition : {0, 1})
        producer->Send({.topic = "pairs", .partition = partition, .value = value}).IgnoreError();
      outcomes[value] = producer->CommitTransaction();
      if (outcomes[value].ok()) NoteSuccess(kTransacts);
    }
    return outcomes;
  }

  // A member may get records again after the kill, but none that it has committed.
  void Consume(Engine& engine) {
    const auto consumer = Must(engine.NewConsumer({.group = "g"}));
    Must(consumer->Subscribe({"t"}));
    std::array<Offset, 2> reached{};
    std::array<Offset, 2> committed{};
    while (!stopping_) {
      const absl::StatusOr<Records> polled = consumer->Poll(absl::Milliseconds(20));
      if (ReasonOf(polled.status()) == Reason::kDisconnected || Must(polled).empty()) continue;
      std::array<Offset, 2> positions = committed;
      for (const RecordView& record : *polled) {
        const auto partition = static_cast<size_t>(record.partition);
        EXPECT_GE(record.offset, committed[partition]) << "a committed record came again";
        EXPECT_LE(record.offset, reached[partition]) << "a record was skipped";
        positions[partition] = record.offset + 1;
        reached[partition] = std::max(reached[partition], record.offset + 1);
      }
      if (!consumer->Commit().ok()) continue;
      committed = positions;
      NoteSuccess(kConsumes);
    }
  }

  // Waits until every role has had this many more successes.
  bool AwaitSuccesses(int count) {
    std::unique_lock lock(mutex_);
    successes_ = {};
    return succeeded_.wait_for(lock, absl::ToChronoSeconds(kAttachedPatience),
                               [&] { return std::ranges::min(successes_) >= count; });
  }

  static void ExpectAsTold(const WriteOutcomes& outcomes, const Strings& stored) {
    const std::set<std::string> distinct(stored.begin(), stored.end());
    EXPECT_EQ(distinct.size(), stored.size()) << "a record was written twice";
    EXPECT_TRUE(std::ranges::is_sorted(stored, {}, [](auto& value) { return std::stoi(value); }));
    for (const auto& [value, outcome] : outcomes) {
      EXPECT_FALSE(absl::IsUnknown(outcome)) << outcome;
      if (MayBeWritten(outcome)) {
        EXPECT_EQ(ReasonOf(outcome), Reason::kDisconnected) << outcome;
      } else {
        EXPECT_EQ(distinct.contains(value), outcome.ok()) << value << ": " << outcome;
      }
    }
  }

  std::atomic<bool> stopping_{false};

 private:
  void NoteSuccess(Role role) {
    const std::scoped_lock lock(mutex_);
    ++successes_[role];
    succeeded_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable succeeded_;
  std::array<int, kRoles> successes_{};
};

TEST_F(KillHolder, AGuestTakesOverAndNothingAcknowledgedIsLost) {
  if (ChildArgument()) {
    const std::unique_ptr<Engine> engine = Hold();
    Must(engine->admin().CreateTopic({.name = "pairs", .partitions = 2}));
    StayUntilKilled();
  }
  const std::unique_ptr<Child> holder = StartChild();
  // One of them takes over, and the other one follows it.
  const std::unique_ptr<Engine> first = Must(Attach({.timeout = kAttachedPatience}));
  const std::unique_ptr<Engine> second = Must(Attach({.timeout = kAttachedPatience}));
  auto appended = std::async(std::launch::async, [&] { return Append(*first); });
  auto sent = std::async(std::launch::async, [&] { return Send(*second); });
  auto transacted = std::async(std::launch::async, [&] { return Transact(*first); });
  auto consumed = std::async(std::launch::async, [&] { Consume(*second); });
  {
    const absl::Cleanup stop = [&] { stopping_ = true; };
    EXPECT_TRUE(AwaitSuccesses(20));
    holder->Signal(SIGKILL);
    EXPECT_EQ(holder->Wait().code, 128 + SIGKILL);
    EXPECT_TRUE(AwaitSuccesses(20));
  }
  consumed.get();
  const std::array outcomes{appended.get(), sent.get(), transacted.get()};
  EXPECT_THAT(Engine::HolderOf(directory()).value_or(""), ::testing::HasSubstr("this process"));
  EXPECT_OK(first->Close());
  EXPECT_OK(second->Close());

  const std::unique_ptr<Engine> engine = Hold();
  ExpectAsTold(outcomes[kAppends], Committed(*engine, kT0));
  ExpectAsTold(outcomes[kSends], Committed(*engine, kT1));
  ExpectAsTold(outcomes[kTransacts], Committed(*engine, {"pairs", 0}));
  EXPECT_EQ(Committed(*engine, {"pairs", 0}), Committed(*engine, {"pairs", 1}));
}

TEST_F(KillHolder, AnAppendThatItDidNotAnswerMayBeWritten) {
  if (ChildArgument()) {
    const std::unique_ptr<Engine> engine = Hold();
    KillAfterSteps(50);
    StayUntilKilled();
  }
  // Nearly always the holder dies in the sync of an append. If it dies in its background work
  // between two appends, no call is in doubt, and the test starts another holder.
  absl::Status appended;
  const auto append_until_the_kill = [&] {
    const std::unique_ptr<Child> holder = StartChild();
    const std::unique_ptr<Engine> guest = Must(Attach({.timeout = kAttachedPatience}));
    const auto producer = Must(guest->NewProducer());
    for (int i = 0; i < 100 && appended.ok(); ++i)
      appended = producer->Append({.topic = "t", .partition = 0}).status();
    EXPECT_OK(producer->Append({.topic = "t", .partition = 0}));
    return !appended.ok();
  };
  RepeatUntil(append_until_the_kill, "the holder dies during an append");
  EXPECT_THAT(appended, FailsWith(Reason::kDisconnected, "has died"));
  EXPECT_TRUE(MayBeWritten(appended));
}

}  // namespace
}  // namespace inlog::test
