#include "common/reporter.h"

#include <algorithm>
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
               .message = Formatted("%s threw %s", what, thrown)};
}

}  // namespace

Reporter::Reporter(Scheduler& clock, CallbackThreads& threads,
                   std::function<void(const Event&)> on_event, std::shared_ptr<Changes> changes)
    : clock_(clock),
      on_event_(std::move(on_event)),
      queue_(on_event_ ? threads.NewQueue(nullptr) : nullptr),
      changes_(std::move(changes)) {}

void Reporter::Report(Event event) {
  if (!Remember(event)) return;
  if (changes_ != nullptr && event.severity > absl::LogSeverity::kInfo)
    changes_->Note(Changes::kHealth);
  if (queue_ == nullptr) return;
  if (++waiting_ > kWaitingMax) {
    ++dropped_;
    --waiting_;
    return;
  }
  queue_->Post([this, event = std::move(event)] { Deliver(event); });
}

void Reporter::Deliver(const Event& event) {
  // If on_event throws, it is not told so, because that could repeat for ever.
  if (std::optional<Event> thrown = Catch("on_event", [&] { on_event_(event); })) Remember(*thrown);
  if (--waiting_ > kWaitingMax / 2 || dropped_ == 0) return;
  Report({.kind = Event::Kind::kEventsDropped,
          .message = Formatted("%d events were dropped, because on_event was too slow",
                               dropped_.exchange(0))});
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

std::vector<Event> Reporter::recent(absl::LogSeverity severity_min) const {
  std::vector<Event> events;
  const ScopedLock lock(mutex_);
  for (const Event& event : severity_min == absl::LogSeverity::kInfo ? recent_ : recent_problems_) {
    if (event.severity >= severity_min) events.push_back(event);
  }
  return events;
}

bool Reporter::Remember(Event& event) {
  constexpr size_t kRecentMax = 256;
  const auto add = [&](std::deque<Event>& events) {
    events.push_back(event);
    if (events.size() > kRecentMax) events.pop_front();
  };
  event.time = clock_.WallTime();
  const ScopedLock lock(mutex_);
  // Each read of a damaged range finds it again.
  const bool recurs =
      event.kind == Event::Kind::kDamage || event.kind == Event::Kind::kBackgroundError;
  if (recurs && std::ranges::count(recent_problems_, event.message, &Event::message) > 0)
    return false;
  add(recent_);
  if (event.severity > absl::LogSeverity::kInfo) add(recent_problems_);
  return true;
}

}  // namespace inlog::internal
