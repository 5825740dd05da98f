// A source of the numbers 0, 1, 2 and so on, and a sink that keeps values and positions in memory.
#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <vector>

#include "inlog/connect.h"
#include "inlog/status_macros.h"

namespace inlog::test {

class NumberSource : public connect::Source {
 public:
  // Runs before a number is added. An error is the poll's.
  using Hook = std::function<absl::Status(int64_t number, connect::SourceBatch& batch)>;

  // The numbers before `end` are ready.
  NumberSource(std::string topic, const std::atomic<int64_t>& end, Hook hook = nullptr)
      : topic_(std::move(topic)), end_(end), hook_(std::move(hook)) {}

  absl::Status Open(const connect::SourcePositions& positions) override {
    next_ = positions.contains("next") ? std::stoll(positions.at("next")) : 0;
    return absl::OkStatus();
  }

  absl::Status Poll(connect::SourceBatch& batch) override {
    const int64_t first = next_;
    for (; next_ < std::min(first + 3, end_.load(std::memory_order_relaxed)); ++next_) {
      if (hook_) INLOG_RETURN_IF_ERROR(hook_(next_, batch));
      const std::string value = std::to_string(next_);
      INLOG_RETURN_IF_ERROR(batch.Add({.topic = topic_, .key = value, .value = value}));
    }
    if (next_ > first) batch.SetPosition("next", std::to_string(next_));
    return absl::OkStatus();
  }

 private:
  const std::string topic_;
  const std::atomic<int64_t>& end_;
  const Hook hook_;
  int64_t next_ = 0;
};

struct SinkStore {
  std::vector<std::string> values{};
  connect::SinkPositions positions{};
};

class MemorySink : public connect::Sink {
 public:
  // Runs before a record is stored. An error is that record's.
  using Hook = std::function<absl::Status(const RecordView& record)>;

  explicit MemorySink(SinkStore& store, Hook hook = nullptr)
      : store_(store), hook_(std::move(hook)) {}

  absl::Status Put(std::span<const RecordView> records) override {
    for (size_t i = 0; i < records.size(); ++i) {
      if (hook_) INLOG_RETURN_IF_ERROR(FailedAt(i, hook_(records[i])));
      store_.values.emplace_back(*records[i].value);
      store_.positions[records[i].topic_partition()] = records[i].next_position();
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::optional<connect::SinkPositions>> LoadPositions(
      const std::string& /*connector*/) override {
    return store_.positions;
  }
  absl::Status StorePosition(const TopicPartition& partition, const Position& position) override {
    store_.positions[partition] = position;
    return absl::OkStatus();
  }

 private:
  SinkStore& store_;
  const Hook hook_;
};

}  // namespace inlog::test
