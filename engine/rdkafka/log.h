#pragma once

#include <syslog.h>

#include <atomic>
#include <memory>

#include "rdkafka/conf.h"
#include "rdkafka/queue.h"

namespace inlog::internal::rdkafka {

// A client's log. Safe to call from any thread.
class Log {
 public:
  Log(Client& client, const Conf& conf);

  // Calls the log callback, so the caller must hold no lock. `level` is one of syslog's, and
  // `facility` is a string literal.
  void Write(int level, const char* facility, const std::string& text);

  std::atomic<LogCallback> callback;
  std::atomic<int> level_max;
  // Null unless log.queue is set. Lines wait here until the application forwards the queue.
  const std::shared_ptr<Queue> queue;

 private:
  Client& client_;
};

}  // namespace inlog::internal::rdkafka
