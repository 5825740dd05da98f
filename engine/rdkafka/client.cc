#include "rdkafka/client.h"

#include "rdkafka/consumer/parts.h"
#include "rdkafka/polling.h"
#include "rdkafka/producer/parts.h"
#include "rdkafka/statistics.h"

namespace inlog::internal::rdkafka {
namespace {

constinit std::atomic<int> clients_made{0};
constinit std::atomic<int> clients_alive{0};
constinit std::atomic<int> tasks_running{0};

}  // namespace

Client::Client(rd_kafka_type_t type, std::unique_ptr<Conf> conf, std::optional<Endpoint> endpoint)
    : type_(type),
      conf_(std::move(conf)),
      name_(Formatted("%s#%s-%d", settings().String("client.id"),
                      type == RD_KAFKA_PRODUCER ? "producer" : "consumer", ++clients_made)),
      is_in_test_(endpoint && endpoint->scheduler != nullptr),
      scheduler_(is_in_test_ ? endpoint->scheduler : NewSystemScheduler()),
      connection_(*scheduler_, [this](const absl::Status& cause) { NoteDown(cause); }),
      producer_(std::make_unique<ProducerParts>(*this)),
      consumer_(std::make_unique<ConsumerParts>(*this)) {
  ++clients_alive;
  if (endpoint) connection_.SetEndpoint(*std::move(endpoint));
}

void Client::Start() {
  log_.Write(LOG_DEBUG, "INIT", Formatted("%s runs on inlog", name_));
  if (!connection_.has_endpoint())
    log_.Write(LOG_NOTICE, "CONFWARN", "bootstrap.servers is not set, so the cluster is down");
  requests_task_ = Spawn(
      "rdk:main",
      [this] {
        connection_.Get().IgnoreError();
        requests_.Run();
      },
      RD_KAFKA_THREAD_MAIN);
  if (conf_->callbacks.background_event != nullptr) background_queue();
  StartStatistics(*this);
  consumer_->committer.StartTimer();
}

Client::~Client() {
  stopping_ = true;
  background_queue_->Yield();
  background_task_.reset();
  consumer_->committer.Abandon();
  consumer_->member.Stop();
  consumer_->fetcher.Stop();
  producer_->sender.Stop();
  requests_.Stop();
  requests_task_.reset();
  interceptors.on_destroy.Call(handle());
  for (const auto& queue : {main_queue_, sasl_queue_, background_queue_, log_.queue}) {
    if (queue != nullptr) queue->Clear(*this);
  }
  consumer_->assignment.ClearQueues();
  consumer_.reset();
  producer_.reset();
  connection_.Close();
  --clients_alive;
}

std::shared_ptr<Task> Client::Spawn(const char* task_name, std::function<void()> body,
                                    rd_kafka_thread_type_t thread_type) {
  ++tasks_running;
  absl::StatusOr<std::shared_ptr<Task>> task =
      scheduler_->Spawn(task_name, [=, this, body = std::move(body)] {
        interceptors.on_thread_start.Call(handle(), thread_type, task_name);
        body();
        interceptors.on_thread_exit.Call(handle(), thread_type, task_name);
        --tasks_running;
      });
  if (!task.ok()) StopProcess(std::string(task.status().message()).c_str());
  return *std::move(task);
}

const std::shared_ptr<Queue>& Client::background_queue() {
  if (!has_background_task_.exchange(true))
    background_task_ = Spawn("rdk:bg", [this] { ServeBackground(); }, RD_KAFKA_THREAD_BACKGROUND);
  return background_queue_;
}

void Client::ServeBackground() {
  const Callbacks& callbacks = conf_->callbacks;
  while (!stopping_) {
    if (callbacks.background_event == nullptr) {
      ServeQueue(*this, *background_queue_, /*timeout_ms=*/-1);
    } else if (std::unique_ptr<Event> event = NextEvent(*this, *background_queue_, -1)) {
      // A token's refresh has a callback of its own, even on this task.
      if (event->type == RD_KAFKA_EVENT_OAUTHBEARER_TOKEN_REFRESH &&
          callbacks.token_refresh != nullptr) {
        event->Serve();
      } else {
        callbacks.background_event(handle(), event.release()->handle(), callbacks.opaque);
      }
    }
  }
}

void Client::NoteDown(const absl::Status& cause) {
  if (connection_.endpoint().is_killed) return GiveWayInTest();
  const std::string why = Formatted("the cluster is down: %s", cause.message());
  log_.Write(LOG_ERR, "FAIL", why);
  if (conf_->callbacks.error != nullptr || conf_->WantsEvents(RD_KAFKA_EVENT_ERROR))
    ReportError({RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN, why});
}

void Client::ReportError(Failure failure) {
  if (conf_->callbacks.error == nullptr && !conf_->WantsEvents(RD_KAFKA_EVENT_ERROR))
    return log_.Write(LOG_ERR, "ERROR", failure.text);
  main_queue_->Push(std::make_unique<ErrorEvent>(*this, std::move(failure)));
}

bool Client::RaiseFatal(Code code, const std::string& why) {
  if (raises_fatal_.exchange(true)) return false;
  fatal_ = {code, why, Failure::Kind::kFatal};
  has_fatal_.store(true, std::memory_order_release);
  if (type_ == RD_KAFKA_CONSUMER && consumer_->has_group()) {
    consumer_->assignment.ReportError(nullptr, {RD_KAFKA_RESP_ERR__FATAL, "Fatal error: " + why});
  } else {
    ReportError({code, "Fatal error: " + why, Failure::Kind::kFatal});
  }
  producer_->outbox.Wake();
  return true;
}

void Client::GiveWayInTest() {
  scheduler_->Yield("librdkafka").IgnoreError();
  const std::function<bool()>& is_killed = connection_.endpoint().is_killed;
  if (is_killed && is_killed())
    RaiseFatal(RD_KAFKA_RESP_ERR__DESTROY, "the test killed this program");
}

extern "C" {

int rd_kafka_thread_cnt() { return tasks_running; }

int rd_kafka_wait_destroyed(int timeout_ms) {
  const std::shared_ptr<Scheduler> clock = NewSystemScheduler();
  for (const Instant deadline = DeadlineAfter(*clock, timeout_ms); clients_alive != 0;) {
    if (clock->Now() >= deadline) return SetLastError(RD_KAFKA_RESP_ERR__TIMED_OUT);
    clock->Sleep(absl::Milliseconds(10)).IgnoreError();
  }
  return 0;
}

}  // extern "C"
}  // namespace inlog::internal::rdkafka
