// Finds the record that kills the process, for a listener in a consumer group.
//
// A commit for each record would be too slow, so the listener narrows the search with each crash.
// The metadata of a partition's commits says how far it has come:
//
//   Metadata found    It means                        So the new owner commits
//   (any other)       The last owner stopped cleanly  Once, before its first call
//   running           It died                         Before each batch
//   batch             It died in this batch           Before and after each record
//   record crashes=N  It died N times in this record  The same, or gives the record up
//
// A search ends when it has covered what the crash can have left uncommitted. Only one member at a
// time handles single records, so a record in another partition does not share the blame.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "inlog/listener.h"

namespace inlog::internal {

// The state of the search in one partition.
class CrashRecovery {
 public:
  enum class Mode : uint8_t { kUnmarked, kRunning, kByBatch, kByRecord };

  explicit CrashRecovery(const ListenerOptions& options) : options_(options) {}

  // `metadata` is that of the partition's last commit.
  void Start(std::string_view metadata);
  // No record at or after `end` can have caused the crash.
  void SetEnd(Offset end) { end_ = end; }

  Mode mode() const { return mode_; }
  // For the commits of an owner that goes on.
  std::string Metadata() const;
  // How many attempts the next record has used by killing the process.
  int32_t attempts_used() const { return crashes_ > 0 ? crashes_ + 1 : 0; }

  // Unless the mode is kRunning, commit between BeforeWork and the handler's call.
  void BeforeWork();
  // `handler_took` is unset if the work did not begin. `done` is the next offset to commit.
  void AfterWork(std::optional<absl::Duration> handler_took, Offset done);

 private:
  const ListenerOptions& options_;
  Mode mode_ = Mode::kUnmarked;
  int32_t crashes_ = 0;
  bool calling_ = false;
  Offset end_ = INT64_MAX;
  size_t rounds_left_ = 0;
  absl::Duration time_left_;
};

}  // namespace inlog::internal
