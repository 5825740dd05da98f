#include "common/reporter.h"

#include <exception>

#include "base/errors.h"

namespace inlog::internal {
namespace {

std::optional<Event> Catch(std::string_view what, absl::FunctionRef<void()> callback) {
  CheckNoLockHeld();
  std::string thrown;
  try {
    callback();
    return std::nullopt;
  } catch (const std::exception& exception) {
    thrown = Quoted(exception.what());
  } catch (...) {
    thrown = "something that is not a std::exception";
  }
  return Event{.kind = Event::Kind::kCallbackFailed,
               .message = absl::StrFormat("%s threw %s", what, thrown)};
}

}  // namespace

void Reporter::Report(Event event) {
  if (!Remember(event) || !on_event_) return;
  delivery_.Post([this, event = std::move(event)] {
    // If on_event throws, it is not told so, because that could repeat for ever.
    if (const auto thrown = Catch("on_event", [&] { on_event_(event); })) Remember(*thrown);
  });
}

void Reporter::ReportFailure(Event::Kind kind, std::optional<TopicPartition> partition,
                             const absl::Status& cause) {
  {
    const ScopedLock lock(mutex_);
    health_.Update(cause);
  }
  Report(
      {.kind = kind, .partition = std::move(partition), .message = std::string(MessageOf(cause))});
}

void Reporter::ReportRetry(const absl::Status& cause) {
  Report({.kind = Event::Kind::kBackgroundError, .message = std::string(MessageOf(cause))});
}

bool Reporter::RunCallback(std::string_view what, absl::FunctionRef<void()> callback) {
  std::optional<Event> thrown = Catch(what, callback);
  if (!thrown) return true;
  Report(*std::move(thrown));
  return false;
}

absl::Status Reporter::health() const {
  const ScopedLock lock(mutex_);
  return health_;
}

std::vector<Event> Reporter::recent() const {
  const ScopedLock lock(mutex_);
  return {recent_.begin(), recent_.end()};
}

bool Reporter::Remember(const Event& event) {
  constexpr size_t kRecentMax = 256;
  const ScopedLock lock(mutex_);
  // Each read of a damaged range finds it again.
  const bool recurs =
      event.kind == Event::Kind::kDamage || event.kind == Event::Kind::kBackgroundError;
  for (const Event& earlier : recent_) {
    if (recurs && earlier.message == event.message) return false;
  }
  if (recent_.size() == kRecentMax) recent_.pop_front();
  recent_.push_back(event);
  return true;
}

}  // namespace inlog::internal
