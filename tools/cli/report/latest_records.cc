#include "cli/report/latest_records.h"

#include <algorithm>
#include <tuple>

#include "cli/errors.h"
#include "cli/interrupt.h"
#include "inlog/status.h"

namespace inlog::cli {
namespace {

using Entry = LatestRecords::Entry;

constexpr size_t kProblemsMax = 10;
constexpr int kFailuresMax = 100;
constexpr int64_t kWindowMax = int64_t{1} << 16;

// Compaction and transactions leave gaps, so this reads backwards in windows that grow.
absl::Status ReadTail(Consumer& consumer, const TopicPartition& partition, OffsetRange left,
                      size_t count, std::vector<Entry>& entries) {
  absl::Status problem;
  auto window = static_cast<int64_t>(count);
  // What follows damage is read first, and then what comes before it.
  Offset floor = left.start;
  for (int failures = 0; count > 0 && left.start < left.end && !Interrupted();) {
    if (floor >= left.end) floor = left.start;
    const OffsetRange range = {std::max(floor, left.end - window), left.end};
    absl::StatusOr<Records> read = consumer.Read(partition, range);
    if (!read.ok()) {
      // Retention may have deleted the oldest records meanwhile.
      if (ReasonOf(read.status()) != Reason::kOffsetOutOfRange) problem.Update(read.status());
      const std::optional<OffsetRange> lost = UnreadableRange(read.status());
      if (!lost || ++failures > kFailuresMax) break;
      floor = lost->end;
      if (floor >= left.end) left.end = std::min(left.end, lost->start);
      continue;
    }
    const auto records = std::make_shared<const Records>(*std::move(read));
    for (size_t i = records->size(); i > 0 && count > 0; --i, --count) {
      entries.push_back({(*records)[i - 1], records});
    }
    left.end = range.start;
    window = std::min(window * 4, kWindowMax);
  }
  return problem;
}

bool IsNewer(const Entry& a, const Entry& b) {
  return std::tie(a.view.timestamp_ms, a.view.offset, a.view.partition) >
         std::tie(b.view.timestamp_ms, b.view.offset, b.view.partition);
}

}  // namespace

LatestRecords ReadLatestRecords(Consumer& consumer, const TopicDescription& topic, size_t count) {
  LatestRecords latest;
  for (const PartitionDescription& partition : topic.partitions) {
    const absl::Status read =
        ReadTail(consumer, {topic.name, partition.partition},
                 {partition.offsets.start, partition.stable_offset}, count, latest.entries);
    if (!read.ok() && latest.problems.size() < kProblemsMax) {
      latest.problems.emplace_back(read.message());
    }
    std::ranges::sort(latest.entries, IsNewer);
    latest.entries.resize(std::min(latest.entries.size(), count));
  }
  return latest;
}

absl::StatusOr<std::optional<Entry>> ReadFirstRecord(Consumer& consumer,
                                                     const TopicPartition& partition,
                                                     OffsetRange range) {
  INLOG_ASSIGN_OR_RETURN(const OffsetRange kept, consumer.Offsets(partition));
  range = {std::max(range.start, kept.start), std::min(range.end, kept.end)};
  for (int64_t window = 1; range.start < range.end && !Interrupted();
       window = std::min(window * 4, kWindowMax)) {
    const Offset end = std::min(range.end, range.start + window);
    INLOG_ASSIGN_OR_RETURN(Records read, consumer.Read(partition, {range.start, end}));
    range.start = end;
    if (read.empty()) continue;
    const auto records = std::make_shared<const Records>(std::move(read));
    return Entry{(*records)[0], records};
  }
  return std::nullopt;
}

}  // namespace inlog::cli
