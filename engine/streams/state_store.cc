#include "streams/state_store.h"

#include <algorithm>

#include "base/check.h"
#include "base/hash_tables.h"
#include "streams/errors.h"

namespace inlog::streams::internal {

KeyRange KeysBetween(const Codec& keys, const void* first, const void* last) {
  KeyRange range = RestOfTag({kKeyTag});
  if (first != nullptr) range.first += BytesOf(keys, first);
  if (last != nullptr)
    range.limit = RowWriter().Start(kKeyTag).Bytes(BytesOf(keys, last)).Byte('\0').Take();
  return range;
}

StateStore::StateStore(std::string name, std::shared_ptr<Store> committed, bool is_empty,
                       size_t row_bytes_max, size_t& cache_bytes)
    : name_(std::move(name)),
      committed_(std::move(committed)),
      row_bytes_max_(row_bytes_max),
      total_bytes_(cache_bytes),
      complete_(is_empty) {}

StateStore::Entry& StateStore::Find(std::string_view key) {
  if (const auto found = index_.find(key); found != index_.end()) return **found;
  inlog::internal::MakeRoomForOneMore(index_);
  Entry& entry = entries_.emplace_back();
  entry.key = key;
  if (complete_) entry.state = State::kAbsent;
  entry.may_be_committed = !complete_;
  // The factor covers the entry's share of the index, and what a commit builds from the entry.
  Grow(2 * sizeof(Entry) + key.size());
  index_.insert(&entry);
  return entry;
}

void StateStore::Check(const absl::Status& read) {
  if (read.ok()) return;
  status_.Update(read);
  Throw(read);
}

void StateStore::Load(Entry& entry) {
  INLOG_DCHECK(!complete_ && !entry.dirty);
  const absl::StatusOr<std::optional<std::string>> stored = committed_->Get(entry.key);
  Check(stored.status());
  entry.may_be_committed = stored->has_value();
  entry.state = entry.may_be_committed ? State::kPresent : State::kAbsent;
  if (!entry.may_be_committed) return;
  const RowValue value = RowValue::Parse(**stored);
  entry.value = value.bytes;
  entry.timestamp_ms = value.timestamp_ms;
  Grow(value.bytes.size());
}

std::optional<RowValue> StateStore::Get(std::string_view key) {
  Entry& entry = Find(key);
  if (entry.state == State::kUnknown) Load(entry);
  if (entry.state == State::kAbsent) return std::nullopt;
  return RowValue{entry.value, entry.timestamp_ms};
}

StateStore::Entry& StateStore::Change(std::string_view key) {
  Entry& entry = Find(key);
  if (undo_size_ == undo_.size()) undo_.emplace_back();
  Before& before = undo_[undo_size_++];
  before.entry = &entry;
  before.timestamp_ms = entry.timestamp_ms;
  before.state = entry.state;
  before.dirty = std::exchange(entry.dirty, true);
  if (!before.dirty) dirty_.push_back(&entry);
  INLOG_DCHECK(entry.value.size() <= bytes_ && bytes_ <= total_bytes_);
  bytes_ -= entry.value.size();
  total_bytes_ -= entry.value.size();
  before.value.swap(entry.value);
  entry.value.clear();
  // Otherwise a small value would keep the memory of an earlier large one, uncounted.
  if (entry.value.capacity() > 2 * before.value.size() + 32) entry.value.shrink_to_fit();
  return entry;
}

void StateStore::Relist(Entry& entry) {
  if (std::exchange(entry.unlisted, false)) sorted_.emplace(entry.key, &entry);
}

void StateStore::Put(std::string_view key, RowValue value) {
  if (const size_t size = key.size() + kNumberBytes + value.bytes.size(); size > row_bytes_max_) {
    Throw(Error(Reason::kRecordTooLarge,
                "a row of the store %s has %d bytes, and its changelog's max.message.bytes is %d",
                Quote(name_), size, row_bytes_max_));
  }
  Entry& entry = Change(key);
  Relist(entry);
  entry.value.append(value.bytes);
  entry.timestamp_ms = value.timestamp_ms;
  entry.state = State::kPresent;
  Grow(value.bytes.size());
}

void StateStore::Undo() {
  while (undo_size_ > 0) {
    Before& before = undo_[--undo_size_];
    Entry& entry = *before.entry;
    Grow(before.value.size() - entry.value.size());  // Wraps round to a subtraction.
    entry.value.swap(before.value);
    entry.timestamp_ms = before.timestamp_ms;
    entry.state = before.state;
    entry.dirty = before.dirty;
    Relist(entry);
    if (entry.dirty) continue;
    INLOG_CHECK(!dirty_.empty() && dirty_.back() == &entry);
    dirty_.pop_back();
    sorted_count_ = std::min(sorted_count_, dirty_.size());
    sorted_.erase(entry.key);
  }
}

void StateStore::Scan(const KeyRange& range, const Visitor& visit) {
  for (; sorted_count_ < dirty_.size(); ++sorted_count_)
    sorted_.emplace(dirty_[sorted_count_]->key, dirty_[sorted_count_]);
  auto next = sorted_.lower_bound(range.first);
  bool more = true;
  const auto take_dirty = [&] {
    Entry& entry = *next->second;
    INLOG_DCHECK(entry.dirty && !entry.unlisted);
    if (entry.state == State::kPresent) {
      ++next;
      more = visit(entry.key, {entry.value, entry.timestamp_ms});
    } else {
      // Unlist the deleted row, so that no later scan passes over it.
      entry.unlisted = true;
      next = sorted_.erase(next);
    }
  };
  Check(committed_->ScanRange(range, [&](std::string_view key, std::string_view stored) {
    while (more && next != sorted_.end() && next->first <= key) take_dirty();
    if (!more) return false;
    const auto cached = index_.find(key);
    if (cached == index_.end() || !(*cached)->dirty) more = visit(key, RowValue::Parse(stored));
    return more;
  }));
  while (more && next != sorted_.end() && !range.EndsBefore(next->first)) take_dirty();
}

std::vector<Row> StateStore::Read(const KeyRange& range, size_t limit) {
  std::vector<Row> rows;
  if (limit == 0) return rows;
  Scan(range, [&](std::string_view key, RowValue value) {
    rows.push_back({std::string(key), std::string(value.bytes), value.timestamp_ms});
    return rows.size() < limit;
  });
  return rows;
}

std::vector<StoreWrite> StateStore::TakeChanges() {
  // A commit comes only between steps.
  INLOG_CHECK(undo_size_ == 0);
  // Sorted rows go into RocksDB several times as fast. The first bytes of the keys decide most
  // comparisons, without reading the entries.
  struct Place {
    uint64_t high;
    uint64_t low;
    Entry* entry;
  };
  std::vector<Place> order;
  order.reserve(dirty_.size());
  for (Entry* entry : dirty_) {
    std::array<char, 2 * kNumberBytes> start{};
    entry->key.copy(start.data(), start.size());
    RowReader reader({start.data(), start.size()});
    order.push_back(
        {static_cast<uint64_t>(reader.Number()), static_cast<uint64_t>(reader.Number()), entry});
  }
  std::sort(order.begin(), order.end(), [](const Place& a, const Place& b) {
    if (a.high != b.high) return a.high < b.high;
    return a.low != b.low ? a.low < b.low : a.entry->key < b.entry->key;
  });
  dirty_.clear();
  sorted_.clear();
  sorted_count_ = 0;

  std::vector<StoreWrite> writes;
  writes.reserve(order.size() + 1);
  for (const Place& place : order) {
    Entry& entry = *place.entry;
    INLOG_DCHECK(entry.dirty && entry.state != State::kUnknown);
    entry.dirty = entry.unlisted = false;
    const bool present = entry.state == State::kPresent;
    if (!std::exchange(entry.may_be_committed, present) && !present) continue;
    StoreWrite& write = writes.emplace_back();
    write.key = entry.key;
    if (present) write.value = RowWriter().Number(entry.timestamp_ms).Bytes(entry.value).Take();
  }
  return writes;
}

void StateStore::EmptyCache() {
  INLOG_CHECK(!dirty() && undo_size_ == 0);
  complete_ &= entries_.empty();
  index_.clear();
  entries_.clear();
  undo_.clear();
  total_bytes_ -= std::exchange(bytes_, 0);
}

}  // namespace inlog::streams::internal
