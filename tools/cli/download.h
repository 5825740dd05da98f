#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <span>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "cli/record_printer.h"
#include "cli/record_search.h"
#include "cli/topic_assigner.h"
#include "cli/warnings.h"
#include "inlog/consumer.h"
#include "inlog/runtime.h"

namespace inlog::cli {

// Options for a consumer that feeds a Download.
ConsumerOptions DownloadConsumerOptions();

// Prints the records that a consumer polls. It never commits past what it has printed.
class Download {
 public:
  struct Options {
    bool commits = false;
    int64_t records_max = std::numeric_limits<int64_t>::max();
    // Stops when no record has come for this long.
    absl::Duration idle_max = absl::InfiniteDuration();
    // Reports records that are damaged or do not fit the encoding, and continues after them.
    bool skips_errors = false;
    // If set, the download polls through this assigner.
    TopicAssigner* assigner = nullptr;
    // If set, only the records that it matches are printed, and it can end the download.
    RecordSearch* search = nullptr;
    // If set, `idle_max` ends the download only when this says true. Until then, records or
    // partitions may still be on their way to the consumer, as in a rebalance.
    std::function<absl::StatusOr<bool>()> is_stable{};
    // If that takes longer than this after `idle_max`, the download fails with `unstable_reason`.
    absl::Duration rebalance_max = absl::Seconds(30);
    std::string unstable_reason =
        "the group is still rebalancing, because another member does not poll";
  };

  Download(Consumer& consumer, Scheduler& clock, RecordPrinter& printer, Warnings& warnings,
           Options options)
      : consumer_(consumer),
        clock_(clock),
        printer_(printer),
        warnings_(warnings),
        options_(std::move(options)) {}

  // Subscribe with these if the group has other members, so that the next owner of a partition
  // starts after the last record that was printed. The download must outlive the subscription.
  RebalanceCallbacks callbacks();

  absl::Status Run();
  int64_t printed() const { return printed_; }
  // Whether it ended because no more records came.
  bool ran_dry() const { return ran_dry_; }

 private:
  absl::Status PrintAll();
  absl::Status HandleEmptyPoll();
  absl::Status GetPast(const absl::Status& failure);
  absl::Status Print(std::span<const RecordView> records);
  absl::Status PutBack(std::span<const RecordView> records);
  absl::Status Commit();
  void CommitOrWarn();

  Consumer& consumer_;
  Scheduler& clock_;
  RecordPrinter& printer_;
  Warnings& warnings_;
  Options options_;
  // Starts as true so that the starting positions are committed. Otherwise a new group would start
  // at the end again next time.
  bool uncommitted_ = true;
  int64_t printed_ = 0;
  int64_t printed_at_commit_ = 0;
  Instant next_commit_;
  Instant give_up_;
  // Whether the group was stable before the last poll, and no partition has moved since.
  bool was_stable_ = false;
  bool holder_is_silent_ = false;
  bool ran_dry_ = false;
};

}  // namespace inlog::cli
