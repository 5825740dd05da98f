// What the processes on one directory have written and read, and what must hold about it.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "inlog/engine.h"
#include "simulation/verdict.h"

namespace inlog::scenario::attaching {

inline constexpr const char* kInput = "in";
inline constexpr const char* kOutput = "out";
inline constexpr const char* kResults = "results";
inline constexpr const char* kCounts = "counts";
inline constexpr const char* kGroup = "members";
inline constexpr int32_t kPartitions = 3;

// Values are numbers, which rise in the order in which they were given to a producer.
class Model : public Verdict {
 public:
  // Without `kills`, every holder closes, so nothing may fail or be repeated.
  explicit Model(bool kills) : kills_(kills) {}

  bool kills() const { return kills_; }
  // Whether `status` is OK. An error fails the run unless a death explains it.
  bool Ok(const absl::Status& status, std::string_view call);

  std::string NewValue(int writer);
  void NoteOutcome(const std::string& value, const absl::StatusOr<Receipt>& outcome);
  // These two are for the members of kGroup.
  void NoteDelivery(const RecordView& record);
  void NoteCommit(const CommittedOffset& offset);
  size_t delivered() const { return deliveries_.size(); }
  // For a conditional append to kCounts that was acknowledged.
  void NoteCount(int64_t count, Offset offset);
  int64_t count() const { return count_; }

  // Each has the records of one topic, partition by partition.
  void Audit(const std::vector<Records>& input, const std::vector<Records>& output);
  void AuditResults(const std::vector<Records>& input, const std::vector<Records>& results);

 private:
  struct Write {
    int writer = 0;
    std::optional<absl::StatusOr<Receipt>> outcome{};
  };

  const bool kills_;
  std::vector<Write> writes_;
  std::set<std::pair<int32_t, Offset>> deliveries_;
  std::map<int32_t, Offset> committed_;
  int64_t count_ = 0;
};

}  // namespace inlog::scenario::attaching
