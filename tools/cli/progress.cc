#include "cli/progress.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "cli/console.h"
#include "cli/text.h"

namespace inlog::cli {

ProgressBar::ProgressBar(std::string label, Unit unit)
    : label_(std::move(label)), unit_(unit), visible_(NotesGoToTerminal()) {}

ProgressBar::~ProgressBar() { EraseStatusLine(); }

void ProgressBar::Update(uint64_t done, uint64_t total) {
  if (!visible_) return;
  const auto now = std::chrono::steady_clock::now();
  if (now < next_drawing_) return;
  next_drawing_ = now + std::chrono::milliseconds(100);
  if (total == 0) {
    ShowStatusLine(absl::StrFormat("%s %s", label_, Amount(done)));
    return;
  }
  constexpr int kWidth = 24;
  const double share = std::min(1.0, static_cast<double>(done) / static_cast<double>(total));
  ShowStatusLine(absl::StrFormat("%s [%-*s] %3d%% %s of %s", label_, kWidth,
                                 std::string(static_cast<size_t>(share * kWidth), '#'),
                                 static_cast<int>(share * 100), Amount(done), Amount(total)));
}

std::string ProgressBar::Amount(uint64_t count) const {
  return unit_ == Unit::kBytes ? FormatBytes(count) : std::to_string(count);
}

}  // namespace inlog::cli
