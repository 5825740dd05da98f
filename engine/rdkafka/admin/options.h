#pragma once

#include <set>

#include "rdkafka/abi.h"

namespace inlog::internal::rdkafka {

class Client;

// Stands behind rd_kafka_AdminOptions_t. The options that change nothing here are only checked.
struct AdminOptions : Opaque<AdminOptions, rd_kafka_AdminOptions_t> {
  AdminOptions(const Client& client, rd_kafka_admin_op_t for_call);

  rd_kafka_admin_op_t call;
  int64_t timeout_ms;
  void* opaque = nullptr;
  bool validates_only = false;
  bool requires_stable_offsets = false;
  bool includes_operations = false;
  bool reads_committed = false;
  // The groups to list. An empty set matches all.
  std::set<int> group_states;
  std::set<int> group_types;
};

}  // namespace inlog::internal::rdkafka
