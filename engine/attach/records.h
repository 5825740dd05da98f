// How records travel between a guest and the holder. Keys, values and headers are encoded as in
// Kafka's records. There is no checksum, because the bytes never leave the machine's memory.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "attach/fields.h"

namespace inlog::internal {

// Records to write. Each starts with a number that holds its topic's index and its flags.
struct OutgoingRecords {
  std::vector<std::string> topics{};
  int64_t count = 0;
  std::string_view bytes{};
};
INLOG_STRUCT_FIELDS(OutgoingRecords, topics, count, bytes);

// The most records, and the most headers, that one call may carry.
inline constexpr int64_t kOutgoingItemsMax = int64_t{1} << 20;

class OutgoingRecordsWriter {
 public:
  // `partition` and `timestamp_ms` replace the record's own.
  void Add(const Record& record, std::optional<int32_t> partition,
           std::optional<int64_t> timestamp_ms, bool wants_receipt);
  void Reserve(size_t bytes) { bytes_.reserve(bytes); }

  size_t size_bytes() const { return bytes_.size(); }
  // Valid until the next Add.
  OutgoingRecords records() const { return {topics_, count_, bytes_}; }

 private:
  std::vector<std::string> topics_;
  std::map<std::string, int64_t, std::less<>> indexes_;
  int64_t last_index_ = 0;
  int64_t count_ = 0;
  std::string bytes_;
};

// `records` must outlive the reader, and the records that it returns.
class OutgoingRecordsReader {
 public:
  explicit OutgoingRecordsReader(const OutgoingRecords& records);

  // Returns false at the end, and at the first malformed record.
  bool Next(Record& record);
  // These two are about the record that Next returned last.
  size_t topic_index() const { return topic_index_; }
  bool wants_receipt() const { return wants_receipt_; }
  // OK once every record was read.
  absl::Status status() const;

 private:
  const OutgoingRecords& records_;
  WireReader in_;
  int64_t records_left_;
  int64_t headers_left_ = kOutgoingItemsMax;
  size_t topic_index_ = 0;
  bool wants_receipt_ = false;
};

// Appends records that were read to `bytes`, as runs that each belong to one partition.
void EncodeIncoming(const Records& records, std::string& bytes);
// Adds the views of these records, and what keeps them valid. Fails if `bytes` is malformed.
absl::Status DecodeIncoming(std::string bytes, std::vector<RecordView>& views,
                            std::vector<std::shared_ptr<const void>>& owners);

}  // namespace inlog::internal
