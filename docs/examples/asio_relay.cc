// Coroutines on Boost.Asio that send, poll and commit, and never block the loop in inlog. One
// coroutine writes orders. Another copies each order to a second topic, and then commits.
//
// Usage: asio_relay DIRECTORY

// Boost 1.74 uses std::exchange without including its header.
#include <utility>
// So this comes second.
#include <inlog/awaitable.h>
#include <inlog/inlog.h>
#include <inlog/status_macros.h>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <coroutine>
#include <exception>
#include <functional>
#include <iostream>
#include <string>

namespace {

constexpr int kOrders = 3;

// A coroutine that starts at once, and passes its result to a function. boost::asio::awaitable
// would not do, because it can await only Asio's own types.
class Job {
 public:
  using Done = std::function<void(const absl::Status&)>;

  struct promise_type {  // NOLINT(readability-identifier-naming): the language sets the name.
    // Gets the coroutine's arguments, of which the first must be a Done.
    explicit promise_type(const Done& given, const auto&... /*others*/) : done(given) {}

    Job get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_value(const absl::Status& status) const { done(status); }
    void unhandled_exception() { std::terminate(); }

    Done done;
  };
};

// What a coroutine takes by reference must outlive it.
Job WriteOrders(const Job::Done& /*done*/, inlog::Producer& producer,
                const inlog::Executor& executor) {
  for (int number = 1; number <= kOrders; ++number) {
    const std::string order = "order " + std::to_string(number);
    const inlog::Record record{.topic = "orders", .value = order};
    const absl::StatusOr<inlog::Receipt> receipt =
        co_await inlog::AwaitSend(producer, record, executor);
    if (!receipt.ok()) co_return receipt.status();
  }
  co_return absl::OkStatus();
}

// Commits only after the copies are acknowledged, so a crash can repeat an order but not lose one.
Job Relay(const Job::Done& /*done*/, const inlog::AwaitableConsumer& orders,
          inlog::Producer& producer, const inlog::Executor& executor) {
  for (int relayed = 0; relayed < kOrders;) {
    const inlog::Result<inlog::Records> polled = co_await orders.Poll();
    if (!polled.ok()) co_return polled.status();
    if (polled->empty()) co_return absl::CancelledError("the relay was woken");
    for (const inlog::RecordView& order : *polled) {
      const inlog::Record copy{.topic = "shipping", .key = order.key, .value = order.value};
      const absl::StatusOr<inlog::Receipt> receipt =
          co_await inlog::AwaitSend(producer, copy, executor);
      if (!receipt.ok()) co_return receipt.status();
      std::cout << "relayed " << order.value.value_or("") << '\n';
      ++relayed;
    }
    const absl::Status committed = co_await inlog::AwaitCommit(orders.consumer(), executor);
    if (!committed.ok()) co_return committed;
  }
  co_return absl::OkStatus();
}

absl::Status Run(const std::string& directory) {
  // Declared first, so that it outlives every callback that posts to it.
  boost::asio::io_context io;
  const inlog::Executor executor = [&io](std::function<void()> job) {
    boost::asio::post(io, std::move(job));
  };

  const auto log = [](const inlog::Event& event) {
    std::clog << event.time << ' ' << event.severity << ' ' << event << '\n';
  };
  INLOG_ASSIGN_OR_RETURN(const auto engine,
                         inlog::Engine::Open({.directory = directory, .on_event = log}));
  INLOG_RETURN_IF_ERROR(engine->admin().CreateTopicIfAbsent({.name = "orders"}));
  INLOG_RETURN_IF_ERROR(engine->admin().CreateTopicIfAbsent({.name = "shipping"}));
  INLOG_ASSIGN_OR_RETURN(const auto producer,
                         engine->NewProducer({.when_full = inlog::WhenFull::kFail}));
  INLOG_ASSIGN_OR_RETURN(const auto orders,
                         inlog::AwaitableConsumer::Create(*engine, {.group = "relay"}, executor));
  INLOG_RETURN_IF_ERROR(orders.consumer().Subscribe({"orders"}));

  // While a coroutine waits for inlog, Asio knows of no work, and run() would return.
  auto work = boost::asio::make_work_guard(io);
  int running = 2;
  absl::Status result;
  const Job::Done done = [&](const absl::Status& status) {
    result.Update(status);
    if (!status.ok()) orders.Wake();
    if (--running == 0) work.reset();
  };
  Relay(done, orders, *producer, executor);
  WriteOrders(done, *producer, executor);
  io.run();

  result.Update(producer->Close());
  result.Update(orders.consumer().Close());
  result.Update(engine->Close());
  return result;
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status =
      argc == 2 ? Run(argv[1]) : absl::InvalidArgumentError("usage: asio_relay DIRECTORY");
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
