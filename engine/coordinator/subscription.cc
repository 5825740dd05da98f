#include "coordinator/subscription.h"

#include <re2/re2.h>

#include <algorithm>
#include <memory>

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
  // RE2 matches in linear time, and refuses a pattern that would need too much memory.
  const auto regex = std::make_shared<const RE2>(std::string(pattern), RE2::Quiet);
  if (!regex->ok()) {
    return Error(Reason::kInvalidArgument, "the pattern %s is invalid: %s", Quoted(pattern),
                 Quoted(regex->error()));
  }
  Subscription subscription;
  subscription.matches_ = [regex](const std::string& topic) {
    return RE2::FullMatch(topic, *regex);
  };
  return subscription;
}

bool Subscription::Includes(const std::string& topic) const {
  return is_pattern() ? matches_(topic) : std::binary_search(topics_.begin(), topics_.end(), topic);
}

}  // namespace inlog::internal
