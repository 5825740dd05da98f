// What the Fetcher puts into a partition's queue.
#pragma once

#include "rdkafka/consumer/assignment.h"

namespace inlog::internal::rdkafka {

// `views` are consecutive records of `partition`, and part of `records`.
std::unique_ptr<Fetched> FetchedRecords(ConsumedPartition& partition, uint64_t version,
                                        std::shared_ptr<const Records> records,
                                        std::span<const RecordView> views);
// An error, or with _PARTITION_EOF the partition's end. Without a failure, a hidden message. The
// end and the hidden message move the position to `offset`.
std::unique_ptr<Fetched> FetchedNotice(ConsumedPartition& partition, uint64_t version,
                                       Offset offset, const Failure& failure);

}  // namespace inlog::internal::rdkafka
