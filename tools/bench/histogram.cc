#include "bench/histogram.h"

#include <algorithm>
#include <bit>

#include "bench/percentiles.h"

namespace inlog::load {
namespace {

// A bucket holds the values that share their leading 1 and the 7 bits after it.
constexpr size_t kBits = 7;

size_t BucketOf(uint64_t value) {
  const size_t shift = static_cast<size_t>(std::bit_width(value >> (kBits + 1)));
  return (shift << kBits) + (value >> shift);
}

int64_t GreatestIn(size_t bucket) {
  const size_t shift = std::max<size_t>(bucket >> kBits, 1) - 1;
  return static_cast<int64_t>(((bucket - (shift << kBits) + 1) << shift) - 1);
}

}  // namespace

void Histogram::Add(int64_t nanoseconds, int64_t weight) {
  const size_t bucket = BucketOf(static_cast<uint64_t>(std::max<int64_t>(nanoseconds, 0)));
  if (bucket >= weights_.size()) weights_.resize(bucket + 1);
  weights_[bucket] += weight;
  first_ = std::min(first_, bucket);
  total_weight_ += weight;
  ++samples_;
  max_ = std::max(max_, nanoseconds);
}

void Histogram::Merge(const Histogram& other) {
  weights_.resize(std::max(weights_.size(), other.weights_.size()));
  for (size_t bucket = other.first_; bucket < other.weights_.size(); ++bucket) {
    weights_[bucket] += other.weights_[bucket];
  }
  first_ = std::min(first_, other.first_);
  total_weight_ += other.total_weight_;
  samples_ += other.samples_;
  max_ = std::max(max_, other.max_);
}

void Histogram::Clear() {
  for (size_t bucket = first_; bucket < weights_.size(); ++bucket) weights_[bucket] = 0;
  first_ = SIZE_MAX;
  total_weight_ = samples_ = max_ = 0;
}

std::optional<int64_t> Histogram::SupportedQuantile(double fraction) const {
  return samples_ >= SamplesNeeded(fraction) ? std::optional(Quantile(fraction)) : std::nullopt;
}

int64_t Histogram::Quantile(double fraction) const {
  const double wanted = fraction * static_cast<double>(total_weight_);
  int64_t weight = 0;
  for (size_t bucket = first_; bucket < weights_.size(); ++bucket) {
    weight += weights_[bucket];
    if (weight > 0 && static_cast<double>(weight) >= wanted) {
      return std::min(GreatestIn(bucket), max_);
    }
  }
  return max_;
}

}  // namespace inlog::load
