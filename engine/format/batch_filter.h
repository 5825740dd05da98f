// Removing records from batches. A batch keeps its range of offsets, and an empty batch replaces
// batches that lost all their records. So a log's offsets are always dense.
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

// `offsets` must not be empty, and must have fewer than 2^31 offsets.
std::string EmptyBatch(OffsetRange offsets, LeaderEpoch epoch);

// The batch's records, uncompressed: in place, or else in `buffer`.
absl::StatusOr<std::string_view> RecordBytes(BatchView batch, ByteBuffer& buffer);

// Fails with kCorruption and a short description if the batch's records cannot be decoded. That can
// happen even with a correct checksum. `buffer` is used for decompression.
absl::Status CheckRecords(BatchView batch, ByteBuffer& buffer);

// A copy of `batch` without its records before `start`. The copy has the same range of offsets.
// Fails as CheckRecords does.
absl::StatusOr<std::string> WithoutRecordsBefore(BatchView batch, Offset start);

// Removes chosen records from batches. It reuses its buffers from one batch to the next.
class BatchFilter {
 public:
  struct Result {
    // Empty if no record is left. Valid until the next call, and only while the input batch is
    // valid.
    std::string_view batch;
    // The time from which the batch's tombstones may be removed, if it has tombstones and a
    // horizon.
    std::optional<int64_t> horizon_ms;
  };

  // Keeps the records of `batch` for which `keep` is true. If tombstones remain and the batch has
  // no delete horizon yet, it gets `horizon_ms`, if that is given. Fails if the records are
  // malformed.
  absl::StatusOr<Result> Filter(BatchView batch, std::optional<int64_t> horizon_ms,
                                absl::FunctionRef<bool(const RecordView&)> keep);

 private:
  // Writes the header and the kept records to out_, adding `shift` to each timestamp delta.
  void Encode(BatchView batch, int64_t shift);

  ByteBuffer expanded_;
  std::vector<std::string_view> kept_;
  ByteBuffer records_;
  ByteBuffer out_;
};

}  // namespace inlog::internal
