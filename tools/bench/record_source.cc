#include "bench/record_source.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>

#include "absl/strings/str_cat.h"

namespace inlog::load {
namespace {

// Values start within this many bytes of noise, which is more than a codec's window. The number is
// a prime, so that values of any size start at many places.
constexpr size_t kNoiseBytes = 1'048'573;
constexpr size_t kHeaderBytes = 16;

// Inverts the continuous form of Zipf's law, which needs no table. `even` is in [0, 1).
int32_t ZipfRank(double even, int32_t keys, double skew) {
  const double end = keys + 1.0;
  const double power = 1 - skew;
  const double rank = std::abs(power) < 1e-6
                          ? std::pow(end, even)
                          : std::pow(std::lerp(1.0, std::pow(end, power), even), 1 / power);
  return static_cast<int32_t>(std::clamp(rank, 1.0, end - 1)) - 1;
}

}  // namespace

Stamp Stamp::Of(const RecordView& record) {
  int64_t bits = 0;
  const std::string_view value = record.headers.begin()->value.value_or("");
  std::memcpy(&bits, value.data(), std::min(value.size(), sizeof bits));
  return {bits / (kWeightMax + 1), bits % (kWeightMax + 1)};
}

std::string MakeNoise(const Workload& workload) {
  std::string noise(kNoiseBytes + static_cast<size_t>(workload.record_bytes), '\0');
  Random random(0);
  for (char& byte : noise) byte = static_cast<char>(random.Next());
  return noise;
}

RecordSource::RecordSource(const Workload& workload, std::string_view noise, uint64_t seed)
    : workload_(workload), noise_(noise), random_(seed) {
  if (workload.payloads.empty()) position_ = random_.Next() % kNoiseBytes;
  for (int32_t i = 0; i < workload.headers; ++i) header_keys_.push_back(absl::StrCat("h", i));
  Record record{.topic = workload.topic.name};
  for (const std::string& key : header_keys_) {
    record.headers.push_back(
        {key, noise.substr(record.headers.size() * kHeaderBytes, kHeaderBytes)});
  }
  records_.assign(static_cast<size_t>(workload.append_records.value_or(1)), record);
  other_headers_.push_back({"t", std::string_view(stamp_.data(), stamp_.size())});
  for (const Header& header : record.headers) other_headers_.push_back(header);
}

std::span<const Record> RecordSource::Next(size_t count, const Stamp* stamp) {
  std::vector<Header>& headers = records_.front().headers;
  if ((stamp != nullptr) != (headers.size() > other_headers_.size())) headers.swap(other_headers_);
  if (stamp != nullptr) {
    stamp_ =
        std::bit_cast<decltype(stamp_)>(stamp->due_ns * (Stamp::kWeightMax + 1) + stamp->weight);
  }
  const std::span<Record> records(records_.data(), count);
  const std::string_view key = workload_.keys > 0 ? NextKey() : "";
  for (Record& record : records) {
    if (workload_.keys > 0) record.key = key;
    record.value = NextValue();
  }
  return records;
}

std::string_view RecordSource::NextKey() {
  const double even = static_cast<double>(random_.Next() >> 11) * 0x1p-53;
  const int32_t rank = workload_.skew == 0 ? static_cast<int32_t>(even * workload_.keys)
                                           : ZipfRank(even, workload_.keys, workload_.skew);
  char* const end = std::to_chars(key_.data(), key_.data() + key_.size(), rank).ptr;
  return {key_.data(), end};
}

std::string_view RecordSource::NextValue() {
  if (!workload_.payloads.empty()) {
    if (position_ == workload_.payloads.size()) position_ = 0;
    return workload_.payloads[position_++];
  }
  const auto size = static_cast<size_t>(workload_.record_bytes);
  position_ = (position_ + size) % kNoiseBytes;
  return {noise_.data() + position_, size};
}

}  // namespace inlog::load
