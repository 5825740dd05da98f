// Records to write that own their bytes.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "inlog/record.h"

namespace inlog {

// Collects records for Producer::AppendBatch:
//
//   RecordBatch batch;
//   for (const Order& order : orders) batch.Add({.topic = "orders", .value = ToJson(order)});
//   producer->AppendBatch(batch);
//
// Only one thread at a time may change a batch. It can be moved, but not copied.
class INLOG_OWNER RecordBatch {
 public:
  // Copies the record's topic, key, value and headers, so they need not outlive the call.
  void Add(const Record& record);
  // Removes every record, and keeps some memory for the next ones.
  void Clear();

  size_t size() const { return records_.size(); }
  bool empty() const { return records_.empty(); }
  // Valid until the batch is changed or destroyed.
  std::span<const Record> records() const INLOG_LIFETIME_BOUND { return records_; }

 private:
  std::string_view Copy(std::string_view bytes);
  NullableBytes Copy(NullableBytes bytes) { return bytes ? Copy(*bytes) : bytes; }

  std::vector<Record> records_;
  // The records point into these. No block grows past its capacity, so its bytes never move.
  std::vector<std::unique_ptr<std::vector<char>>> blocks_;
};

}  // namespace inlog
