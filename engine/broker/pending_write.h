// A batch on its way to the disk of one of several brokers. It owns its bytes, because its caller
// may stop waiting. pending_write.cc says who writes it.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "broker/partition.h"

namespace inlog::internal {

// Guarded by the partition's lock.
struct Partition::PendingWrite {
  enum class State : uint8_t {
    kWithCaller,
    kQueued,     // In the queue of the leader's BrokerWriter.
    kTaken,      // That thread is working on it, and is not waiting for the disk.
    kOnDisk,     // The leader's disk has been asked.
    kAbandoned,  // The caller has left.
  };

  PendingWrite(std::string sealed, const BatchShape& its_shape, const WriteRequest& its_request,
               std::shared_ptr<Watcher> its_watcher)
      : batch(std::move(sealed)),
        shape(its_shape),
        request(its_request),
        watcher(std::move(its_watcher)) {}

  std::string batch;
  const BatchShape shape;
  // The request points into the caller's memory, and the caller may leave once the write is
  // kOnDisk. After that only `acks` may be used.
  const WriteRequest request;
  const std::shared_ptr<Watcher> watcher;
  // Set if the batch is a marker.
  std::optional<ProducerStamp> ended_transaction;
  // The caller is the application's thread, in a blocking Append.
  bool caller_blocks = false;

  State state = State::kWithCaller;
  // Set when the write becomes kOnDisk.
  std::shared_ptr<Replica> leader;
  AppendInfo place;

  // Set by the BrokerWriter, which then notifies. DiskCallLimit::Refusal() means "try again".
  AppendResult result;
  std::atomic<bool> has_result{false};
  Signal done{"the leader's disk"};
};

}  // namespace inlog::internal
