#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "inlog/admin.h"
#include "inlog/consumer.h"

namespace inlog::cli {

struct LatestRecords {
  // Newest first. `owner` keeps the view's bytes.
  struct Entry {
    RecordView view{};
    std::shared_ptr<const Records> owner{};
  };
  std::vector<Entry> entries{};
  // Why some records could not be read.
  std::vector<std::string> problems{};
};

// Of each partition's last `count` records, the `count` with the greatest timestamps.
LatestRecords ReadLatestRecords(Consumer& consumer, const TopicDescription& topic, size_t count);

// The first record in `range` that a consumer can see, if there is one.
absl::StatusOr<std::optional<LatestRecords::Entry>> ReadFirstRecord(Consumer& consumer,
                                                                    const TopicPartition& partition,
                                                                    OffsetRange range);

}  // namespace inlog::cli
