// What an engine reports when there is no call to return it from. See EngineOptions::on_event.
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
    // After a power cut, recovery appended batches to a log from its broker's journal.
    kRestored,
    // Recovery moved a committed offset back to the end of a log that lost its tail.
    kOffsetPulledBack,
    // Synced data is damaged or missing, and no available replica has it. Nothing was cut.
    kDamage,
    // Damage in one replica was repaired from another.
    kHealed,
    // A broker's directory is missing, empty or failing. The other brokers keep running.
    kBrokerOffline,
    // A replica that may lack acknowledged records became leader, by request or by topic setting.
    kUncleanElection,
    // A derived file, such as an index, or one copy of the metadata was wrong and was rebuilt.
    kRebuilt,
    // A directory that the metadata does not know was left alone.
    kUnknownDirectory,
    // A write or a sync failed, and the directory refuses writes until it is opened again.
    kDiskFailed,
    // Background work failed and will be tried again.
    kBackgroundError,
    // A Send with no callback and no transaction failed, and its producer was destroyed before a
    // Flush reported the failure.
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
