#include "mirror/progress.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/check.h"

namespace inlog::internal {
namespace {

// The text is this, the epoch, the timestamp, and each run's three numbers, with spaces between.
constexpr std::string_view kPrefix = "mirror-1 ";
// Ends the text if the mirror created the target's topic. It is white space because earlier
// releases ignore that. With any other addition, they would copy everything again.
constexpr char kCreatedMark = '\t';
constexpr size_t kRunsMax = 64;

}  // namespace

std::optional<MirrorProgress> MirrorProgress::Parse(std::string_view text) {
  if (!text.starts_with(kPrefix)) return std::nullopt;
  std::vector<int64_t> numbers;
  for (const absl::string_view word :
       absl::StrSplit(std::string(text.substr(kPrefix.size())), ' ')) {
    if (!absl::SimpleAtoi(word, &numbers.emplace_back())) return std::nullopt;
  }
  if (numbers.size() % 3 != 2 || numbers.size() / 3 > kRunsMax) return std::nullopt;
  MirrorProgress progress;
  progress.epoch_ = static_cast<LeaderEpoch>(numbers.front());
  progress.timestamp_ms_ = numbers[1];
  for (size_t i = 2; i < numbers.size(); i += 3) {
    const Run run{numbers[i], numbers[i + 1], numbers[i + 2]};
    const Offset source_min = progress.empty() ? 0 : progress.runs_.back().source + 1;
    const auto [least, most] = std::minmax({run.source, run.target, run.count});
    if (run.source < source_min || least < 0 || most > INT64_MAX / 2) return std::nullopt;
    progress.runs_.push_back(run);
  }
  return progress;
}

std::string MirrorProgress::Serialize(bool created_target) const {
  std::string text = absl::StrCat(std::string(kPrefix), epoch_, " ", timestamp_ms_);
  for (const Run& run : runs_)
    absl::StrAppend(&text, " ", run.source, " ", run.target, " ", run.count);
  if (created_target) text += kCreatedMark;
  return text;
}

bool MirrorProgress::SaysCreatedTarget(std::string_view text) {
  return text.starts_with(kPrefix) && text.ends_with(kCreatedMark);
}

void MirrorProgress::Add(const RecordView& record, Offset target) {
  const Offset source = record.offset;
  epoch_ = record.leader_epoch;
  timestamp_ms_ = record.timestamp_ms;
  if (!empty() && source == next().offset && target == target_end()) {
    ++runs_.back().count;
    return;
  }
  // The source lost its tail, and these offsets now name other records.
  while (!empty() && runs_.back().source >= source) runs_.pop_back();
  if (!empty()) runs_.back().count = std::min(runs_.back().count, source - runs_.back().source);
  if (runs_.size() == kRunsMax) {
    // Forget the run whose loss leaves the smallest hole for its age, so that old holes are larger.
    const auto cost = [&](size_t i) {
      return static_cast<double>(runs_[i + 1].source - runs_[i - 1].source) /
             static_cast<double>(source - runs_[i].source);
    };
    size_t cheapest = 1;
    for (size_t i = 2; i + 1 < runs_.size(); ++i)
      cheapest = cost(i) < cost(cheapest) ? i : cheapest;
    runs_.erase(runs_.begin() + static_cast<std::ptrdiff_t>(cheapest));
  }
  runs_.push_back({source, target, 1});
}

void MirrorProgress::CutTarget(Offset end) {
  if (empty() || target_end() <= end) return;
  epoch_ = kNoEpoch;
  timestamp_ms_ = -1;
  while (!empty() && runs_.back().target >= end) runs_.pop_back();
  if (!empty()) runs_.back().count = std::min(runs_.back().count, end - runs_.back().target);
}

Offset MirrorProgress::Translate(Offset source) const {
  INLOG_CHECK(!empty());
  const auto after = std::ranges::upper_bound(runs_, source, {}, &Run::source);
  if (after == runs_.begin()) return after->target;
  const Run& run = *std::prev(after);
  return run.target + std::min(source - run.source, run.count);
}

}  // namespace inlog::internal
