#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "inlog/store.h"
#include "streams/key_filter.h"
#include "streams/rows.h"

namespace inlog::streams::internal {

// One task's partition of a store: a cache of rows over a Store that holds only committed rows.
// Changes stay in the cache until a commit, so a row that changes many times is written once, and
// the changes of the current step can be undone.
//
// Reading the Store costs as much as ten records. So nothing is read while the cache has every row,
// and otherwise a filter of the committed keys answers for those that are new.
class StateStore {
 public:
  // Returns false to stop. It must not call the store.
  using Visitor = std::function<bool(std::string_view key, RowValue value)>;

  // `cache_bytes` is the total size of the thread's caches. The store adds its own size to it, and
  // reads rows before they are needed only while the total stays well below `cache_bytes_max`.
  StateStore(std::string name, std::shared_ptr<Store> committed, bool is_empty,
             size_t row_bytes_max, size_t& cache_bytes, size_t cache_bytes_max = 0);
  StateStore(const StateStore&) = delete;
  StateStore& operator=(const StateStore&) = delete;
  ~StateStore() { total_bytes_ -= bytes_; }

  // These throw. A returned value is valid until the next call.
  std::optional<RowValue> Get(std::string_view key);
  void Put(std::string_view key, RowValue value);
  void Delete(std::string_view key);
  void Scan(const KeyRange& range, const Visitor& visit);
  std::vector<Row> Read(const KeyRange& range, size_t limit = SIZE_MAX);
  // The first failure to read the committed rows. It stays set even if a processor has caught the
  // exception.
  const absl::Status& status() const { return status_; }

  // One of these ends each step.
  void Keep() {
    if (has_deleted_) DropShortLived();
    undo_size_ = 0;
  }
  void Undo();

  bool dirty() const { return !dirty_.empty(); }
  // Returns the changes since the last call, sorted by key. The store must not be used until they
  // have been written to committed().
  std::vector<StoreWrite> TakeChanges();
  // Needs !dirty().
  void EmptyCache();
  const std::shared_ptr<Store>& committed() const { return committed_; }

 private:
  static constexpr uint32_t kClean = UINT32_MAX;

  struct Key {
    std::string_view bytes;
    size_t hash = std::hash<std::string_view>()(bytes);
  };
  struct Entry {
    std::string_view key() const { return {key_bytes.data(), key_bytes.size()}; }

    // The keys of windows and joins fit without an allocation, if the record's own key is short.
    absl::InlinedVector<char, 40> key_bytes{};
    std::string value{};
    size_t hash = 0;
    int64_t timestamp_ms = 0;
    // Its place in dirty_.
    uint32_t place = kClean;
    bool present = false;
    bool may_be_committed = false;
  };
  // Hashes and compares entries by their keys.
  struct ByKey {
    using is_transparent = void;

    size_t operator()(const Key& key) const { return key.hash; }
    size_t operator()(const Entry* entry) const { return entry->hash; }
    bool operator()(const Entry* a, const Entry* b) const { return a == b; }
    bool operator()(const Entry* entry, const Key& key) const { return entry->key() == key.bytes; }
  };
  using Sorted = absl::btree_map<std::string_view, Entry*, KeyOrder>;
  // The rows of some tags come and go in the order of their keys. In a tree of their own, they need
  // no search.
  using SortedByTag = std::map<uint8_t, Sorted>;
  struct Before {
    Entry* entry = nullptr;
    std::string value{};
    int64_t timestamp_ms = 0;
    bool present = false;
    bool dirty = false;
    bool cached = false;
  };
  // What is known of the committed rows while the cache lacks some. A pass over them, which goes on
  // bit by bit as reads occur, fills the filter. So do the commits.
  struct Survey {
    KeyFilter filter{};
    // The filter has every committed key before this one. Unset: it has them all.
    std::optional<std::string> next = "";
    size_t reads = 0;
    // What the rows that the pass has seen would take in the cache.
    size_t bytes = 0;
    size_t deletions = 0;
  };

  static void Prefetch(const Entry* entry) {
    __builtin_prefetch(entry);
    __builtin_prefetch(&entry->place);
  }
  Entry* Cached(const Key& key);
  bool MayBeCommitted(const Key& key) const;
  // The new entry is clean and absent.
  Entry& Insert(const Key& key, bool may_be_committed);
  Entry& Load(const Key& key, std::optional<std::string_view> stored);
  void Drop(Entry& entry);
  void DropShortLived();
  // Null deletes.
  void Change(std::string_view key, const RowValue* value);
  void SetPresent(Entry& entry, bool present);
  void MarkClean(Entry& entry);
  // Call this for each read of committed_ that a survey could have saved. It may load every row.
  void AdvanceSurvey();
  void Check(const absl::Status& read);
  // A difference of sizes may wrap round, and then subtracts.
  void Grow(size_t bytes) {
    bytes_ += bytes;
    total_bytes_ += bytes;
  }

  const std::string name_;
  const std::shared_ptr<Store> committed_;
  const size_t row_bytes_max_;
  const size_t total_bytes_max_;
  size_t& total_bytes_;
  size_t bytes_ = 0;
  absl::Status status_;

  std::deque<Entry> entries_;
  // The entries that were dropped. They still count towards bytes_.
  std::vector<Entry*> spare_;
  absl::flat_hash_set<Entry*, ByKey, ByKey> index_;
  // What Get found last, which is often changed next.
  Entry* last_ = nullptr;
  // Unset while the cache has every row.
  std::optional<Survey> survey_;
  std::vector<Entry*> dirty_;
  // The present entries. Unset until a scan, so that other stores do not pay for sorting.
  std::optional<SortedByTag> sorted_;
  // The elements past undo_size_ are kept so that their memory can be reused.
  std::vector<Before> undo_;
  size_t undo_size_ = 0;
  bool has_deleted_ = false;
};

// For Storage::kMemory.
std::shared_ptr<Store> NewMemoryStore();

}  // namespace inlog::streams::internal
