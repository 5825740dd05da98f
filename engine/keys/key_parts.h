// Which file of a key index serves which offsets, and what work would improve that. These are pure
// functions.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "keys/key_file.h"

namespace inlog::internal {

// A file, and those of its offsets that it is used for.
struct KeyPart {
  OffsetRange offsets;
  std::shared_ptr<const KeyFile> file;
};
// In offset order, and not overlapping. There can be gaps between them.
using KeyParts = std::vector<KeyPart>;

// The parts for a log with these epochs, which ends at `log_end`. A file serves only as far as the
// log has the records that the file was built from. So a file that has outlived a truncation, a
// power cut or a failover can never hide a record.
KeyParts ChooseParts(std::span<const std::shared_ptr<const KeyFile>> files,
                     const EpochTable& epochs, Offset log_end);
// `parts`, with `part` in place of whatever served its offsets. A null file leaves a gap there.
KeyParts WithPart(const KeyParts& parts, const KeyPart& part);
// The ranges within `offsets` that no part serves.
std::vector<OffsetRange> GapsIn(const KeyParts& parts, OffsetRange offsets);

uint64_t CompactionStamp(const CompactionProgress& progress);
// Whether compaction has moved or removed the part's records. The part is still correct, but slow.
bool IsStale(const KeyPart& part, const CompactionProgress& progress);

// Neighbouring parts that should become one file of at most `entries_max` entries. Empty if there
// are none. Each entry is rewritten a logarithmic number of times, and a log has a logarithmic
// number of files. A single part is returned if most of its file is no longer used.
KeyParts PlanMerge(const KeyParts& parts, const CompactionProgress& progress, size_t entries_max);

}  // namespace inlog::internal
