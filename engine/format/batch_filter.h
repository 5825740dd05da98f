// Batches with some or all of their records taken out. A batch keeps its range of offsets, and an
// empty one stands in for those that are gone, so a log's offsets are always dense.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "format/batch.h"
#include "format/codec.h"
#include "inlog/record.h"

namespace inlog::internal {

// `offsets` is not empty, and has fewer than 2^31.
std::string EmptyBatch(OffsetRange offsets, LeaderEpoch epoch);

// The batch's records, uncompressed: in place, or else in `buffer`.
absl::StatusOr<std::string_view> RecordBytes(BatchView batch, ByteBuffer& buffer);

// Fails with kCorruption, and the problem in a few words, if no reader could get the batch's
// records. A correct checksum does not rule that out. `buffer` is for expanding them.
absl::Status CheckRecords(BatchView batch, ByteBuffer& buffer);

// What is left of a batch that starts before `start`, without the records before `start`. It has
// the same offsets. Fails as CheckRecords does.
absl::StatusOr<std::string> WithoutRecordsBefore(BatchView batch, Offset start);

// Keeps its buffers from one batch to the next.
class BatchFilter {
 public:
  struct Result {
    // Empty if no record is left. It lasts until the next call, and as long as the input does.
    std::string_view batch;
    // From when its tombstones may go, if it has any and a horizon.
    std::optional<int64_t> horizon_ms;
  };

  // The records of `batch` that `keep` wants. If tombstones remain and it has no delete horizon
  // yet, it gets `horizon_ms`, if that is given. Fails if the batch's records are malformed.
  absl::StatusOr<Result> Filter(BatchView batch, std::optional<int64_t> horizon_ms,
                                absl::FunctionRef<bool(const RecordView&)> keep);

 private:
  // With timestamp deltas moved by `shift`.
  void Encode(BatchView batch, int64_t shift);

  ByteBuffer expanded_;
  std::vector<std::string_view> kept_;
  ByteBuffer records_;
  ByteBuffer out_;
};

}  // namespace inlog::internal
