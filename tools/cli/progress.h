#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace inlog::cli {

// Shows the progress of long work if standard error is a terminal, and erases itself afterwards.
// Other output may come between updates. Only one thread at a time may use it.
class ProgressBar {
 public:
  enum class Unit : uint8_t { kBytes, kItems };

  explicit ProgressBar(std::string label, Unit unit = Unit::kBytes);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  // Redraws ten times a second at most. With a `total` of 0 there is a count and no bar.
  void Update(uint64_t done, uint64_t total);

 private:
  std::string Amount(uint64_t count) const;

  const std::string label_;
  const Unit unit_;
  const bool visible_;
  std::chrono::steady_clock::time_point next_drawing_;
};

}  // namespace inlog::cli
