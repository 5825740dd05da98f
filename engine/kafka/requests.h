// Sends one of librdkafka's admin requests, and waits for the answer.
#pragma once

#include "kafka/connection.h"

namespace inlog::internal::kafka {

// Calls `send` with the client, the options and the queue for the answer.
template <typename Send>
absl::StatusOr<RdEvent> Request(const Connection& connection, std::string_view what, Send send) {
  rd_kafka_t* const client = connection.client();
  const Owned<rd_kafka_AdminOptions_t, rd_kafka_AdminOptions_destroy> options(
      rd_kafka_AdminOptions_new(client, RD_KAFKA_ADMIN_OP_ANY));
  const int timeout_ms = std::min(connection.timeout_ms(), 3'600'000);
  rd_kafka_AdminOptions_set_request_timeout(options.get(), timeout_ms, nullptr, 0);
  rd_kafka_AdminOptions_set_operation_timeout(options.get(), timeout_ms, nullptr, 0);
  const RdQueue queue(rd_kafka_queue_new(client));
  send(client, options.get(), queue.get());
  // librdkafka should report the timeout itself, but the caller must not hang if it does not.
  RdEvent answer(rd_kafka_queue_poll(queue.get(), timeout_ms + 5000));
  if (answer == nullptr) return connection.Explain(ToStatus(RD_KAFKA_RESP_ERR__TIMED_OUT, what));
  INLOG_RETURN_IF_ERROR(connection.Explain(ToStatus(rd_kafka_event_error(answer.get()), what,
                                                    rd_kafka_event_error_string(answer.get()))));
  return answer;
}

// An overload for requests that take an array. It passes an array of one item.
template <typename Item>
absl::StatusOr<RdEvent> Request(const Connection& connection, std::string_view what,
                                void (*send)(rd_kafka_t*, Item**, size_t,
                                             const rd_kafka_AdminOptions_t*, rd_kafka_queue_t*),
                                Item* item) {
  return Request(connection, what, [&](auto* client, auto* options, auto* queue) {
    send(client, &item, 1, options, queue);
  });
}

}  // namespace inlog::internal::kafka
