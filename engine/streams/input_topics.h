#pragma once

#include <string>
#include <vector>

#include "streams/application_state.h"

namespace inlog::streams::internal {

// The topics to which one thread subscribes. They change if the topology has a pattern.
class InputTopics {
 public:
  explicit InputTopics(ApplicationContext& shared) : shared_(shared) {}

  // Lists the topics, and returns whether they have changed. If so, subscribe to names().
  absl::StatusOr<bool> Update();
  const std::vector<std::string>& names() const { return names_; }
  // When to call Update again. Never if there is no pattern.
  Instant due() const { return due_; }

  // Whether each topic that existed at `since` has reached the tasks that are to read it.
  bool AreAssigned(Instant since);

 private:
  bool GroupHasAll() const;

  ApplicationContext& shared_;
  std::vector<std::string> names_;
  bool is_listed_ = false;
  Instant due_ = Instant::Never();
  // What AreAssigned found last, and when.
  Instant checked_at_;
  bool is_current_ = false;
  bool is_assigned_ = false;
};

}  // namespace inlog::streams::internal
