#include "cli/download.h"

#include <algorithm>
#include <utility>

#include "cli/console.h"
#include "cli/errors.h"
#include "cli/interrupt.h"
#include "inlog/status.h"

namespace inlog::cli {
namespace {

// How soon an idle consumer notices an interrupt, or that its reader has gone.
constexpr absl::Duration kPollSlice = absl::Milliseconds(100);
constexpr absl::Duration kCommitInterval = absl::Seconds(1);

}  // namespace

ConsumerOptions DownloadConsumerOptions() {
  return {
      .max_poll_records = 2000,
      .max_poll_bytes = size_t{1} << 20,
      .client_id = "console-consumer",
      // A pager may hold up the output for any length of time.
      .max_poll_interval = absl::InfiniteDuration(),
  };
}

absl::Status Download::Run() {
  absl::Status status = PrintAll();
  absl::Status committed = Commit();
  if (committed.ok()) return status;
  if (!status.ok()) warnings_.PrintError(status);
  return committed;
}

absl::Status Download::PrintAll() {
  Instant give_up = clock_.Now() + options_.idle_max;
  Instant next_commit = clock_.Now() + kCommitInterval;
  while (printed_ < options_.records_max && !Interrupted()) {
    if (options_.search) {
      INLOG_ASSIGN_OR_RETURN(const bool finished, options_.search->Finished(consumer_));
      if (finished) break;
    }
    const auto wait = std::clamp(give_up - clock_.Now(), absl::ZeroDuration(), kPollSlice);
    const absl::StatusOr<Records> records =
        options_.assigner ? options_.assigner->Poll(wait) : consumer_.Poll(wait);
    if (!records.ok()) {
      INLOG_RETURN_IF_ERROR(GetPast(records.status()));
      continue;
    }
    if (records->empty()) {
      ran_dry_ = clock_.Now() >= give_up;
      if (ran_dry_) break;
      INLOG_RETURN_IF_ERROR(CheckOutput());
    } else {
      INLOG_RETURN_IF_ERROR(options_.search ? Print(options_.search->Matching(*records))
                                            : Print(*records));
      give_up = clock_.Now() + options_.idle_max;
    }
    if (uncommitted_ && clock_.Now() >= next_commit) {
      INLOG_RETURN_IF_ERROR(Commit());
      next_commit = clock_.Now() + kCommitInterval;
    }
  }
  return absl::OkStatus();
}

// Continues past a failed poll if possible. Returns `failure` if it must end the command.
absl::Status Download::GetPast(const absl::Status& failure) {
  if (ReasonOf(failure) != Reason::kOffsetOutOfRange) {
    const std::optional<TopicPartition> partition = PartitionOf(failure);
    const std::optional<OffsetRange> range = UnreadableRange(failure);
    if (!options_.skips_errors || ReasonOf(failure) != Reason::kCorruption || !partition ||
        !range || range->start == range->end) {
      return failure;
    }
    INLOG_RETURN_IF_ERROR(consumer_.Seek(*partition, range->end));
  }
  warnings_.PrintError(failure);
  return absl::OkStatus();
}

absl::Status Download::Print(std::span<const RecordView> records) {
  uncommitted_ = true;
  RecordPrinter::Printed printed;
  while (true) {
    const auto wanted = static_cast<size_t>(options_.records_max - printed_);
    printed = printer_.Print(records.first(std::min(records.size(), wanted)));
    printed_ += static_cast<int64_t>(printed.count);
    records = records.subspan(printed.count);
    if (!printed.unfit || !options_.skips_errors) break;
    PrintError(printed.status);
    records = records.subspan(1);
  }
  if (absl::Status rewound = PutBack(records); !rewound.ok()) {
    options_.commits = false;  // The positions are past records that nobody has seen.
    return rewound;
  }
  return printed.status;
}

// Moves each partition back to its first record among `records`.
absl::Status Download::PutBack(std::span<const RecordView> records) {
  const RecordView* first = nullptr;
  for (const RecordView& record : records) {
    if (first && first->partition == record.partition && first->topic == record.topic) continue;
    first = &record;
    INLOG_RETURN_IF_ERROR(consumer_.Seek(record.topic_partition(), record.offset));
  }
  return absl::OkStatus();
}

absl::Status Download::Commit() {
  uncommitted_ = false;
  return options_.commits ? consumer_.Commit() : absl::OkStatus();
}

}  // namespace inlog::cli
