// A service on epoll that copies one topic to another and never blocks in inlog. Every callback is
// handed to the loop's thread through one eventfd.
#include <gtest/gtest.h>
#include <inlog/inlog.h>
#include <inlog/testing/read_topic.h>
#include <inlog/testing/test_cluster.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <functional>
#include <mutex>
#include <system_error>
#include <vector>

namespace {

int Checked(int result) {
  if (result < 0) throw std::system_error(errno, std::generic_category());
  return result;
}

// Stands for the loop that the service already has. With asio, Post is asio::post.
class EventLoop {
 public:
  EventLoop() {
    epoll_event event{.events = EPOLLIN};
    Checked(epoll_ctl(epoll_, EPOLL_CTL_ADD, wake_, &event));
  }
  ~EventLoop() {
    close(wake_);
    close(epoll_);
  }

  // Safe to call from any thread.
  void Post(std::function<void()> job) {
    const std::lock_guard lock(mutex_);
    jobs_.push_back(std::move(job));
    Checked(eventfd_write(wake_, 1));
  }

  void RunOnce() {
    epoll_event event{};
    eventfd_t count = 0;
    if (epoll_wait(epoll_, &event, 1, -1) != 1 || eventfd_read(wake_, &count) != 0) return;
    std::unique_lock lock(mutex_);
    const std::vector<std::function<void()>> jobs = std::exchange(jobs_, {});
    lock.unlock();
    for (const std::function<void()>& job : jobs) job();
  }

 private:
  const int epoll_ = Checked(epoll_create1(EPOLL_CLOEXEC));
  const int wake_ = Checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  std::mutex mutex_;
  std::vector<std::function<void()>> jobs_;
};

// Goes round: poll, send, flush, commit. Each step starts when the one before it calls back.
class Relay {
 public:
  Relay(inlog::Cluster& cluster, EventLoop& loop)
      : loop_(loop),
        producer_(cluster.NewProducer({.when_full = inlog::WhenFull::kFail}).value()),
        consumer_(cluster
                      .NewConsumer({.group = "relay",
                                    .on_ready = [this] { loop_.Post([this] { Poll(); }); }})
                      .value()) {
    Then (&Relay::Poll)(consumer_->Subscribe({"in"}));
  }

  const absl::Status& status() const { return status_; }
  size_t relayed() const { return relayed_; }

 private:
  inlog::DoneCallback Then(void (Relay::*step)()) {
    return [this, step](const absl::Status& status) {
      loop_.Post([this, step, status] {
        status_.Update(status);
        if (status_.ok()) (this->*step)();
      });
    };
  }

  void Poll() {
    inlog::Result<inlog::Records> polled = consumer_->Poll(absl::ZeroDuration());
    status_.Update(polled.status());
    if (!polled.ok() || polled->empty()) return;  // on_ready says when to poll again.
    records_ = *std::move(polled);
    sent_ = 0;
    Send();
  }

  void Send() {
    for (; sent_ < records_.size(); ++sent_) {
      const inlog::RecordView& record = records_[sent_];
      const absl::Status sent =
          producer_->Send({.topic = "out", .key = record.key, .value = record.value});
      if (inlog::ReasonOf(sent) == inlog::Reason::kBufferFull) {
        return status_.Update(producer_->FlushAsync(Then(&Relay::Send)));
      }
      if (!sent.ok()) return status_.Update(sent);
    }
    status_.Update(producer_->FlushAsync(Then(&Relay::Commit)));
  }

  void Commit() { status_.Update(consumer_->CommitAsync(Then(&Relay::Committed))); }

  void Committed() {
    relayed_ += records_.size();
    Poll();
  }

  EventLoop& loop_;
  const std::unique_ptr<inlog::Producer> producer_;
  const std::unique_ptr<inlog::Consumer> consumer_;
  inlog::Records records_;
  size_t sent_ = 0;
  size_t relayed_ = 0;
  absl::Status status_;
};

TEST(EventLoopExample, RelaysEveryRecordInOrder) {
  EventLoop loop;
  inlog::testing::TestCluster cluster;
  inlog::Engine& engine = cluster.engine();
  for (const char* topic : {"in", "out"}) {
    ASSERT_EQ(engine.admin().CreateTopic({.name = topic}), absl::OkStatus());
  }
  Relay relay(engine, loop);
  loop.RunOnce();  // It finds nothing, so only on_ready can get it going again.

  const auto producer = engine.NewProducer().value();
  std::vector<std::string> values;
  for (const size_t count : {1, 1200}) {
    while (values.size() < count) {
      const std::string& value = values.emplace_back(std::to_string(values.size()));
      ASSERT_EQ(producer->Send({.topic = "in", .value = value}), absl::OkStatus());
    }
    while (relay.status().ok() && relay.relayed() < count) loop.RunOnce();
  }

  EXPECT_EQ(relay.status(), absl::OkStatus());
  const inlog::Records out = inlog::testing::ReadTopic(engine, "out").value();
  ASSERT_EQ(out.size(), values.size());
  for (size_t i = 0; i < out.size(); ++i) EXPECT_EQ(out[i].value, values[i]);
  EXPECT_EQ(engine.admin().DescribeGroup("relay").value().partitions.at(0).lag, 0);
}

}  // namespace
