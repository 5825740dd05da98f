// The ways in which the application takes things from a queue. Each counts as a poll for
// max.poll.interval.ms, and runs callbacks on the calling thread. A negative timeout has no limit.
#pragma once

#include "rdkafka/client.h"

namespace inlog::internal::rdkafka {

// Waits for one thing, and then serves all that is there. Returns how many were served. Messages
// stay in the queue unless the client has a consume callback.
int ServeQueue(Client& client, Queue& queue, int timeout_ms);
// Runs no callback. Null after the timeout.
std::unique_ptr<Event> NextEvent(Client& client, Queue& queue, int timeout_ms);
// Serves events until there is a message or a consumer's error. Null after the timeout.
Message::Owned NextMessage(Client& client, Queue& queue, int timeout_ms);
// Waits until `messages` is full or the time is up. Returns how many it holds.
size_t NextMessages(Client& client, Queue& queue, int timeout_ms,
                    std::span<rd_kafka_message_t*> messages);
// Serves events, but leaves messages in the queue, until `done` is true. Whoever makes it true must
// call Queue::Yield.
void ServeEventsUntil(Client& client, Queue& queue, const std::function<bool()>& done);

}  // namespace inlog::internal::rdkafka
