// The bytes of "<number>.journal": a run of records, with zeros after the last.
//
//   header  magic (4), salt (8), synced size (4), body size (4), CRC-32C of the body (4),
//           CRC-32C of the header's other fields and of its position in the file (4)
//   body    topic id (16), partition (4), whole batches; or
//           zeros (16), -1 (4), a change to the metadata as in broker/journaled_store.h; or
//           nothing, in the record after each sync
//
// The synced size is how much of the file was synced when the record was written. The salt is the
// same in all records of a file, so that a value in a batch cannot pass for a record.
//
//   What is found                                      What it is
//   Bad bytes below the synced size of a sound record  Damage. The sound records are still read
//   Any other bad bytes                                The torn end of a write that was not synced
//
// A journal of directory format 1 has one frame (format/frame.h) for each sync, and no magic. Its
// entries are a topic id (16), a partition (4), a size (varint) and whole batches.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/partition_id.h"

namespace inlog::internal {

inline constexpr PartitionId kMetadataJournalKey{TopicId(), -1};

struct JournalEntry {
  PartitionId log;
  std::string_view batches;
};

class JournalEncoder {
 public:
  explicit JournalEncoder(uint64_t salt) : salt_(salt) {}

  void Add(const JournalEntry& entry);
  // Adds the record which says that all bytes taken so far are synced.
  void NoteSynced();
  // The bytes that were added since the last call.
  std::string Take();
  uint64_t taken_bytes() const { return taken_bytes_; }

 private:
  void AddRecord(std::string_view key, std::string_view batches);

  const uint64_t salt_;
  std::string pending_;
  uint64_t taken_bytes_ = 0;
  uint64_t synced_bytes_ = 0;
};

struct DecodedJournal {
  // In file order. The entries point into the file's bytes.
  std::vector<JournalEntry> entries{};
  // The position of the first damage.
  std::optional<size_t> damaged_at{};
};

DecodedJournal DecodeJournal(std::string_view file);

}  // namespace inlog::internal
