#include "attach/records.h"

#include <deque>

namespace inlog::internal {
namespace {

constexpr int64_t kWantsReceipt = 1;
constexpr int64_t kHasPartition = 2;
constexpr int64_t kHasTimestamp = 4;
constexpr int kFlagBits = 3;
constexpr size_t kVarintBytesMax = 10;

// The size of a record's key, value and headers, as PutContents writes them.
template <typename AnyRecord>
size_t ContentsSize(const AnyRecord& record) {
  size_t size = BytesSize(record.key) + BytesSize(record.value) +
                VarintSize(static_cast<int64_t>(record.headers.size()));
  if (record.headers.empty()) return size;
  for (const Header& header : record.headers)
    size += BytesSize(header.key) + BytesSize(header.value);
  return size;
}

template <typename AnyRecord>
char* PutContents(char* at, const AnyRecord& record) {
  at = PutBytes(PutBytes(at, record.key), record.value);
  at = PutVarint(at, static_cast<int64_t>(record.headers.size()));
  if (record.headers.empty()) return at;
  for (const Header& header : record.headers) at = PutBytes(PutBytes(at, header.key), header.value);
  return at;
}

bool InSamePartition(const RecordView& a, const RecordView& b) {
  return a.partition == b.partition && a.topic.data() == b.topic.data();
}

// As WireReader::Bytes. Copying its result would stall the processor, and double the time to
// decode.
inline void ReadBytes(WireReader& in, std::optional<std::string_view>& into) {
  const int64_t size = in.Varint();
  size == -1 ? into.reset() : void(into.emplace(in.Raw(static_cast<size_t>(size))));
}

// Decodes the records of one partition, and returns the reader after them. The reader is a copy,
// and each view is filled in its final place, so that the loop stays in registers.
WireReader DecodeRun(WireReader in, const RecordView& common, std::vector<RecordView>& views) {
  size_t left = in.Count();
  if (views.empty()) views.reserve(left);
  Offset offset = 0;
  for (int64_t timestamp_ms = 0; left > 0 && in.ok(); --left) {
    RecordView& record = views.emplace_back(common);
    if (__builtin_add_overflow(offset, in.Varint(), &offset)) in.Fail();
    record.offset = offset;
    record.leader_epoch = static_cast<LeaderEpoch>(in.Varint());
    record.timestamp_ms = timestamp_ms ^= in.Varint();
    ReadBytes(in, record.key);
    ReadBytes(in, record.value);
    const size_t headers = in.Count();
    if (headers == 0) continue;
    const std::string_view rest = in.rest();
    for (size_t i = 0; i < headers; ++i) {
      in.Text();
      in.Bytes();
    }
    record.headers = {rest.substr(0, rest.size() - in.left()), static_cast<uint32_t>(headers)};
  }
  return in;
}

}  // namespace

void OutgoingRecordsWriter::Add(const Record& record, std::optional<int32_t> partition,
                                std::optional<int64_t> timestamp_ms, bool wants_receipt) {
  if (topics_.empty() || topics_[static_cast<size_t>(last_index_)] != record.topic) {
    auto found = indexes_.find(record.topic);
    if (found == indexes_.end()) {
      topics_.emplace_back(record.topic);
      found = indexes_.emplace(record.topic, topics_.size() - 1).first;
    }
    last_index_ = found->second;
  }
  const int64_t head = (last_index_ << kFlagBits) | (wants_receipt ? kWantsReceipt : 0) |
                       (partition ? kHasPartition : 0) | (timestamp_ms ? kHasTimestamp : 0);
  const size_t start = bytes_.size();
  bytes_.resize(start + VarintSize(head) + (partition ? VarintSize(*partition) : 0) +
                (timestamp_ms ? VarintSize(*timestamp_ms) : 0) + ContentsSize(record));
  char* at = PutVarint(&bytes_[start], head);
  if (partition) at = PutVarint(at, *partition);
  if (timestamp_ms) at = PutVarint(at, *timestamp_ms);
  PutContents(at, record);
  ++count_;
}

OutgoingRecordsReader::OutgoingRecordsReader(const OutgoingRecords& records)
    : records_(records), in_(records.bytes), records_left_(records.count) {
  if (records.count < 0 || records.count > std::min(kOutgoingItemsMax, std::ssize(records.bytes)))
    in_.Fail();
}

bool OutgoingRecordsReader::Next(Record& record) {
  if (records_left_ <= 0 || !in_.ok()) return false;
  --records_left_;
  const int64_t head = in_.Varint();
  topic_index_ = static_cast<size_t>(head >> kFlagBits);
  wants_receipt_ = (head & kWantsReceipt) != 0;
  record.partition.reset();
  record.timestamp_ms.reset();
  if ((head & kHasPartition) != 0) record.partition = static_cast<int32_t>(in_.Varint());
  if ((head & kHasTimestamp) != 0) record.timestamp_ms = in_.Varint();
  ReadBytes(in_, record.key);
  ReadBytes(in_, record.value);
  const size_t headers = in_.Count();
  headers_left_ -= static_cast<int64_t>(headers);
  if (topic_index_ >= records_.topics.size() || headers_left_ < 0) in_.Fail();
  if (!in_.ok()) return false;
  record.topic = records_.topics[topic_index_];
  record.headers.resize(headers);
  for (Header& header : record.headers) header = {in_.Text(), in_.Bytes()};
  return in_.ok();
}

absl::Status OutgoingRecordsReader::status() const {
  if (in_.done() && records_left_ == 0) return absl::OkStatus();
  return Error(Reason::kRecordTooLarge,
               "a call of an attached process has more than %d records or headers, or is malformed",
               kOutgoingItemsMax);
}

void EncodeIncoming(const Records& records, std::string& bytes) {
  for (auto first = records.begin(); first != records.end();) {
    auto end = first;
    size_t size_max = 0;
    for (; end != records.end() && InSamePartition(*first, *end); ++end)
      size_max += (3 * kVarintBytesMax) + ContentsSize(*end);
    bytes += Encode(first->topic, first->partition, first->next_position().topic_id, end - first);
    const size_t start = bytes.size();
    bytes.resize(start + size_max);
    char* at = &bytes[start];
    int64_t previous_ms = 0;
    for (Offset previous = 0; first != end; ++first) {
      at = PutVarint(at, first->offset - std::exchange(previous, first->offset));
      at = PutVarint(at, first->leader_epoch);
      // Records that are near in time differ in few bits, which makes this number short.
      at = PutVarint(at, first->timestamp_ms ^ std::exchange(previous_ms, first->timestamp_ms));
      at = PutContents(at, *first);
    }
    bytes.resize(static_cast<size_t>(at - bytes.data()));
  }
}

absl::Status DecodeIncoming(std::string bytes, std::vector<RecordView>& views,
                            std::vector<std::shared_ptr<const void>>& owners) {
  struct Owner {
    std::string bytes;
    std::deque<TopicId> topic_ids{};
  };
  if (bytes.empty()) return absl::OkStatus();
  const auto owner = std::make_shared<Owner>(Owner{std::move(bytes)});
  owners.push_back(owner);
  WireReader in(owner->bytes);
  while (in.left() > 0) {
    RecordView record;
    ReadField(in, record.topic);
    ReadField(in, record.partition);
    ReadField(in, owner->topic_ids.emplace_back());
    record.topic_id = &owner->topic_ids.back();
    in = DecodeRun(in, record, views);
  }
  if (in.ok()) return absl::OkStatus();
  return Error(Reason::kCorruption, "the holder of the directory sent malformed records");
}

}  // namespace inlog::internal
