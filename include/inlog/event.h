// What an engine reports when there is no call to return it from. See EngineOptions::on_event.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>

#include "absl/base/log_severity.h"
#include "absl/time/time.h"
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
    // A broker was not stopped cleanly, so its logs were checked from their recovery points.
    kRecovered,
    // An allocation failed, and the engine has stopped. Close it, and open it again.
    kOutOfMemory,
    // on_event was so slow that events were dropped. The message says how many.
    kEventsDropped,

    // The next five kinds are routine, and have the severity kInfo.
    //
    // Open has succeeded.
    kOpened,
    // Partitions have a new leader, or none.
    kLeaderChanged,
    // A group's partitions were assigned anew.
    kRebalanced,
    // Segments of a replica were deleted, or were compacted.
    kCleaned,
    // The directory has a new holder, which may be this process. See Engine::OpenOrAttach.
    kHolderChanged,

    // These two are about share groups, and are not routine.
    //
    // Records were rejected or have used up their attempts. They are parked or become dead letters.
    kRecordsSetAside,
    // Records were deleted from the log, or lost with its tail, before the group finished them.
    kRecordsLost,
  };

  // "TailCut" for kTailCut.
  static std::string_view KindName(Kind kind);
  // kError if records or a broker are lost or at risk, or if the engine has stopped.
  static absl::LogSeverity SeverityOf(Kind kind);

  // One line, such as "Opened: /data is open (brokers: 1, topics: 3)". It has no time and no
  // severity, because a logger adds those.
  std::string ToString() const;
  friend std::ostream& operator<<(std::ostream& out, const Event& event);

  Kind kind = Kind::kBackgroundError;
  std::optional<TopicPartition> partition{};
  // A whole sentence for a person, with the partition or file named.
  std::string message{};
  // When the engine reported the event, by the wall clock.
  absl::Time time{};
  absl::LogSeverity severity = SeverityOf(kind);
};

}  // namespace inlog
