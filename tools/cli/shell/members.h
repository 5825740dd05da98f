#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "cli/command.h"
#include "cli/record_printer.h"
#include "cli/table.h"
#include "cli/warnings.h"
#include "inlog/cluster.h"

namespace inlog::cli {

// The shell's named consumers. Their partitions are paused except while one is asked to poll, so
// they can take part in rebalances without reading anything.
class Members {
 public:
  Members(Cluster& cluster, Warnings& warnings) : cluster_(cluster), warnings_(warnings) {}

  // The member's name is `options.client_id`.
  absl::Status Start(const ConsumerOptions& options, const std::vector<std::string>& topics);
  absl::Status Stop(const std::string& name);
  // Prints what there is to read, and commits what is printed.
  absl::Status Poll(const std::string& name, RecordPrinter& printer,
                    std::optional<int64_t> records_max, bool commits);
  absl::Status List(const Format& format) const;

  // Lets every rebalance finish, and reports on standard error each member whose partitions
  // changed.
  void Rebalance();

 private:
  struct Member {
    std::string group{};
    std::vector<std::string> topics{};
    std::unique_ptr<Consumer> consumer{};
    bool polling = false;
    std::vector<TopicPartition> announced{};
  };

  absl::StatusOr<Member*> Find(const std::string& name);

  Cluster& cluster_;
  Warnings& warnings_;
  std::map<std::string, Member> members_;
};

// The shell's `consumer` command.
std::unique_ptr<Command> NewConsumerCommand(Members& members);

}  // namespace inlog::cli
