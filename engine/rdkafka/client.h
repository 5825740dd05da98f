#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>

#include "rdkafka/conf.h"
#include "rdkafka/log.h"
#include "rdkafka/queue.h"
#include "rdkafka/requests.h"
#include "rdkafka/topic.h"

namespace inlog::internal::rdkafka {

struct ConsumerParts;
struct ProducerParts;

// Stands behind rd_kafka_t. It owns the parts of a client, which reach each other through it. Every
// client has both a producer's and a consumer's parts, and a part starts its task when it is first
// needed. Safe to call from any thread.
class Client : public Opaque<Client, rd_kafka_t> {
 public:
  // `conf` must have passed FinishConf.
  Client(rd_kafka_type_t type, std::unique_ptr<Conf> conf, std::optional<Endpoint> endpoint);
  // Stops and joins the tasks. Unsent messages are dropped, and no more callbacks run.
  ~Client();

  // Call it once the interceptors have been added.
  void Start();

  rd_kafka_type_t type() const { return type_; }
  const std::string& name() const { return name_; }
  const Conf& conf() const { return *conf_; }
  const SettingValues& settings() const { return conf_->values; }
  // Its waits are never cancelled.
  Scheduler& scheduler() const { return *scheduler_; }
  // Whether the scheduler is the testing kit's.
  bool is_in_test() const { return is_in_test_; }
  Instant started_at() const { return started_at_; }

  Log& log() { return log_; }
  Connection& connection() { return connection_; }
  Requests& requests() { return requests_; }
  Topics& topics() { return topics_; }
  ProducerParts& producer() { return *producer_; }
  ConsumerParts& consumer() { return *consumer_; }

  const std::shared_ptr<Queue>& main_queue() const { return main_queue_; }
  const std::shared_ptr<Queue>& sasl_queue() const { return sasl_queue_; }
  // Starts the task that serves this queue.
  const std::shared_ptr<Queue>& background_queue();

  // Starts a task that counts in rd_kafka_thread_cnt(). Dropping the result joins it. As in
  // librdkafka, the process stops if there can be no more threads.
  std::shared_ptr<Task> Spawn(const char* task_name, std::function<void()> body,
                              rd_kafka_thread_type_t thread_type = RD_KAFKA_THREAD_BROKER);

  // To the error callback or event, or else to the log.
  void ReportError(Failure failure);
  // After this the client can only be destroyed. Returns false if there was such an error already.
  bool RaiseFatal(Code code, const std::string& why);
  bool has_fatal() const { return has_fatal_.load(std::memory_order_acquire); }
  Failure fatal() const { return has_fatal() ? fatal_ : Failure(); }
  // In a test, lets other tasks run, and notices whether the test has killed this program.
  void GiveWay() {
    if (is_in_test_) [[unlikely]]
      GiveWayInTest();
  }

  ClientInterceptors interceptors;

 private:
  void GiveWayInTest();
  void NoteDown(const absl::Status& cause);
  void ServeBackground();

  const rd_kafka_type_t type_;
  const std::unique_ptr<Conf> conf_;
  const std::string name_;
  const bool is_in_test_;
  const std::shared_ptr<Scheduler> scheduler_;
  const Instant started_at_ = scheduler_->Now();
  const std::shared_ptr<Queue> main_queue_ =
      std::make_shared<Queue>("an event of a librdkafka client");
  const std::shared_ptr<Queue> sasl_queue_ = std::make_shared<Queue>("a SASL event");
  const std::shared_ptr<Queue> background_queue_ = std::make_shared<Queue>("a background event");
  Log log_{*this, *conf_};
  Connection connection_;
  Requests requests_{*scheduler_, connection_};
  Topics topics_{*this};

  // Only the thread that sets `raises_fatal_` writes `fatal_`, before it sets `has_fatal_`.
  std::atomic<bool> raises_fatal_{false};
  std::atomic<bool> has_fatal_{false};
  Failure fatal_;

  std::unique_ptr<ProducerParts> producer_;
  std::unique_ptr<ConsumerParts> consumer_;
  std::atomic<bool> stopping_{false};
  std::atomic<bool> has_background_task_{false};
  std::shared_ptr<Task> background_task_;
  std::shared_ptr<Task> requests_task_;
};

}  // namespace inlog::internal::rdkafka
