// The functions on rd_kafka_queue_t, and those that poll the main queue.
#include <unistd.h>

#include "rdkafka/polling.h"

namespace inlog::internal::rdkafka {
extern "C" {

rd_kafka_queue_t* rd_kafka_queue_new(rd_kafka_t* rk) {
  auto* const handle =
      new QueueHandle(Client::Of(rk), std::make_shared<Queue>("the application's queue"));
  handle->is_owner = true;
  return handle->handle();
}
rd_kafka_queue_t* rd_kafka_queue_get_main(rd_kafka_t* rk) {
  return QueueHandle::New(Client::Of(rk), Client::Of(rk).main_queue());
}
rd_kafka_queue_t* rd_kafka_queue_get_background(rd_kafka_t* rk) {
  return QueueHandle::New(Client::Of(rk), Client::Of(rk).background_queue());
}
void rd_kafka_queue_destroy(rd_kafka_queue_t* rkqu) {
  if (rkqu == nullptr) return;
  const std::unique_ptr<QueueHandle> handle(&QueueHandle::Of(rkqu));
  // An unfinished request keeps the queue alive, but not the descriptor or the callback's data.
  if (handle->is_owner) handle->queue->SetOnArrival(nullptr);
}

void rd_kafka_queue_forward(rd_kafka_queue_t* src, rd_kafka_queue_t* dst) {
  QueueHandle::Of(src).queue->Forward(dst != nullptr ? QueueHandle::Of(dst).queue : nullptr);
}
size_t rd_kafka_queue_length(rd_kafka_queue_t* rkqu) { return QueueHandle::Of(rkqu).queue->size(); }
void rd_kafka_queue_yield(rd_kafka_queue_t* rkqu) { QueueHandle::Of(rkqu).queue->Yield(); }
void rd_kafka_yield(rd_kafka_t* /*rk*/) { yield_requested = true; }

void rd_kafka_queue_io_event_enable(rd_kafka_queue_t* rkqu, int fd, const void* payload,
                                    size_t size) {
  Queue& queue = *QueueHandle::Of(rkqu).queue;
  if (fd < 0) return queue.SetOnArrival(nullptr);
  // If the descriptor is full, its reader has been woken already.
  queue.SetOnArrival([fd, bytes = std::string(Message::Bytes(payload, size).value_or(""))] {
    std::ignore = write(fd, bytes.data(), bytes.size());
  });
}
void rd_kafka_queue_cb_event_enable(rd_kafka_queue_t* rkqu, void (*event_cb)(rd_kafka_t*, void*),
                                    void* qev_opaque) {
  const QueueHandle& handle = QueueHandle::Of(rkqu);
  if (event_cb == nullptr) return handle.queue->SetOnArrival(nullptr);
  handle.queue->SetOnArrival([=, rk = handle.client.handle()] { event_cb(rk, qev_opaque); });
}

int rd_kafka_poll(rd_kafka_t* rk, int timeout_ms) {
  return ServeQueue(Client::Of(rk), *Client::Of(rk).main_queue(), timeout_ms);
}
int rd_kafka_queue_poll_callback(rd_kafka_queue_t* rkqu, int timeout_ms) {
  const QueueHandle& handle = QueueHandle::Of(rkqu);
  return ServeQueue(handle.client, *handle.queue, timeout_ms);
}
rd_kafka_event_t* rd_kafka_queue_poll(rd_kafka_queue_t* rkqu, int timeout_ms) {
  const QueueHandle& handle = QueueHandle::Of(rkqu);
  std::unique_ptr<Event> event = NextEvent(handle.client, *handle.queue, timeout_ms);
  return event != nullptr ? event.release()->handle() : nullptr;
}

}  // extern "C"
}  // namespace inlog::internal::rdkafka
