// Finds one key's records in one replica's log. It relies on the KeyIndex for candidates, and
// checks each of them against the log.
#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "inlog/status.h"
#include "keys/key_index.h"

namespace inlog::internal {

struct FoundRecord {
  // Without the topic and the partition.
  RecordView view;
  // Keeps the view's bytes alive.
  std::shared_ptr<const void> owner;
  // The producer id, if the record's transaction is still open.
  std::optional<int64_t> open_producer;
};

// Calls `visit` for each record of `key` within the offsets of `lookup`, in its direction, until
// `visit` returns false. It leaves out aborted records. `lookup.count` is a guess at how many
// records are needed. `log_end` is as for KeyIndex::Find. A transaction counts as open unless its
// marker is before `markers_end`. May wait.
//
// Fails with kClosed if the log's files were replaced meanwhile. The records that were visited must
// then be discarded, and another search can succeed.
absl::Status SearchKey(const ReplicaLog& log, std::string_view key, KeyLookup lookup,
                       Offset log_end, Offset markers_end,
                       absl::FunctionRef<bool(FoundRecord&)> visit);

// Decides whether a search that failed should be repeated.
class SearchRetries {
 public:
  // `generation` is the partition's, from before the search.
  bool Allow(const ReadablePartition& partition, ReadablePartition::Generation generation,
             const absl::Status& failure) {
    return partition.generation() != generation ||
           (ReasonOf(failure) == Reason::kClosed && ++replaced_ <= 8);
  }

 private:
  int replaced_ = 0;
};

}  // namespace inlog::internal
