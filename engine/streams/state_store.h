#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "inlog/store.h"
#include "streams/rows.h"

namespace inlog::streams::internal {

// One task's partition of a store: a cache of rows over a Store that holds only committed rows.
// Changes stay in the cache until a commit, so a row that changes many times is written once, and
// the changes of the current step can be undone.
class StateStore {
 public:
  // Returns false to stop. It must not call the store.
  using Visitor = std::function<bool(std::string_view key, RowValue value)>;

  // `cache_bytes` is the total size of the thread's caches. The store adds its own size to it.
  StateStore(std::string name, std::shared_ptr<Store> committed, bool is_empty,
             size_t row_bytes_max, size_t& cache_bytes);
  StateStore(const StateStore&) = delete;
  StateStore& operator=(const StateStore&) = delete;
  ~StateStore() { total_bytes_ -= bytes_; }

  // These throw. A returned value is valid until the next call.
  std::optional<RowValue> Get(std::string_view key);
  void Put(std::string_view key, RowValue value);
  void Delete(std::string_view key) { Change(key).state = State::kAbsent; }
  void Scan(const KeyRange& range, const Visitor& visit);
  std::vector<Row> Read(const KeyRange& range, size_t limit = SIZE_MAX);
  // The first failure to read the committed rows. It stays set even if a processor has caught the
  // exception.
  const absl::Status& status() const { return status_; }

  // One of these ends each step.
  void Keep() { undo_size_ = 0; }
  void Undo();

  bool dirty() const { return !dirty_.empty(); }
  // Returns the changes since the last call, sorted by key. The store must not be used until they
  // have been written to committed().
  std::vector<StoreWrite> TakeChanges();
  // Needs !dirty().
  void EmptyCache();
  const std::shared_ptr<Store>& committed() const { return committed_; }

 private:
  enum class State : uint8_t { kUnknown, kAbsent, kPresent };

  struct Entry {
    std::string key{};
    std::string value{};
    int64_t timestamp_ms = 0;
    State state = State::kUnknown;
    bool dirty = false;
    bool may_be_committed = true;
    // A scan has found the row deleted, and removed the entry from sorted_.
    bool unlisted = false;
  };
  // Hashes and compares entries by their keys.
  struct ByKey {
    using is_transparent = void;

    static std::string_view Key(std::string_view key) { return key; }
    static std::string_view Key(const Entry* entry) { return entry->key; }
    size_t operator()(const auto& a) const { return std::hash<std::string_view>()(Key(a)); }
    bool operator()(const auto& a, const auto& b) const { return Key(a) == Key(b); }
  };
  struct Before {
    Entry* entry = nullptr;
    std::string value{};
    int64_t timestamp_ms = 0;
    State state = State::kUnknown;
    bool dirty = false;
  };

  Entry& Find(std::string_view key);
  // Leaves the entry's value empty.
  Entry& Change(std::string_view key);
  void Relist(Entry& entry);
  void Load(Entry& entry);
  void Check(const absl::Status& read);
  void Grow(size_t bytes) {
    bytes_ += bytes;
    total_bytes_ += bytes;
  }

  const std::string name_;
  const std::shared_ptr<Store> committed_;
  const size_t row_bytes_max_;
  size_t& total_bytes_;
  size_t bytes_ = 0;
  absl::Status status_;

  std::deque<Entry> entries_;
  absl::flat_hash_set<Entry*, ByKey, ByKey> index_;
  // The cache has every row, so a miss needs no read.
  bool complete_;
  std::vector<Entry*> dirty_;
  // The first sorted_count_ entries of dirty_, except the unlisted ones. Only scans update this
  // map, so other calls do not pay for sorting.
  std::map<std::string_view, Entry*> sorted_;
  size_t sorted_count_ = 0;
  // The elements past undo_size_ are kept so that their memory can be reused.
  std::vector<Before> undo_;
  size_t undo_size_ = 0;
};

// For Storage::kMemory.
std::shared_ptr<Store> NewMemoryStore();

}  // namespace inlog::streams::internal
