#include "bench/record_source.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "absl/strings/str_cat.h"

namespace inlog::load {
namespace {

// Values start within this many bytes of noise, which is more than a codec's window. The number is
// a prime, so that values of any size start at many places.
constexpr size_t kNoiseBytes = 1'048'573;
constexpr size_t kHeaderBytes = 16;

}  // namespace

Stamp Stamp::Of(const RecordView& record) {
  int64_t bits = 0;
  const std::string_view value = record.headers.begin()->value.value_or("");
  std::memcpy(&bits, value.data(), std::min(value.size(), sizeof bits));
  return {bits / (kWeightMax + 1), bits % (kWeightMax + 1)};
}

std::string MakeNoise(const Workload& workload) {
  const RecordSize largest = std::ranges::max(workload.sizes, {}, &RecordSize::bytes);
  std::string noise(kNoiseBytes + static_cast<size_t>(largest.bytes), '\0');
  Random random(0);
  for (char& byte : noise) byte = static_cast<char>(random.Next());
  return noise;
}

RecordSource::RecordSource(const Workload& workload, std::string_view noise, int32_t producer)
    : workload_(workload),
      noise_(noise),
      random_(SeedOf(producer, Draw::kValues)),
      keys_(workload, SeedOf(producer, Draw::kKeys),
            workload.conditional ? std::optional(producer) : std::nullopt),
      next_topic_(static_cast<size_t>(producer % workload.topics())) {
  uint64_t sum = 0;
  for (const RecordSize& size : workload.sizes) {
    weight_sums_.push_back(sum += static_cast<uint64_t>(size.weight));
  }
  if (workload.payloads.empty()) position_ = random_.Next() % kNoiseBytes;
  for (int32_t i = 0; i < workload.headers; ++i) header_keys_.push_back(absl::StrCat("h", i));
  Record record;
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
  const Key key = workload_.keys > 0 ? keys_.Next() : Key{.topic = NextTopic()};
  key_number_ = key.number;
  for (Record& record : records) {
    record.topic = key.topic;
    if (workload_.keys > 0) record.key = key.text;
    record.value = NextValue();
  }
  return records;
}

std::string_view RecordSource::NextTopic() {
  if (next_topic_ == workload_.topic_names.size()) next_topic_ = 0;
  return workload_.topic_names[next_topic_++];
}

size_t RecordSource::NextSize() {
  if (weight_sums_.size() == 1) return static_cast<size_t>(workload_.sizes.front().bytes);
  const auto chosen = std::ranges::upper_bound(weight_sums_, random_.Next() % weight_sums_.back());
  return static_cast<size_t>(
      workload_.sizes[static_cast<size_t>(chosen - weight_sums_.begin())].bytes);
}

std::string_view RecordSource::NextValue() {
  if (!workload_.payloads.empty()) {
    if (position_ == workload_.payloads.size()) position_ = 0;
    return workload_.payloads[position_++];
  }
  const size_t size = NextSize();
  position_ = (position_ + size) % kNoiseBytes;
  return {noise_.data() + position_, size};
}

}  // namespace inlog::load
