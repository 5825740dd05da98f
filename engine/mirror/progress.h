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
  // Of what Serialize made. Nothing if it is anything else.
  static std::optional<MirrorProgress> Parse(std::string_view text);
  // Short enough for a commit's metadata.
  std::string Serialize() const;

  bool empty() const { return runs_.empty(); }
  // Where to go on. Needs a record to have been added.
  Position next() const { return {{}, runs_.back().source + runs_.back().count, epoch_}; }
  Offset target_end() const { return runs_.back().target + runs_.back().count; }

  // Of the last record, unless that is no longer known.
  std::optional<int64_t> timestamp_ms() const {
    return timestamp_ms_ < 0 ? std::nullopt : std::optional(timestamp_ms_);
  }

  void Add(const RecordView& record, Offset target);
  // The target has lost its records from `end` on.
  void CutTarget(Offset end);
  // An offset of the target, from which on it has every record from `source` on. It is exact but
  // for old offsets, of which some runs are forgotten.
  Offset Translate(Offset source) const;

 private:
  // Records with consecutive offsets on both sides.
  struct Run {
    Offset source = 0;
    Offset target = 0;
    int64_t count = 0;
  };

  std::vector<Run> runs_;
  // Of the last record, in the source.
  LeaderEpoch epoch_ = kNoEpoch;
  int64_t timestamp_ms_ = -1;
};

}  // namespace inlog::internal
