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
constexpr absl::Duration kRebalanceCheckInterval = absl::Milliseconds(10);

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

RebalanceCallbacks Download::callbacks() {
  using Partitions = std::vector<TopicPartition>;
  return {
      .on_assigned =
          [this](const Partitions& /*partitions*/) {
            was_stable_ = false;
            // Without a commit, the next owner would start at the end that it finds later.
            uncommitted_ = true;
            next_commit_ = clock_.Now();
          },
      .on_revoked =
          [this](const Partitions& /*partitions*/) {
            was_stable_ = false;
            CommitOrWarn();
          },
      .on_lost =
          [this](const Partitions& /*partitions*/) {
            was_stable_ = false;
            if (std::exchange(printed_at_commit_, printed_) == printed_ || !options_.commits)
              return;
            PrintNote(
                "inlog: warning: this member has lost partitions, so what it printed from them "
                "since its last commit can come again");
          },
  };
}

absl::Status Download::Run() {
  absl::Status status = PrintAll();
  absl::Status committed = Commit();
  // The holder has died. The next one may not know the member, but it gives a definite answer.
  if (ReasonOf(committed) == Reason::kDisconnected) committed = Commit();
  // Nothing that was printed is uncommitted, so it does not matter who has the partitions now.
  if (ReasonOf(committed) == Reason::kNotAssigned && printed_at_commit_ == printed_)
    committed = absl::OkStatus();
  options_.commits = false;
  if (committed.ok()) return status;
  if (!status.ok()) warnings_.PrintError(status);
  return committed;
}

absl::Status Download::PrintAll() {
  give_up_ = clock_.Now() + options_.idle_max;
  next_commit_ = clock_.Now() + kCommitInterval;
  while (printed_ < options_.records_max && !ran_dry_ && !Interrupted()) {
    if (options_.search) {
      INLOG_ASSIGN_OR_RETURN(const bool finished, options_.search->Finished(consumer_));
      if (finished) break;
    }
    const auto wait = std::clamp(give_up_ - clock_.Now(), absl::ZeroDuration(), kPollSlice);
    const absl::StatusOr<Records> records = options_.assigner ? options_.assigner->Poll(wait)
                                            : options_.search
                                                ? options_.search->Poll(consumer_, wait)
                                                : consumer_.Poll(wait);
    if (!records.ok()) {
      INLOG_RETURN_IF_ERROR(GetPast(records.status()));
      continue;
    }
    holder_is_silent_ = false;
    if (records->empty()) {
      INLOG_RETURN_IF_ERROR(HandleEmptyPoll());
    } else {
      INLOG_RETURN_IF_ERROR(options_.search ? Print(options_.search->Matching(*records))
                                            : Print(*records));
      give_up_ = clock_.Now() + options_.idle_max;
      was_stable_ = false;
    }
    if (uncommitted_ && !ran_dry_ && clock_.Now() >= next_commit_) {
      const absl::Status committed = Commit();
      // After these two errors, the next poll finds out which partitions are left.
      const Reason reason = ReasonOf(committed);
      if (reason != Reason::kNotAssigned && reason != Reason::kDisconnected)
        INLOG_RETURN_IF_ERROR(committed);
    }
  }
  return absl::OkStatus();
}

absl::Status Download::HandleEmptyPoll() {
  if (clock_.Now() < give_up_) return CheckOutput();
  ran_dry_ = !options_.is_stable || was_stable_;
  if (ran_dry_) return absl::OkStatus();
  INLOG_ASSIGN_OR_RETURN(was_stable_, options_.is_stable());
  if (was_stable_) return absl::OkStatus();
  if (clock_.Now() >= give_up_ + options_.rebalance_max) {
    return absl::UnavailableError("records may be missing: " + options_.unstable_reason);
  }
  INLOG_RETURN_IF_ERROR(clock_.Sleep(kRebalanceCheckInterval));
  return CheckOutput();
}

// Continues past a failed poll if possible. Returns `failure` if it must end the command.
absl::Status Download::GetPast(const absl::Status& failure) {
  if (ReasonOf(failure) == Reason::kDisconnected && clock_.Now() < give_up_) {
    if (!std::exchange(holder_is_silent_, true))
      PrintNote("inlog: warning: " + std::string(failure.message()));
    return clock_.Sleep(kPollSlice);
  }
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
    const absl::Status moved = consumer_.Seek(record.topic_partition(), record.offset);
    // A partition that was lost is not committed either.
    if (ReasonOf(moved) != Reason::kNotAssigned) INLOG_RETURN_IF_ERROR(moved);
  }
  return absl::OkStatus();
}

absl::Status Download::Commit() {
  next_commit_ = clock_.Now() + kCommitInterval;
  if (options_.commits) INLOG_RETURN_IF_ERROR(consumer_.Commit());
  uncommitted_ = false;
  printed_at_commit_ = printed_;
  return absl::OkStatus();
}

void Download::CommitOrWarn() {
  const absl::Status committed = Commit();
  if (committed.ok() || printed_at_commit_ == printed_) return;
  PrintNote(absl::StrFormat("inlog: warning: records can come again, because a commit failed: %s",
                            committed.message()));
}

}  // namespace inlog::cli
