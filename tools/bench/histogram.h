#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace inlog::load {

// Latencies in constant memory, each kept to within 1%.
class Histogram {
 public:
  // `weight` is how many calls the sample stands for.
  void Add(int64_t nanoseconds, int64_t weight);
  void Merge(const Histogram& other);
  // Keeps the memory, so that later samples cause no allocation.
  void Clear();

  int64_t samples() const { return samples_; }
  // The least latency that `fraction` of the weight does not exceed, rounded up. 0 if empty.
  int64_t Quantile(double fraction) const;
  // The same, or unset if there are too few samples for it.
  std::optional<int64_t> SupportedQuantile(double fraction) const;

 private:
  std::vector<int64_t> weights_;
  // The buckets before this one are empty.
  size_t first_ = SIZE_MAX;
  int64_t total_weight_ = 0;
  int64_t samples_ = 0;
  int64_t max_ = 0;
};

}  // namespace inlog::load
