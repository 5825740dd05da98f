// How far one partition has been copied, and which of the target's offsets its records got.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "inlog/record.h"

namespace inlog::internal {

class MirrorProgress {
 public:
  // Parses the output of Serialize. Returns nothing for any other text.
  static std::optional<MirrorProgress> Parse(std::string_view text);
  // Short enough for a commit's metadata. The text also records whether the mirror has created the
  // target's topic. That record then disappears with the topic, as committed offsets do.
  std::string Serialize(bool created_target = false) const;
  static bool SaysCreatedTarget(std::string_view text);

  bool empty() const { return runs_.empty(); }
  // Where to continue in the source. Needs !empty().
  Position next() const { return {{}, runs_.back().source + runs_.back().count, epoch_}; }
  Offset target_end() const { return runs_.back().target + runs_.back().count; }

  // The timestamp of the last record, unless it is no longer known.
  std::optional<int64_t> timestamp_ms() const {
    return timestamp_ms_ < 0 ? std::nullopt : std::optional(timestamp_ms_);
  }

  void Add(const RecordView& record, Offset target);
  // The target has lost its records from `end` on.
  void CutTarget(Offset end);
  // Returns an offset from which the target has every record that the source has from `source` on.
  // The result is exact, except for old offsets whose runs have been forgotten.
  Offset Translate(Offset source) const;

 private:
  // Records with consecutive offsets on both sides.
  struct Run {
    Offset source = 0;
    Offset target = 0;
    int64_t count = 0;
  };

  std::vector<Run> runs_;
  // The epoch and the timestamp of the last record, in the source.
  LeaderEpoch epoch_ = kNoEpoch;
  int64_t timestamp_ms_ = -1;
};

}  // namespace inlog::internal
