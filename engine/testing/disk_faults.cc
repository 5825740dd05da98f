#include "testing/disk_faults.h"

#include <algorithm>
#include <limits>

#include "testing/file_tree.h"

namespace inlog::internal {
namespace {

using testing::DiskOp;

bool Matches(const testing::DiskPoint& point, DiskOp op, std::string_view path) {
  const bool op_matches = point.op == DiskOp::kAny || point.op == op ||
                          (point.op == DiskOp::kChange && op != DiskOp::kRead);
  return op_matches && IsUnder(path, point.path) && path.ends_with(point.suffix);
}

}  // namespace

void DiskFaults::Add(DiskFault fault, testing::DiskPoint point, int64_t times) {
  if (times > 0) rules_.push_back({fault, std::move(point), times});
}

void DiskFaults::LimitSpace(std::string path, uint64_t free_bytes) {
  std::erase_if(spaces_, [&](const Space& space) { return space.path == path; });
  // Limit the value, so that adding freed bytes later cannot overflow.
  free_bytes = std::min<uint64_t>(free_bytes, std::numeric_limits<int64_t>::max());
  spaces_.push_back({std::move(path), free_bytes});
}

void DiskFaults::AddDelay(std::string path, absl::Duration delay) {
  delays_.push_back({std::move(path), delay});
}

void DiskFaults::Heal(std::string_view path) {
  std::erase_if(rules_, [&](const Rule& rule) { return IsUnder(rule.point.path, path); });
  std::erase_if(spaces_, [&](const Space& space) { return IsUnder(space.path, path); });
  std::erase_if(hangs_, [&](const auto& point) { return IsUnder(point.path, path); });
  std::erase_if(delays_, [&](const Delay& delay) { return IsUnder(delay.path, path); });
}

DiskFault DiskFaults::Strike(DiskOp op, std::string_view path) {
  DiskFault worst = DiskFault::kNone;
  for (Rule& rule : rules_) {
    if (!Matches(rule.point, op, path) || rule.point.skip-- > 0) continue;
    worst = std::max(worst, rule.fault);
    --rule.times;
  }
  std::erase_if(rules_, [](const Rule& rule) { return rule.times == 0; });
  return worst;
}

bool DiskFaults::Hangs(DiskOp op, std::string_view path) const {
  return std::ranges::any_of(hangs_, [&](const auto& point) { return Matches(point, op, path); });
}

bool DiskFaults::IsAimedAt(DiskOp op, std::string_view path) const {
  return Hangs(op, path) || std::ranges::any_of(rules_, [&](const Rule& rule) {
           return Matches(rule.point, op, path);
         });
}

absl::Duration DiskFaults::SyncDelay(std::string_view path) const {
  absl::Duration total;
  for (const Delay& delay : delays_) {
    if (IsUnder(path, delay.path)) total += delay.delay;
  }
  return total;
}

uint64_t DiskFaults::FreeBytes(std::string_view path) const {
  uint64_t least = std::numeric_limits<uint64_t>::max();
  for (const Space& space : spaces_) {
    if (IsUnder(path, space.path)) least = std::min(least, space.free_bytes);
  }
  return least;
}

void DiskFaults::Account(std::string_view path, uint64_t size_before, uint64_t size_after) {
  for (Space& space : spaces_) {
    if (IsUnder(path, space.path)) space.free_bytes = space.free_bytes + size_before - size_after;
  }
}

}  // namespace inlog::internal
