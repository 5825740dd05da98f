#include "testing/trace.h"

#include "absl/strings/str_format.h"
#include "format/crc32c.h"
#include "testing/rng.h"

namespace inlog::internal {

void Trace::SetRunning(Instant now, uint64_t task_id, std::string_view task_name) {
  constexpr int64_t kMicrosPerSecond = 1'000'000;
  const ScopedLock lock(mutex_);
  Hash(static_cast<uint64_t>(now.nanos));
  Hash(task_id);
  if (!sink_) return;
  const int64_t micros = now.nanos / 1000;
  stamp_ = absl::StrFormat("%5d.%06d  %-20s ", micros / kMicrosPerSecond, micros % kMicrosPerSecond,
                           task_name);
}

void Trace::Add(std::string_view what, std::string_view subject,
                std::initializer_list<uint64_t> numbers, std::string_view bytes) {
  const ScopedLock lock(mutex_);
  Hash(what);
  Hash(subject);
  Hash(bytes);
  for (const uint64_t number : numbers) Hash(number);
  if (!sink_) return;
  std::string line = stamp_ + std::string(what);
  if (!subject.empty()) absl::StrAppendFormat(&line, " %s", subject);
  for (const uint64_t number : numbers) absl::StrAppendFormat(&line, " %d", number);
  sink_(line);
}

void Trace::AddRarePath(std::string_view name) {
  Add("rare path:", name);
  const ScopedLock lock(mutex_);
  ++rare_paths_[std::string(name)];
}

void Trace::DropSink() {
  const ScopedLock lock(mutex_);
  sink_ = nullptr;
}

uint64_t Trace::hash() const {
  const ScopedLock lock(mutex_);
  return hash_;
}

std::map<std::string, int64_t> Trace::rare_paths() const {
  const ScopedLock lock(mutex_);
  return rare_paths_;
}

void Trace::Hash(uint64_t number) { hash_ = Mix(hash_ + number + 1); }

void Trace::Hash(std::string_view bytes) {
  if (!bytes.empty()) Hash((uint64_t{bytes.size()} << 32U) | Crc32c(bytes));
}

}  // namespace inlog::internal
