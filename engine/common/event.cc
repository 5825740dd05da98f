#include "inlog/event.h"

#include <array>
#include <ostream>

#include "absl/strings/ascii.h"
#include "base/formatted.h"

namespace inlog {
namespace {

struct KindRow {
  Event::Kind kind;
  const char* name;
  absl::LogSeverity severity;
};

constexpr auto kKinds = [] {
  using enum Event::Kind;
  using enum absl::LogSeverity;
  return std::to_array<KindRow>({
      {kTailCut, "TailCut", kWarning},
      {kRestored, "Restored", kWarning},
      {kOffsetPulledBack, "OffsetPulledBack", kWarning},
      {kDamage, "Damage", kError},
      {kHealed, "Healed", kWarning},
      {kBrokerOffline, "BrokerOffline", kError},
      {kUncleanElection, "UncleanElection", kError},
      {kRebuilt, "Rebuilt", kWarning},
      {kUnknownDirectory, "UnknownDirectory", kWarning},
      {kDiskFailed, "DiskFailed", kError},
      {kBackgroundError, "BackgroundError", kWarning},
      {kSendFailed, "SendFailed", kError},
      {kMemberEvicted, "MemberEvicted", kWarning},
      {kCallbackFailed, "CallbackFailed", kWarning},
      {kTransactionAborted, "TransactionAborted", kWarning},
      {kRecovered, "Recovered", kWarning},
      {kOutOfMemory, "OutOfMemory", kError},
      {kEventsDropped, "EventsDropped", kWarning},
      {kOpened, "Opened", kInfo},
      {kLeaderChanged, "LeaderChanged", kInfo},
      {kRebalanced, "Rebalanced", kInfo},
      {kCleaned, "Cleaned", kInfo},
      {kHolderChanged, "HolderChanged", kInfo},
      {kRecordsSetAside, "RecordsSetAside", kWarning},
      {kRecordsLost, "RecordsLost", kError},
  });
}();

constexpr bool KindsFollowTheEnum() {
  for (size_t i = 0; i < kKinds.size(); ++i) {
    if (static_cast<size_t>(kKinds[i].kind) != i) return false;
  }
  return kKinds.back().kind == Event::Kind::kRecordsLost;
}
static_assert(KindsFollowTheEnum());

}  // namespace

std::string_view Event::KindName(Kind kind) { return kKinds.at(static_cast<size_t>(kind)).name; }

absl::LogSeverity Event::SeverityOf(Kind kind) {
  return kKinds.at(static_cast<size_t>(kind)).severity;
}

std::string Event::ToString() const {
  std::string line = internal::Formatted("%s: ", KindName(kind));
  // A message can hold a path, and a path can hold any byte.
  for (const char byte : message) {
    const auto code = static_cast<unsigned char>(byte);
    line += absl::ascii_iscntrl(code) ? internal::Formatted("\\x%02x", code) : std::string(1, byte);
  }
  return line;
}

std::ostream& operator<<(std::ostream& out, const Event& event) { return out << event.ToString(); }

}  // namespace inlog
