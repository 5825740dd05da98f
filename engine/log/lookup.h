// Finding batches through the indexes. If an entry does not match its batch, the segment's indexes
// are rebuilt. So a bad index costs time, but never gives a wrong answer.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "absl/functional/function_ref.h"
#include "log/batch_scanner.h"
#include "log/log_contents.h"

namespace inlog::internal {

// A scanner at, or shortly before, the batch that holds `offset`.
absl::StatusOr<BatchScanner> ScanNear(const LogContents& log,
                                      const std::shared_ptr<Segment>& segment, Offset offset);

// Calls `visit` for each sound batch up to the end of the segment, passing over damage.
absl::Status ForEachSoundBatch(BatchScanner& scanner,
                               absl::FunctionRef<void(BatchView batch, uint32_t position)> visit);

// The segment's greatest timestamp. It is computed once, and then kept in the segment.
absl::StatusOr<int64_t> MaxTimestamp(const LogContents& log,
                                     const std::shared_ptr<Segment>& segment);
// The first batch's greatest timestamp, or INT64_MAX if there is no batch. The batch is not
// checked, so use the result only as a hint.
int64_t FirstTimestamp(const std::shared_ptr<Segment>& segment);
// The segment's greatest timestamp and its relative offset, as an entry of the time index.
absl::StatusOr<IndexEntry> FindGreatestTimestamp(const LogContents& log,
                                                 const std::shared_ptr<Segment>& segment);

absl::Status RebuildIndexes(const LogContents& log, const std::shared_ptr<Segment>& segment);

// The first of `offsets` whose record has a timestamp of at least `timestamp_ms`.
absl::StatusOr<std::optional<Offset>> FindOffsetForTime(
    const std::shared_ptr<const LogContents>& log, int64_t timestamp_ms, OffsetRange offsets);

}  // namespace inlog::internal
