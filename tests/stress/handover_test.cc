// Attached producers, consumers and transactions on real threads and sockets, while the directory
// passes from one engine to another.
//
// The threads share only relaxed atomics. Anything stronger would order them, and so hide races
// from ThreadSanitizer.
#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "attach/open.h"
#include "env/channel.h"
#include "inlog/inlog.h"
#include "stress/journal_disk.h"
#include "support/must.h"
#include "support/temp_directory.h"

namespace inlog::test {
namespace {

class Handover : public ::testing::Test {
 protected:
  static constexpr absl::Duration kWaitMax = absl::Minutes(5);
  static constexpr std::string_view kLastValue = "last";

  static internal::Env MakeEnv(const EngineOptions& /*options*/) {
    const std::shared_ptr<Scheduler> scheduler = internal::NewPosixScheduler();
    return {.scheduler = scheduler,
            .disk = std::make_shared<JournalDisk>(scheduler),
            .threads_can_run_out = true,
            .sockets = internal::NewPosixSockets(scheduler)};
  }
  std::unique_ptr<Engine> Open(bool hands_over) const {
    return Must(internal::OpenOrAttach({.directory = data_.path()},
                                       {.hands_over = hands_over, .timeout = kWaitMax}, MakeEnv));
  }

  // Each value is its record's offset, so a reader sees any loss or repeat.
  void Write(Engine& engine, const char* topic, bool sends) const {
    const auto producer = Must(engine.NewProducer());
    for (Offset offset = 0; !stopping_.load(std::memory_order_relaxed); ++offset) {
      const std::string value = std::to_string(offset);
      const auto check = [offset](const absl::StatusOr<Receipt>& receipt) {
        EXPECT_EQ(Must(receipt).offset, offset);
      };
      const Record record{.topic = topic, .value = value};
      sends ? Must(producer->Send(record, check)) : check(producer->Append(record));
      if (sends && offset % 8 == 7) Must(producer->Flush());
    }
    Must(producer->Flush());
    Must(producer->Append({.topic = topic, .value = kLastValue}));
  }

  static void CopyAppended(Engine& engine) {
    const auto producer = Must(engine.NewProducer({.transactional_id = "copies"}));
    const auto consumer = Must(engine.NewConsumer({.group = "copies"}));
    Must(consumer->Subscribe({"appended"}));
    for (bool copied_last = false; !copied_last;) {
      const auto copy = [&](const RecordView& record, Producer& out) {
        copied_last = record.value == kLastValue;
        return out.Send({.topic = "copies", .value = record.value});
      };
      const absl::Status status =
          ConsumeTransformProduce(*consumer, *producer, copy, absl::Milliseconds(20)).status();
      // On a slow machine, a transaction can outlast the time that a closing holder gives it. It is
      // then aborted, and its records come again.
      if (ReasonOf(status) != Reason::kTransactionAborted) Must(status);
      copied_last &= status.ok();
    }
  }

  static void ReadInOrder(Engine& engine, const char* topic) {
    const auto consumer =
        Must(engine.NewConsumer({.group = topic + std::string("-reader"), .on_ready = [] {}}));
    Must(consumer->Subscribe({topic}));
    for (int64_t next = 0;;) {
      for (const RecordView& record : Must(consumer->Poll(kWaitMax))) {
        if (record.value == kLastValue) return;
        Require(record.value == std::to_string(next++), "%s lost or repeated a record", topic);
      }
      Must(consumer->CommitAsync([](const absl::Status&) {}));
    }
  }

  // Returns once the writers and the copier have done some more work.
  static void AwaitWork(Engine& engine) {
    for (const char* topic : {"sent", "copies"}) {
      const auto consumer = Must(engine.NewConsumer({.start_from = StartFrom::kLatest}));
      Must(consumer->Assign({{topic, 0}}));
      Require(!Must(consumer->Poll(kWaitMax)).empty(), "nothing more was written to %s", topic);
    }
  }

  TempDirectory data_;
  std::atomic<bool> stopping_{false};
};

TEST_F(Handover, NothingIsLostOrRepeated) {
  const std::unique_ptr<Engine> first = Open(/*hands_over=*/true);
  const std::unique_ptr<Engine> second = Open(/*hands_over=*/true);
  for (const char* topic : {"appended", "sent", "copies"})
    Must(second->admin().CreateTopic({.name = topic}));
  std::vector<std::jthread> threads;
  threads.emplace_back([&] { Write(*first, "appended", /*sends=*/false); });
  threads.emplace_back([&] { Write(*second, "sent", /*sends=*/true); });
  threads.emplace_back([&] { CopyAppended(*second); });
  threads.emplace_back([&] { ReadInOrder(*first, "sent"); });
  threads.emplace_back([&] { ReadInOrder(*second, "copies"); });
  for (int round = 0; round < 3; ++round) {
    AwaitWork(*first);
    // It asks for the directory. When it closes, one of the other two takes over.
    const std::unique_ptr<Engine> service = Open(/*hands_over=*/false);
    AwaitWork(*service);
    EXPECT_EQ(service->Close(), absl::OkStatus());
  }
  stopping_.store(true, std::memory_order_relaxed);
  threads.clear();
  EXPECT_EQ(first->Close(), absl::OkStatus());
  EXPECT_EQ(second->Close(), absl::OkStatus());
}

}  // namespace
}  // namespace inlog::test
