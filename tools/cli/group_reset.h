// --reset-offsets, of `groups` and of `share-groups`.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/command.h"
#include "cli/table.h"

namespace inlog::cli {

// "orders" or "orders:0,1". No partitions means all.
absl::StatusOr<OffsetReset> ParseTopicSelection(const std::string& text);

class GroupReset {
 public:
  enum class Of : uint8_t { kConsumerGroups, kShareGroups };

  explicit GroupReset(Of kind = Of::kConsumerGroups) : shared_(kind == Of::kShareGroups) {}

  std::vector<Flag> flags();
  // Whether any of its flags was given.
  bool used() const;
  bool executes() const { return execute_; }
  bool exports() const { return export_; }

  // `topics` are what --topic selects.
  absl::Status Prepare(const std::vector<OffsetReset>& topics);
  // Computes every group's new offsets before it changes any. Empty `groups` means all groups.
  absl::Status Run(Cluster& cluster, const std::vector<std::string>& groups, const Format& format);

 private:
  struct Plan {
    std::string group{};
    std::vector<OffsetReset> resets{};
    std::vector<CommittedOffset> offsets{};
    // What the group had committed. Empty if the group is new.
    std::map<TopicPartition, Offset> old_offsets{};
  };

  int CountTargets() const;
  // The partitions that the group reads, each with its offset if it has one.
  absl::StatusOr<std::map<TopicPartition, std::optional<Offset>>> OffsetsOf(
      Admin& admin, const std::string& group) const;
  absl::Status Store(Cluster& cluster, const Plan& plan) const;
  absl::StatusOr<std::vector<Plan>> PlanFromFlags(Admin& admin,
                                                  const std::vector<std::string>& groups) const;
  absl::StatusOr<std::vector<Plan>> PlanFromFile(const std::vector<std::string>& groups) const;
  absl::Status Resolve(Admin& admin, Plan& plan) const;
  absl::Status Show(const std::vector<Plan>& plans, bool names_groups, const Format& format) const;

  const bool shared_;
  bool all_topics_ = false;
  bool to_earliest_ = false;
  bool to_latest_ = false;
  bool to_current_ = false;
  std::optional<int64_t> to_offset_;
  std::optional<std::string> shift_by_;
  std::optional<std::string> to_datetime_;
  std::optional<absl::Duration> by_duration_;
  std::optional<std::string> file_;
  bool execute_ = false;
  bool dry_run_ = false;
  bool export_ = false;

  std::vector<OffsetReset> selections_;
  // Where to reset to. Its topic is not set.
  OffsetReset target_;
};

}  // namespace inlog::cli
