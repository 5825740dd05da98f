// A worker of the bank, which pays orders exactly once however badly it behaves.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "simulation/teller.h"

namespace inlog::scenario {

inline constexpr const char* kBankGroup = "bank";

struct BankPlan {
  std::vector<TopicPartition> orders{};
  // One worker that uses Assign, in place of several members.
  bool assigns = false;
};

absl::StatusOr<std::unique_ptr<Teller>> NewTeller(Run& run, BankModel& model, Cluster& cluster,
                                                  const std::string& id, absl::Duration timeout);
// Run::Ok, but any transaction can be aborted or lose a partition, and any worker have a twin.
bool BankOk(Run& run, const absl::Status& status, std::string_view call);

// Turns each order into a debit, a credit and a line in the journal. Only an error ends it.
absl::Status PayOrders(Run& run, BankModel& model, const BankPlan& plan, Cluster& cluster,
                       const std::string& id);

}  // namespace inlog::scenario
