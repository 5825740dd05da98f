#include "share/unfinished_records.h"

#include <algorithm>

#include "base/check.h"
#include "format/crc32c.h"
#include "format/murmur2.h"

namespace inlog::internal {
namespace {

// The key_hash of a record whose key is null. It has no place in any order.
constexpr uint64_t kNullKey = 1;

// The result is stored, so it must be the same on every machine. Two keys that collide only share
// one order.
uint64_t HashKey(const NullableBytes& key) {
  return key ? std::max((uint64_t{Crc32c(*key)} << 32) | Murmur2(*key), kNullKey + 1) : kNullKey;
}

UnfinishedRecords::Queue QueueOf(const LiveRange& range) {
  using enum UnfinishedRecords::Queue;
  if (range.is_dead_letter) return kDeadLetters;
  if (range.is_isolated()) return kIsolated;
  return range.is_suspect() ? kSuspects : kOrdinary;
}

template <typename Set>
void Include(Set& set, const typename Set::value_type& value, int sign) {
  const bool changed = sign > 0 ? set.insert(value).second : set.erase(value) == 1;
  INLOG_CHECK(changed);
}

}  // namespace

Instant UnfinishedRecords::next_deadline() const {
  return deadlines_.empty() ? Instant::Never() : deadlines_.begin()->first;
}

LiveRange* UnfinishedRecords::Front(Queue queue) {
  const std::set<Offset>& offsets = queues_[static_cast<size_t>(queue)];
  return offsets.empty() ? nullptr : &ranges_.at(*offsets.begin());
}

void UnfinishedRecords::Index(const LiveRange& range, int sign) {
  using enum UnfinishedRange::State;
  const Offset first = range.offsets.start;
  size_ += sign * range.size();
  if (range.state == kAvailable) {
    Include(queues_[static_cast<size_t>(QueueOf(range))], first, sign);
    available_ += sign * range.size();
  }
  if (range.state == kAcquired && range.is_suspect()) context_.suspects_acquired += sign;
  if (range.state == kAcquired && range.is_isolated()) context_.isolated_acquired += sign;
  if (range.deadline != Instant::Never()) Include(deadlines_, {range.deadline, first}, sign);
  changed_runs_.insert(first / ShareRecordsRow::kRun);
}

LiveRange& UnfinishedRecords::Add(LiveRange range) {
  INLOG_DCHECK(range.size() > 0);
  const Offset first = range.offsets.start;
  const auto at = ranges_.emplace_hint(ranges_.end(), first, std::move(range));
  INLOG_DCHECK(at == ranges_.begin() || std::prev(at)->second.offsets.end <= first);
  INLOG_DCHECK(std::next(at) == ranges_.end() || at->second.offsets.end <= std::next(at)->first);
  Index(at->second, 1);
  return at->second;
}

void UnfinishedRecords::OrderByKey(LiveRange& range, const NullableBytes& key) {
  INLOG_DCHECK(range.size() == 1 && range.state == UnfinishedRange::State::kAvailable);
  range.key_hash = HashKey(key);
  changed_runs_.insert(range.offsets.start / ShareRecordsRow::kRun);
  Enqueue(range);
}

void UnfinishedRecords::Enqueue(LiveRange& range) {
  using enum UnfinishedRange::State;
  UnfinishedRange::State state = kAvailable;
  if (range.key_hash > kNullKey) {
    const auto [last, is_first] = last_of_key_.try_emplace(range.key_hash, range.offsets.start);
    if (!is_first) {
      ranges_.at(std::exchange(last->second, range.offsets.start)).next_of_key =
          range.offsets.start;
      state = kBehindKey;
    }
  }
  if (state != range.state) Change(range, [&](LiveRange& same) { same.state = state; });
}

void UnfinishedRecords::RelinkKeys() {
  last_of_key_.clear();
  for (auto& [first, range] : ranges_) {
    range.next_of_key.reset();
    if (!context_.settings.order_by_key && range.key_hash != 0)
      Change(range, [](LiveRange& same) { same.key_hash = 0; });
    if (range.key_hash > kNullKey && range.state != UnfinishedRange::State::kBehindKey)
      last_of_key_[range.key_hash] = first;
  }
  for (auto& [first, range] : ranges_) {
    if (range.state == UnfinishedRange::State::kBehindKey) Enqueue(range);
  }
}

void UnfinishedRecords::Split(LiveRange& range, Offset end) {
  INLOG_DCHECK(end > range.offsets.start);
  if (end >= range.offsets.end) return;
  INLOG_CHECK(range.key_hash == 0);
  LiveRange rest = range;
  rest.offsets.start = end;
  rest.index += static_cast<size_t>(end - range.offsets.start);
  Change(range, [&](LiveRange& same) { same.offsets.end = end; });
  Add(std::move(rest));
}

void UnfinishedRecords::Change(LiveRange& range, Visit change) {
  Index(range, -1);
  change(range);
  Index(range, 1);
}

void UnfinishedRecords::Erase(const LiveRange& range) {
  Index(range, -1);
  ranges_.erase(Offset{range.offsets.start});
}

void UnfinishedRecords::Finish(LiveRange& range) {
  INLOG_DCHECK(range.state != UnfinishedRange::State::kBehindKey);
  if (range.next_of_key) {
    Change(ranges_.at(*range.next_of_key),
           [](LiveRange& next) { next.state = UnfinishedRange::State::kAvailable; });
  } else if (range.key_hash > kNullKey) {
    last_of_key_.erase(range.key_hash);
  }
  Erase(range);
}

int64_t UnfinishedRecords::Drop(OffsetRange offsets, Matches matches) {
  const int64_t dropped = ForEach(offsets, matches, [this](LiveRange& range) { Erase(range); });
  if (dropped > 0) RelinkKeys();
  return dropped;
}

int64_t UnfinishedRecords::ForEach(OffsetRange offsets, Matches matches, Visit visit) {
  if (offsets.start >= offsets.end) return 0;
  auto at = ranges_.upper_bound(offsets.start);
  if (at != ranges_.begin() && std::prev(at)->second.offsets.end > offsets.start) --at;
  int64_t matched = 0;
  while (at != ranges_.end() && at->first < offsets.end) {
    LiveRange& range = at->second;
    if (!matches(range)) {
      ++at;
    } else if (at->first < offsets.start) {
      Split(range, offsets.start);
      ++at;
    } else {
      Split(range, offsets.end);
      matched += range.size();
      ++at;
      visit(range);
    }
  }
  return matched;
}

void UnfinishedRecords::ForEachExpired(Visit visit) {
  while (next_deadline() <= context_.now) visit(ranges_.at(deadlines_.begin()->second));
}

}  // namespace inlog::internal
