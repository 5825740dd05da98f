// How far a group has got in each partition. No record is skipped, and no commit is forgotten.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>

#include "simulation/run.h"

namespace inlog::scenario {

class GroupModel {
 public:
  using Ends = std::map<TopicPartition, Offset>;

  GroupModel(Run& run, std::string name);

  const std::string& name() const { return name_; }
  // Drawn once, since all members must agree.
  const Assignor& assignor() const { return assignor_; }

  // As on Feature.
  absl::Status Recover();
  std::optional<std::string> Unfinished();

  // Checks consecutive records of one partition that a member got.
  void Delivered(std::span<const RecordView> records);
  void Handled(const TopicPartition& partition, Offset end);
  void Committed(const Ends& ends);

 private:
  struct Progress {
    Offset handled = 0;
    Offset committed = 0;  // At least: not every commit is acknowledged.
  };

  Run& run_;
  const std::string name_;
  const Assignor assignor_;
  std::map<TopicPartition, Progress> progress_;
};

std::vector<std::string> TopicsOf(const LogModel& logs);

}  // namespace inlog::scenario
