#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "cli/redrive/dead_letter.h"
#include "cli/redrive/ledger.h"
#include "inlog/cluster.h"

namespace inlog::cli {

// Sends dead letters back, each exactly once. Its group's offset in each partition is the first
// letter that still waits. The RedriveLedger has the later letters that were sent. One transaction
// writes the records and updates both.
class Redriver {
 public:
  using Visitor = std::function<void(const RecordView& letter)>;

  // With `dry_run`, it only calls that for each letter that it would send. Without `to_topic`, a
  // letter goes to its original partition.
  Redriver(Cluster& cluster, std::string topic, std::optional<std::string> to_topic,
           const LetterFilter& filter, Visitor dry_run)
      : cluster_(cluster),
        topic_(std::move(topic)),
        to_topic_(std::move(to_topic)),
        filter_(filter),
        dry_run_(std::move(dry_run)) {}

  // Returns OK early on a signal. A letter that cannot be sent is reported, and keeps waiting.
  absl::Status Run();

  int64_t sent() const { return sent_; }
  int64_t refused() const { return std::ssize(refused_); }

 private:
  // A transaction whose commit the holder did not answer.
  struct Doubt {
    int32_t partition = 0;
    Offset first = 0;
    size_t letters = 0;
  };
  struct Destination {
    // None if the topic does not exist.
    size_t partitions = 0;
    size_t record_bytes_max = SIZE_MAX;
  };
  struct Delivery {
    const RecordView* letter = nullptr;
    Record original{};
  };

  absl::Status Attempt();
  absl::Status SettleDoubt();
  absl::Status Drain(const TopicPartition& partition, Offset end);
  // Nothing if the filter passes over the letter, or it cannot be sent.
  absl::StatusOr<std::optional<Record>> Choose(const RecordView& letter);
  absl::StatusOr<Destination> DestinationOf(std::string_view topic);
  // `before_waiting` is the last letter before `waiting`, if this step has read it.
  absl::Status Send(const std::vector<Delivery>& deliveries, const CommittedOffset& waiting,
                    const RecordView* before_waiting);

  Cluster& cluster_;
  const std::string topic_;
  const std::optional<std::string> to_topic_;
  const LetterFilter& filter_;
  const Visitor dry_run_;

  // The partitions' ends at the start. Without them, a record that fails again would be sent round
  // and round.
  std::map<TopicPartition, Offset> ends_;
  std::map<std::string, Destination, std::less<>> destinations_;
  int64_t sent_ = 0;
  std::optional<Doubt> doubt_;
  // By partition and offset.
  std::set<std::pair<int32_t, Offset>> refused_;

  // Each attempt makes these anew.
  std::unique_ptr<Consumer> consumer_;
  std::unique_ptr<Producer> producer_;
  RedriveLedger ledger_;
};

}  // namespace inlog::cli
