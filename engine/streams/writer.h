#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "inlog/transaction.h"
#include "streams/application_state.h"

namespace inlog::streams::internal {

// The producers through which one thread writes. A transaction begins with the first write after a
// commit, so none is open while the thread is idle or is processing its first record.
class Writer {
 public:
  static absl::StatusOr<std::unique_ptr<Writer>> Open(Cluster& cluster, const Plan& plan,
                                                      const std::string& transactional_id);

  // For the application's own topics, which are always written in the transaction.
  absl::Status Send(const Record& record, SendCallback done = nullptr) {
    if (!transaction_) INLOG_RETURN_IF_ERROR(Begin());
    return transactional_->Send(record, std::move(done));
  }
  // For all other topics. With Guarantee::kAtLeastOnce, this writes outside the transaction.
  absl::Status Output(const Record& record) {
    return plain_ != nullptr ? plain_->Send(record) : Send(record);
  }

  absl::Status Commit(Consumer& consumer, std::vector<CommittedOffset> offsets);

 private:
  absl::Status Begin();

  std::unique_ptr<Producer> transactional_;
  // Only with Guarantee::kAtLeastOnce.
  std::unique_ptr<Producer> plain_;
  std::optional<Transaction> transaction_;
};

// The records that the current step has produced, held back until the step has succeeded.
class StepOutput {
 public:
  struct Destination {
    std::string_view topic;
    TopicLimits limits;
    bool internal;
  };

  explicit StepOutput(Runtime& runtime) : runtime_(runtime) {}

  // Throws if the topic would refuse the record. Copies the key and the value. The destination and
  // the headers' bytes must outlive the step.
  void Add(const Destination& to, const NullableBytes& key, const NullableBytes& value,
           std::vector<Header>&& headers, int64_t timestamp_ms,
           const std::optional<int32_t>& partition = {});
  bool empty() const { return size_ == 0; }
  void Clear();
  absl::Status SendAll(Writer& writer);

 private:
  struct Item {
    const Destination* to = nullptr;
    // Its key and value point into `bytes`, which keeps its place when the item moves.
    Record record{};
    std::vector<char> bytes{};
  };

  // The producer would find these faults too, but it would then abort the work of every task.
  void Check(const Record& record, const TopicLimits& limits);

  Runtime& runtime_;
  // The elements past size_ are kept so that their memory can be reused.
  std::vector<Item> items_;
  size_t size_ = 0;
  // Lets Check accept ordinary timestamps without reading the clock.
  int64_t last_wall_time_ms_ = 0;
};

}  // namespace inlog::streams::internal
