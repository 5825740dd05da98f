// Reading a store from outside its task.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "inlog/streams/processor.h"
#include "inlog/streams/windows.h"

namespace inlog::streams {
namespace internal {

class Query {
 public:
  using WindowVisitor = std::function<void(const void* key, Window window, const void* value)>;

  virtual ~Query() = default;
  virtual absl::Status Get(const void* key, const RowVisitor& visit) const = 0;
  virtual absl::Status Range(const void* first, const void* last, size_t limit,
                             const RowVisitor& visit) const = 0;
  virtual absl::Status Prefix(std::string_view prefix, size_t limit,
                              const RowVisitor& visit) const = 0;
  virtual absl::Status FetchAll(int64_t from_ms, int64_t to_ms, size_t limit,
                                const WindowVisitor& visit) const = 0;
  virtual absl::Status Fetch(const void* key, int64_t from_ms, int64_t to_ms,
                             const WindowVisitor& visit) const = 0;
};

}  // namespace internal

// Reads only committed state. Partitions commit independently, so a read of several is not a
// snapshot of one moment. A call fails with kNotAssigned if it needs a partition that this instance
// is not running: before the store is restored, during a rebalance, when another instance has the
// partition, or after Stop.
//
// Safe to call from any thread. It may outlive its Application.
template <typename K, typename V>
class StoreReader {
 public:
  explicit StoreReader(std::shared_ptr<const internal::Query> query) : query_(std::move(query)) {}

  // Needs the partition that the key hashes to. If the key is not there, Get also searches the
  // other partitions that this instance runs.
  absl::StatusOr<std::optional<V>> Get(const K& key) const {
    std::vector<std::pair<K, V>> rows;
    const absl::Status read = query_->Get(internal::Erase(key), internal::Collecting(rows));
    if (!read.ok()) return read;
    return rows.empty() ? std::optional<V>() : std::optional<V>(std::move(rows.front().second));
  }

  // As KeyValueStore::Range. Needs every partition.
  absl::StatusOr<std::vector<std::pair<K, V>>> Range(const std::optional<K>& first,
                                                     const std::optional<K>& last,
                                                     size_t limit = SIZE_MAX) const {
    std::vector<std::pair<K, V>> rows;
    const absl::Status read = query_->Range(internal::Erase(first), internal::Erase(last), limit,
                                            internal::Collecting(rows));
    if (!read.ok()) return read;
    return rows;
  }

  // As KeyValueStore::Prefix. Needs every partition.
  absl::StatusOr<std::vector<std::pair<K, V>>> Prefix(std::string_view prefix,
                                                      size_t limit = SIZE_MAX) const {
    std::vector<std::pair<K, V>> rows;
    const absl::Status read = query_->Prefix(prefix, limit, internal::Collecting(rows));
    if (!read.ok()) return read;
    return rows;
  }

 private:
  std::shared_ptr<const internal::Query> query_;
};

// Like StoreReader, for the store of a windowed aggregate.
template <typename K, typename V>
class WindowReader {
 public:
  explicit WindowReader(std::shared_ptr<const internal::Query> query) : query_(std::move(query)) {}

  // The key's open and retained windows that cover any time from `from_ms` to `to_ms`, both
  // included, in the order of their starts. It finds the key as StoreReader::Get does.
  absl::StatusOr<std::vector<std::pair<Window, V>>> Fetch(const K& key, int64_t from_ms = 0,
                                                          int64_t to_ms = INT64_MAX) const {
    std::vector<std::pair<Window, V>> rows;
    const absl::Status read =
        query_->Fetch(internal::Erase(key), from_ms, to_ms,
                      [&](const void* /*key*/, Window window, const void* value) {
                        rows.emplace_back(window, internal::As<V>(value));
                      });
    if (!read.ok()) return read;
    return rows;
  }

  // Like Fetch, for all keys. The order is by the windows' ends, then their starts, then the keys'
  // bytes, and the result has the first `limit` rows. Needs every partition. A session that grows
  // and closes during the call can appear with both its old and its new bounds.
  absl::StatusOr<std::vector<std::pair<Windowed<K>, V>>> FetchAll(int64_t from_ms = 0,
                                                                  int64_t to_ms = INT64_MAX,
                                                                  size_t limit = SIZE_MAX) const {
    std::vector<std::pair<Windowed<K>, V>> rows;
    const absl::Status read = query_->FetchAll(
        from_ms, to_ms, limit, [&](const void* key, Window window, const void* value) {
          rows.emplace_back(Windowed<K>{internal::As<K>(key), window}, internal::As<V>(value));
        });
    if (!read.ok()) return read;
    return rows;
  }

 private:
  std::shared_ptr<const internal::Query> query_;
};

}  // namespace inlog::streams
