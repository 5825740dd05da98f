#pragma once

#include <string>
#include <vector>

#include "rdkafka/abi.h"

namespace inlog::internal::rdkafka {

// The interceptors of one kind, in the order in which they were added. They are added only while a
// configuration or a client is being made, so they need no lock.
template <typename Function>
class Interceptors {
 public:
  struct Entry {
    std::string name;
    Function* function;
    void* opaque;
  };

  Code Add(const char* name, Function* function, void* opaque) {
    if (std::ranges::count(entries_, Text(name), &Entry::name) != 0)
      return RD_KAFKA_RESP_ERR__CONFLICT;
    entries_.push_back({std::string(Text(name)), function, opaque});
    return kNoError;
  }
  // An interceptor's error has no effect on the call that it intercepts.
  template <typename... Arguments>
  void Call(Arguments... arguments) const {
    for (const Entry& entry : entries_) entry.function(arguments..., entry.opaque);
  }
  const std::vector<Entry>& entries() const { return entries_; }

 private:
  std::vector<Entry> entries_;
};

struct ConfInterceptors {
  Interceptors<rd_kafka_interceptor_f_on_conf_set_t> on_set;
  Interceptors<rd_kafka_interceptor_f_on_conf_dup_t> on_dup;
  Interceptors<rd_kafka_interceptor_f_on_conf_destroy_t> on_destroy;
  Interceptors<rd_kafka_interceptor_f_on_new_t> on_new;
};

struct ClientInterceptors {
  Interceptors<rd_kafka_interceptor_f_on_destroy_t> on_destroy;
  Interceptors<rd_kafka_interceptor_f_on_send_t> on_send;
  Interceptors<rd_kafka_interceptor_f_on_acknowledgement_t> on_acknowledgement;
  Interceptors<rd_kafka_interceptor_f_on_consume_t> on_consume;
  Interceptors<rd_kafka_interceptor_f_on_commit_t> on_commit;
  Interceptors<rd_kafka_interceptor_f_on_thread_start_t> on_thread_start;
  Interceptors<rd_kafka_interceptor_f_on_thread_exit_t> on_thread_exit;
};

// Loads the libraries of plugin.library.paths, which add their interceptors to `conf`.
absl::Status LoadPlugins(rd_kafka_conf_t* conf, const std::string& paths);

}  // namespace inlog::internal::rdkafka
