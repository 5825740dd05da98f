// The awaitables, on an event loop that the test's own thread runs.
#include "inlog/awaitable.h"

#include <deque>
#include <thread>

#include "transactions/helpers.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;

// Starts at once. Destroying it destroys the coroutine, finished or not.
class Coroutine {
 public:
  struct promise_type {  // NOLINT(readability-identifier-naming)
    Coroutine get_return_object() {
      return Coroutine(std::coroutine_handle<promise_type>::from_promise(*this));
    }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { ADD_FAILURE() << internal::CaughtError("the coroutine"); }
  };

  explicit Coroutine(std::coroutine_handle<> handle) : handle_(handle) {}
  Coroutine(Coroutine&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  ~Coroutine() {
    if (handle_) handle_.destroy();
  }
  bool done() const { return handle_.done(); }

 private:
  std::coroutine_handle<> handle_;
};

class Awaiting : public EngineFixture {
 protected:
  void SetUp() override {
    EngineFixture::SetUp();
    Create("t", 2);
  }

  Executor executor() {
    return [loop = loop_](std::function<void()> job) {
      std::unique_lock lock(loop->mutex);
      loop->jobs.push_back(std::move(job));
      lock.unlock();
      loop->posted.Notify();
    };
  }
  void RunOneJob() {
    std::function<void()> job;
    Must(runtime().Await(loop_->posted, runtime().Now() + absl::Minutes(1), [&] {
      const std::lock_guard lock(loop_->mutex);
      if (loop_->jobs.empty()) return false;
      job = std::move(loop_->jobs.front());
      loop_->jobs.pop_front();
      return true;
    }));
    job();
  }
  void Finish(const Coroutine& coroutine) {
    while (!coroutine.done()) RunOneJob();
  }
  AwaitableConsumer NewAwaitable() {
    auto consumer = Must(AwaitableConsumer::Create(engine(), {.group = "g"}, executor()));
    Must(consumer.consumer().Subscribe({"t"}));
    return consumer;
  }

