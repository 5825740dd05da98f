// Changes topics: first in the metadata store, then on the broker, then in the catalog.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "broker/broker.h"
#include "controller/catalog.h"
#include "inlog/admin.h"

namespace inlog::internal {

// Checks all that can be checked without looking at other topics.
absl::Status CheckTopicSpec(const TopicSpec& spec);

// Safe to call from any thread. Changes take turns.
class Controller {
 public:
  Controller(const Env& env, Reporter& reporter, Store& store, Broker& broker)
      : env_(env),
        reporter_(reporter),
        store_(store),
        broker_(broker),
        changing_(*env.scheduler, "another change to the topics") {}

  // Opens every partition and starts the broker, raising the epochs after an unclean stop.
  absl::Status Start();
  // Closes the broker. Later changes fail with `why`.
  absl::Status Close(const absl::Status& why);

  const Catalog& catalog() const { return catalog_; }

  // These are Admin's.
  absl::Status CreateTopic(const TopicSpec& spec, bool if_absent);
  absl::Status AlterTopic(std::string_view name, const Settings& set,
                          const std::vector<std::string>& unset);
  absl::Status AddPartitions(std::string_view name, int32_t total);
  absl::Status DeleteTopic(std::string_view name);

 private:
  absl::StatusOr<Mutex::Guard> BeginChange();
  absl::Status OpenTopics();
  absl::Status RaiseEpochs();
  // Makes `row` the topic's state, creating the partitions that it has beyond `partitions`.
  absl::Status Grow(const TopicRow& row, const TopicConfig& config, Partitions partitions);
  absl::Status RemoveDoomed();

  const Env& env_;
  Reporter& reporter_;
  Store& store_;
  Broker& broker_;
  Catalog catalog_;

  Mutex changing_;
  absl::Status closed_;
  std::vector<DoomedRow> doomed_;
};

}  // namespace inlog::internal
