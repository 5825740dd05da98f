// What every partition must hold, going by what clients were told.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "inlog/inlog.h"
#include "simulation/verdict.h"
#include "testing/rng.h"

namespace inlog::scenario {

using internal::Rng;

// A record's value starts with its id, and no id is written twice.
using RecordId = size_t;

// Records that are written in one call.
struct Batch {
  RecordId first = 0;
  std::vector<Record> records{};
};

class LogModel {
 public:
  LogModel(Verdict& verdict, Rng& rng, std::function<Instant()> now)
      : verdict_(verdict), rng_(rng), now_(std::move(now)) {}

  void AddPartition(const TopicPartition& partition, Durability durability);
  const std::vector<TopicPartition>& partitions() const { return names_; }

  // A source of records whose order must be kept.
  int NewWriter() { return writers_++; }
  // The records last as long as the model.
  Batch Invent(const TopicPartition& partition, int writer, size_t count);
  void Outcome(const Batch& batch, const absl::StatusOr<Receipt>& result);
  // Checks a record that a consumer got.
  void Saw(const RecordView& record);

  // All that was known before `time` must survive a power cut, whatever its durability.
  void SyncedBefore(Instant time);
  void PowerMayHaveBeenCut();
  // Checks a whole partition, just after recovery. What is there stays, and what is not stays away.
  void Audit(const TopicPartition& partition, const Records& records);

  // One past the last record that any client knows of.
  Offset KnownEnd(const TopicPartition& partition) const;
  std::optional<RecordId> At(const TopicPartition& partition, Offset offset) const;

 private:
  struct Written {
    const TopicPartition* partition = nullptr;
    int writer = 0;
    RecordId batch_first = 0;
    size_t batch_size = 0;
    std::optional<std::string> key{};
    std::string value{};
    std::optional<std::string> header{};
    std::optional<int64_t> timestamp_ms{};

    std::optional<Offset> offset{};
    std::optional<LeaderEpoch> epoch{};
    bool answered = false;
    // Why it must never be seen, or null.
    const char* absent = nullptr;
  };
  struct Fact {
    RecordId id = 0;
    Instant learned;
  };
  struct Partition {
    Durability durability = Durability::kPowerLoss;
    std::map<Offset, Fact> facts{};
    // For kProcessCrash: a power cut may take what lies from here on.
    Offset synced_end = 0;
    bool power_was_cut = false;
    // Invented since the last audit.
    std::vector<RecordId> unaudited{};
    // Kept through losses, since an epoch and an offset name one record for ever.
    std::map<std::pair<LeaderEpoch, Offset>, RecordId> names{};
  };

  void Learn(RecordId id, Offset offset);
  void ForgetLostTail(const TopicPartition& name, Partition& partition, Offset end);
  // Where the batch of a known record must lie.
  OffsetRange BatchAround(const TopicPartition& partition, Offset offset) const;
  void CheckOrder(const TopicPartition& name, const Partition& partition);

  Verdict& verdict_;
  Rng& rng_;
  const std::function<Instant()> now_;
  std::vector<TopicPartition> names_;
  std::map<TopicPartition, Partition> partitions_;
  std::deque<Written> written_;
  int writers_ = 0;
};

}  // namespace inlog::scenario
