#include "coordinator/subscription.h"

#include <algorithm>
#include <regex>

#include "base/errors.h"

namespace inlog::internal {

Subscription::Subscription(std::vector<std::string> topics) : topics_(std::move(topics)) {
  std::sort(topics_.begin(), topics_.end());
  topics_.erase(std::unique(topics_.begin(), topics_.end()), topics_.end());
}

absl::StatusOr<Subscription> Subscription::Pattern(std::string_view pattern) {
  constexpr size_t kPatternBytesMax = 1024;
  if (pattern.size() > kPatternBytesMax) {
    return Error(Reason::kInvalidArgument, "a pattern of %d bytes is over the limit of %d",
                 pattern.size(), kPatternBytesMax);
  }
  try {
    // __polynomial makes libstdc++ match without backtracking. Backtracking can take exponential
    // time.
    const auto flags =
        std::regex::ECMAScript | std::regex::nosubs | std::regex_constants::__polynomial;
    Subscription subscription;
    subscription.matches_ =
        [regex = std::regex(pattern.begin(), pattern.end(), flags)](const std::string& topic) {
          return std::regex_match(topic, regex);
        };
    return subscription;
  } catch (const std::regex_error& error) {
    return Error(Reason::kInvalidArgument, "the pattern %s is invalid: %s", Quoted(pattern),
                 error.what());
  }
}

bool Subscription::Includes(const std::string& topic) const {
  return is_pattern() ? matches_(topic) : std::binary_search(topics_.begin(), topics_.end(), topic);
}

}  // namespace inlog::internal
