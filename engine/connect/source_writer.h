#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "inlog/connect.h"

namespace inlog::connect {

// Writes what a source polls, and its positions, in transactions. A transaction begins with its
// first write and spans any number of polls. Only one thread at a time may use a writer.
class SourceWriter final : public SourceBatch {
 public:
  // What one transaction has taken.
  struct Tally {
    uint64_t records = 0;
    uint64_t dead_letters = 0;
  };

  SourceWriter(Cluster& cluster, const SourceOptions& options)
      : cluster_(cluster), options_(options) {}

  // Call it first, and after every failure. Returns the positions that are committed.
  absl::StatusOr<SourcePositions> Recover();
  absl::StatusOr<Tally> Commit();
  void Abort();
  // Call it after kFenced. Returns kFenced if another source has taken over, and otherwise an error
  // after which Recover goes on.
  absl::Status ExplainFencing(const absl::Status& fenced);

  absl::Status Add(const Record& record) override;
  absl::Status Reject(NullableBytes input, const absl::Status& why) override;
  void SetPosition(std::string key, std::optional<std::string> value) override;
  void ReportGone(const absl::Status& what) override;
  void ReportWaiting(std::string what) override { waiting_.push_back(std::move(what)); }
  Runtime& runtime() override { return cluster_.runtime(); }

  // Rises with each record and each position.
  uint64_t changes() const { return changes_; }
  // Whether a position was set after the last record.
  bool at_position() const { return at_position_; }
  // Whether the producer has refused a write, so that the transaction cannot commit.
  bool broken() const { return !refusal_.ok(); }
  std::vector<std::string> TakeWaiting() { return std::exchange(waiting_, {}); }

 private:
  struct Limits {
    size_t record_bytes = SIZE_MAX;
    int64_t partitions = INT64_MAX;
    int64_t future_ms = INT64_MAX;
    // Timestamps up to this one need no reading of the clock.
    int64_t known_fitting_ms = 0;
  };

  // A refused write aborts the whole transaction, so the usual causes are checked beforehand. The
  // record can then become a dead letter.
  absl::Status CheckFits(const Record& record);
  absl::Status Send(const Record& record);
  void Clear();

  Cluster& cluster_;
  const SourceOptions& options_;
  std::optional<Offset> claim_;
  std::unique_ptr<Producer> producer_;
  std::map<std::string, Limits, std::less<>> limits_;
  uint64_t changes_ = 0;
  std::vector<std::string> waiting_;

  // These are about the open transaction.
  bool begun_ = false;
  bool at_position_ = true;
  absl::Status refusal_;
  std::map<std::string, std::optional<std::string>> positions_;
  Tally tally_;
  // Reported once they are committed.
  std::vector<ListenerFailure> failures_;
};

}  // namespace inlog::connect
