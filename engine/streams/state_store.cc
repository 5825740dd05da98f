#include "streams/state_store.h"

#include <algorithm>

#include "base/check.h"
#include "base/hash_tables.h"
#include "streams/errors.h"

namespace inlog::streams::internal {
namespace {

// An entry, its share of the indexes, and what a commit builds from it.
constexpr size_t kEntryBytes = 208;
// A step of a survey takes about as long as the reads that lead to it.
constexpr size_t kReadsPerSurveyStep = 32;
constexpr size_t kSurveyStepBytes = size_t{128} << 10;
constexpr size_t kPrefetchDistance = 12;

uint8_t TagOf(std::string_view key) { return key.empty() ? 0 : static_cast<uint8_t>(key.front()); }

}  // namespace

KeyRange KeysBetween(const Codec& keys, const void* first, const void* last) {
  KeyRange range = RestOfTag({kKeyTag});
  if (first != nullptr) range.first += BytesOf(keys, first);
  if (last != nullptr)
    range.limit = RowWriter().Start(kKeyTag).Bytes(BytesOf(keys, last)).Byte('\0').Take();
  return range;
}

StateStore::StateStore(std::string name, std::shared_ptr<Store> committed, bool is_empty,
                       size_t row_bytes_max, size_t& cache_bytes, size_t cache_bytes_max)
    : name_(std::move(name)),
      committed_(std::move(committed)),
      row_bytes_max_(row_bytes_max),
      total_bytes_max_(cache_bytes_max),
      total_bytes_(cache_bytes) {
  if (!is_empty) survey_ = Survey();
}

StateStore::Entry* StateStore::Cached(const Key& key) {
  const auto found = index_.find(key);
  return found != index_.end() ? *found : nullptr;
}

bool StateStore::MayBeCommitted(const Key& key) const {
  return survey_ &&
         ((survey_->next && key.bytes >= *survey_->next) || survey_->filter.MayHave(key.hash));
}

StateStore::Entry& StateStore::Insert(const Key& key, bool may_be_committed) {
  inlog::internal::MakeRoomForOneMore(index_);
  if (spare_.empty()) {
    spare_.push_back(&entries_.emplace_back());
    Grow(kEntryBytes);
  }
  Entry& entry = *spare_.back();
  if (spare_.size() > 1) Prefetch(spare_[spare_.size() - 2]);
  const size_t old_bytes = entry.key().size() + entry.value.size();
  entry.key_bytes = {key.bytes.begin(), key.bytes.end()};
  entry.value.clear();
  Grow(key.bytes.size() - old_bytes);
  spare_.pop_back();
  entry.hash = key.hash;
  entry.may_be_committed = may_be_committed;
  index_.insert(&entry);
  return entry;
}

StateStore::Entry& StateStore::Load(const Key& key, std::optional<std::string_view> stored) {
  const RowValue row = RowValue::Parse(stored.value_or(""));
  std::string value(row.bytes);
  Entry& entry = Insert(key, stored.has_value());
  entry.value.swap(value);
  entry.timestamp_ms = row.timestamp_ms;
  Grow(row.bytes.size());
  SetPresent(entry, stored.has_value());
  return entry;
}

void StateStore::Drop(Entry& entry) {
  INLOG_DCHECK(!entry.present && entry.place == kClean);
  spare_.push_back(&entry);
  index_.erase(&entry);
  last_ = nullptr;
}

// A row that comes and goes between two commits leaves no trace.
void StateStore::DropShortLived() {
  has_deleted_ = false;
  for (const Before& before : std::span(undo_).first(undo_size_)) {
    Entry& entry = *before.entry;
    if (entry.present || entry.may_be_committed || entry.place == kClean) continue;
    MarkClean(entry);
    Drop(entry);
  }
}

void StateStore::SetPresent(Entry& entry, bool present) {
  if (std::exchange(entry.present, present) == present || !sorted_) return;
  try {
    Sorted& rows = (*sorted_)[TagOf(entry.key())];
    if (present) {
      rows.emplace_hint(rows.end(), entry.key(), &entry);
    } else {
      rows.erase(rows.begin()->second == &entry ? rows.begin() : rows.find(entry.key()));
    }
  } catch (const std::bad_alloc&) {
    sorted_.reset();  // The next scan makes it again.
  }
}

void StateStore::MarkClean(Entry& entry) {
  INLOG_CHECK(entry.place < dirty_.size() && dirty_[entry.place] == &entry);
  dirty_.back()->place = entry.place;
  dirty_[entry.place] = dirty_.back();
  dirty_.pop_back();
  entry.place = kClean;
}

void StateStore::Check(const absl::Status& read) {
  if (read.ok()) return;
  status_.Update(read);
  Throw(read);
}

void StateStore::AdvanceSurvey() {
  Survey& survey = *survey_;
  if (!survey.next || ++survey.reads % kReadsPerSurveyStep != 0) return;
  const size_t limit = survey.bytes + kSurveyStepBytes;
  std::optional<std::string> next;
  Check(committed_->ScanRange({*survey.next}, [&](std::string_view key, std::string_view stored) {
    if (survey.bytes >= limit) next = key;
    survey.filter.Add(Key{key}.hash);
    survey.bytes += kEntryBytes + key.size() + stored.size();
    return !next;
  }));
  survey.next = std::move(next);
  // The rows may have grown since the pass saw them, so loading checks the size again.
  const auto fits = [&](size_t more) { return total_bytes_ + more <= total_bytes_max_ / 2; };
  if (survey.next || !fits(survey.bytes)) return;
  bool has_all = true;
  Check(committed_->ScanRange({}, [&](std::string_view row, std::string_view stored) {
    if (const Key key{row}; Cached(key) == nullptr) Load(key, stored);
    return has_all = fits(0);
  }));
  if (has_all) survey_.reset();
}

std::optional<RowValue> StateStore::Get(std::string_view key) {
  const Key hashed{key};
  if (survey_) survey_->filter.Prefetch(hashed.hash);
  last_ = Cached(hashed);
  if (last_ == nullptr && MayBeCommitted(hashed)) {
    const absl::StatusOr<std::optional<std::string>> stored = committed_->Get(key);
    Check(stored.status());
    last_ = &Load(hashed, *stored);
    if (!stored->has_value()) AdvanceSurvey();
  }
  if (last_ == nullptr || !last_->present) return std::nullopt;
  return RowValue{last_->value, last_->timestamp_ms};
}

void StateStore::Change(std::string_view key, const RowValue* value) {
  if (undo_size_ == undo_.size()) undo_.emplace_back();
  Before& before = undo_[undo_size_];
  // The new value is copied first, and then changes places with the old one.
  Overwrite(before.value, value != nullptr ? value->bytes : std::string_view());
  before.entry = last_;
  before.cached = true;
  if (last_ == nullptr || last_->key() != key) {
    const Key hashed{key};
    before.entry = Cached(hashed);
    before.cached = before.entry != nullptr;
    if (!before.cached) before.entry = &Insert(hashed, MayBeCommitted(hashed));
  }
  Entry& entry = *before.entry;
  before.timestamp_ms = entry.timestamp_ms;
  before.present = entry.present;
  before.dirty = entry.place != kClean;
  Grow(before.value.size() - entry.value.size());
  before.value.swap(entry.value);
  ++undo_size_;
  if (!before.dirty) {
    dirty_.push_back(&entry);
    entry.place = static_cast<uint32_t>(dirty_.size() - 1);
  }
  if (value != nullptr) entry.timestamp_ms = value->timestamp_ms;
  SetPresent(entry, value != nullptr);
}

void StateStore::Put(std::string_view key, RowValue value) {
  if (const size_t size = key.size() + kNumberBytes + value.bytes.size(); size > row_bytes_max_) {
    Throw(Error(Reason::kRecordTooLarge,
                "a row of the store %s has %d bytes, and its changelog's max.message.bytes is %d",
                Quote(name_), size, row_bytes_max_));
  }
  Change(key, &value);
}

void StateStore::Delete(std::string_view key) {
  has_deleted_ = true;
  Change(key, nullptr);
}

void StateStore::Undo() {
  while (undo_size_ > 0) {
    Before& before = undo_[--undo_size_];
    Entry& entry = *before.entry;
    Grow(before.value.size() - entry.value.size());
    entry.value.swap(before.value);
    entry.timestamp_ms = before.timestamp_ms;
    SetPresent(entry, before.present);
    if (!before.dirty && entry.place != kClean) MarkClean(entry);
    if (before.cached) continue;
    // Since the change, a survey may have passed over the committed row because of this entry.
    if (entry.may_be_committed && !survey_) survey_ = Survey();
    Drop(entry);
  }
}

void StateStore::Scan(const KeyRange& range, const Visitor& visit) {
  if (survey_) AdvanceSurvey();
  if (!sorted_) {
    SortedByTag sorted;
    for (Entry& entry : entries_) {
      if (entry.present) sorted[TagOf(entry.key())].emplace(entry.key(), &entry);
    }
    sorted_ = std::move(sorted);
  }
  auto tree = sorted_->lower_bound(TagOf(range.first));
  auto next = tree != sorted_->end() ? tree->second.lower_bound(range.first) : Sorted::iterator();
  const auto has_cached = [&] {
    while (tree != sorted_->end() && next == tree->second.end()) {
      if (++tree != sorted_->end()) next = tree->second.begin();
    }
    return tree != sorted_->end();
  };
  bool more = true;
  const auto take_cached = [&] {
    const Entry& entry = *(next++)->second;
    more = visit(entry.key(), {entry.value, entry.timestamp_ms});
  };
  if (survey_) {
    Check(committed_->ScanRange(range, [&](std::string_view key, std::string_view stored) {
      while (more && has_cached() && next->first <= key) take_cached();
      if (more && Cached({key}) == nullptr) more = visit(key, RowValue::Parse(stored));
      return more;
    }));
  }
  while (more && has_cached() && !range.EndsBefore(next->first)) take_cached();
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
    std::array<uint64_t, 4> start;
    Entry* entry;
  };
  std::vector<Place> order;
  order.reserve(dirty_.size());
  for (Entry* entry : dirty_) {
    if (order.size() + (2 * kPrefetchDistance) < dirty_.size())
      Prefetch(dirty_[order.size() + (2 * kPrefetchDistance)]);
    if (survey_ && order.size() + kPrefetchDistance < dirty_.size())
      survey_->filter.Prefetch(dirty_[order.size() + kPrefetchDistance]->hash);
    if (survey_ && entry->present) survey_->filter.Add(entry->hash);
    Place& place = order.emplace_back(Place{{}, entry});
    entry->key().copy(reinterpret_cast<char*>(place.start.data()), sizeof(place.start));
  }
  std::sort(order.begin(), order.end(), [](const Place& a, const Place& b) {
    for (size_t i = 0; i < a.start.size(); ++i) {
      if (a.start[i] != b.start[i]) return be64toh(a.start[i]) < be64toh(b.start[i]);
    }
    return a.entry->key() < b.entry->key();
  });
  dirty_.clear();

