// What an engine reports when there is no call to return it from.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "inlog/types.h"

namespace inlog {

struct Event {
  enum class Kind : uint8_t {
    // Recovery cut a torn write from the end of a log, and kept its bytes in a file beside it.
    kTailCut,
    // Recovery gave a log the batches that a power cut had left only in its broker's journal.
    kRestored,
    // Recovery moved a committed offset back to the end of a log that lost its tail.
    kOffsetPulledBack,
    // Synced data is damaged or missing, and no replica at hand has it. Nothing was cut.
    kDamage,
    // Damage in one replica was repaired from another.
    kHealed,
    // A broker's directory is missing, empty or failing. The other brokers carry on.
    kBrokerOffline,
    // A replica that may lack acknowledged records was made leader, as was asked for.
    kUncleanElection,
    // A derived file did not match its log and was made again.
    kRebuilt,
    // A directory that the metadata does not know was left alone.
    kUnknownDirectory,
    // A write or a sync failed, and the directory refuses writes until it is opened again.
    kDiskFailed,
    // Background work failed and will be tried again.
    kBackgroundError,
    // A Send with no callback or transaction failed, and its producer was destroyed before a Flush
    // said so.
    kSendFailed,
    // A member stopped polling, or did not come back, and lost its partitions.
    kMemberEvicted,
    // An application's callback threw, or its assignor returned an invalid assignment.
    kCallbackFailed,
    // A transaction timed out, or was left open by a process that died.
    kTransactionAborted,
  };

  Kind kind = Kind::kBackgroundError;
  std::optional<TopicPartition> partition{};
  // A whole sentence for a person, with the partition or file named.
  std::string message{};
};

}  // namespace inlog