 private:
  struct Loop {
    std::mutex mutex;
    std::deque<std::function<void()>> jobs;
    Signal posted{"a job"};
  };
  std::shared_ptr<Loop> loop_ = std::make_shared<Loop>();
};

INSTANTIATE_TEST_SUITE_P(, Awaiting, ::testing::Values(World::kReal, World::kSimulated),
                         [](const auto& row) { return row.index == 0 ? "Real" : "Simulated"; });

Coroutine PollOnce(const AwaitableConsumer& consumer, absl::StatusOr<Records>& polled) {
  polled = co_await consumer.Poll();
}

TEST_P(Awaiting, ASendOrAFlushResumesOnTheLoopWithItsResult) {
  const auto producer = NewProducer();
  const std::thread::id loop_thread = std::this_thread::get_id();
  const auto body = [&]() -> Coroutine {
    for (const std::string& value : Numbers(0, 20)) {
      const absl::StatusOr<Receipt> receipt =
          co_await AwaitSend(*producer, {.topic = "t", .partition = 0, .value = value}, executor());
      EXPECT_EQ(std::to_string(Must(receipt).offset), value);
      EXPECT_EQ(std::this_thread::get_id(), loop_thread);
    }
    Must(producer->Send({.topic = "t", .partition = 1, .value = "flushed"}));
    Must(co_await AwaitFlush(*producer, executor()));
    EXPECT_THAT(ReadAll(kT1), ElementsAre("flushed"));
  };
  Finish(body());
  EXPECT_EQ(ReadAll(kT0), Numbers(0, 20));
}

TEST_P(Awaiting, ACallThatIsRefusedDoesNotSuspend) {
  const auto producer = NewProducer();
  const auto consumer = NewConsumer();
  std::vector<Reason> reasons;
  const auto body = [&]() -> Coroutine {
    const Record record{.topic = "unknown"};
    reasons.push_back(ReasonOf((co_await AwaitSend(*producer, record, executor())).status()));
    reasons.push_back(ReasonOf(co_await AwaitCommitTransaction(*producer, executor())));
    reasons.push_back(ReasonOf(co_await AwaitCommit(*consumer, executor())));
  };
  EXPECT_TRUE(body().done());
  EXPECT_THAT(reasons, ElementsAre(Reason::kUnknownTopic, Reason::kMisuse, Reason::kMisuse));
  EXPECT_THAT(AwaitableConsumer::Create(engine(), {.on_ready = [] {}}, executor()).status(),
              FailsWith(Reason::kInvalidArgument, "on_ready"));
}

TEST_P(Awaiting, PollsAndCommitsKeepUpWithAWriter) {
  const AwaitableConsumer consumer = NewAwaitable();
  Strings values;
  const auto body = [&]() -> Coroutine {
    while (values.size() < 50) {
      for (const RecordView& record : (co_await consumer.Poll()).value())
        values.emplace_back(*record.value);
      Must(co_await AwaitCommit(consumer.consumer(), executor()));
    }
  };
  const Coroutine reading = body();
  const auto writer = Spawn([&] { Append(kT0, Numbers(0, 50)); });
  Finish(reading);
  EXPECT_EQ(values, Numbers(0, 50));
  EXPECT_EQ(Must(consumer.consumer().Committed(kT0))->offset, 50);
}

TEST_P(Awaiting, TransactionsCopyEachRecordOnce) {
  Create("out");
  const AwaitableConsumer consumer = NewAwaitable();
  const auto producer = Transacting(engine());
  const auto body = [&]() -> Coroutine {
    for (size_t copied = 0; copied < 20;) {
      const Records records = (co_await consumer.Poll()).value();
      Must(producer->BeginTransaction(consumer.consumer()));
      for (const RecordView& record : records)
        Must(producer->Send({.topic = "out", .value = record.value}));
      Must(co_await AwaitCommitTransaction(*producer, executor()));
      copied += records.size();
    }
  };
  const Coroutine copying = body();
  const auto writer = Spawn([&] { Append(kT0, Numbers(0, 20)); });
  Finish(copying);
  EXPECT_EQ(Visible(engine(), {"out", 0}), Numbers(0, 20));
  EXPECT_EQ(Must(consumer.consumer().Committed(kT0))->offset, 20);
}

TEST_P(Awaiting, WakeEndsTheCurrentPollOrTheNext) {
  const AwaitableConsumer consumer = NewAwaitable();
  absl::StatusOr<Records> polled;
  consumer.Wake();
  EXPECT_TRUE(PollOnce(consumer, polled).done());
  EXPECT_TRUE(Must(polled).empty());

  const Coroutine waiting = PollOnce(consumer, polled);
  EXPECT_FALSE(waiting.done());
  Spawn([&] { consumer.Wake(); })->Join();
  Finish(waiting);
  EXPECT_TRUE(Must(polled).empty());
}

TEST_P(Awaiting, APollEndsWhenTheEngineCloses) {
  const AwaitableConsumer consumer = NewAwaitable();
  absl::StatusOr<Records> polled;
  const Coroutine waiting = PollOnce(consumer, polled);
  Close();
  Finish(waiting);
  EXPECT_EQ(ReasonOf(polled.status()), Reason::kClosed);
}

TEST_P(Awaiting, ADestroyedCoroutineIsNotResumedAndLosesNoRecord) {
  const AwaitableConsumer consumer = NewAwaitable();
  const auto producer = NewProducer({.linger = absl::Hours(1)});
  const auto send = [&]() -> Coroutine {
    const Record record{.topic = "t", .partition = 0, .value = "a"};
    (co_await AwaitSend(*producer, record, executor())).IgnoreError();
    ADD_FAILURE() << "resumed";
  };
  absl::StatusOr<Records> polled;
  EXPECT_FALSE(PollOnce(consumer, polled).done());
  EXPECT_FALSE(send().done());
  Must(producer->Flush());
  Finish(PollOnce(consumer, polled));
  EXPECT_THAT(Values(Must(polled)), ElementsAre("a"));
}

}  // namespace
}  // namespace inlog::test