  std::vector<StoreWrite> writes;
  writes.reserve(order.size() + 1);
  for (const Place& place : order) {
    if (writes.size() + kPrefetchDistance < order.size())
      Prefetch(order[writes.size() + kPrefetchDistance].entry);
    Entry& entry = *place.entry;
    INLOG_DCHECK(entry.place != kClean && (entry.present || entry.may_be_committed));
    entry.place = kClean;
    entry.may_be_committed = entry.present;
    StoreWrite& write = writes.emplace_back();
    write.key = entry.key();
    if (entry.present) {
      std::string& value = write.value.emplace(kNumberBytes + entry.value.size(), '\0');
      std::ranges::copy(entry.value,
                        std::ranges::copy(BigEndian(entry.timestamp_ms), value.begin()).out);
    } else {
      Drop(entry);
      if (survey_) ++survey_->deletions;
    }
  }
  // A filter cannot forget keys, so it is made anew when many are gone. The rest may even fit into
  // the cache by then.
  if (survey_ && !survey_->next && survey_->deletions > survey_->filter.keys() / 2)
    survey_ = Survey();
  return writes;
}

void StateStore::EmptyCache() {
  INLOG_CHECK(!dirty() && undo_size_ == 0);
  if (!survey_ && !index_.empty()) {
    // Each further part of a filter costs a miss of the processor's cache for each new key. This
    // first part takes at most a quarter of what the entries did.
    Survey survey{KeyFilter(32 * index_.size()), std::nullopt};
    for (const Entry& entry : entries_) {
      if (entry.present) survey.filter.Add(entry.hash);
    }
    survey_ = std::move(survey);
  }
  const size_t size = index_.size();
  last_ = nullptr;
  sorted_.reset();
  index_.clear();
  spare_.clear();
  entries_.clear();
  undo_.clear();
  total_bytes_ -= std::exchange(bytes_, 0);
  // The cache will probably fill as far again.
  index_.reserve(size);
}

}  // namespace inlog::streams::internal
