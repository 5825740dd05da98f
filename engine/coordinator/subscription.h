// The topics that a member wants: a list, or a pattern.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace inlog::internal {

// A value that says whether a topic's name is subscribed to. It does not know which topics exist.
class Subscription {
 public:
  Subscription() = default;
  explicit Subscription(std::vector<std::string> topics);
  static absl::StatusOr<Subscription> Pattern(std::string_view pattern);

  bool is_pattern() const { return matches_ != nullptr; }
  // Sorted. Empty for a pattern.
  const std::vector<std::string>& topics() const { return topics_; }
  bool Includes(const std::string& topic) const;

 private:
  std::vector<std::string> topics_;
  std::function<bool(const std::string&)> matches_;
};

}  // namespace inlog::internal
