#pragma once

#include <memory>
#include <string>

#include "inlog/listener.h"

namespace inlog::internal {

// Writes failed records to a listener's dead-letter topic, if it has one, with a producer of its
// own. Safe to call from any thread.
class DeadLetters {
 public:
  static absl::StatusOr<DeadLetters> Open(Cluster& cluster, const ListenerOptions& options);

  // Refuses a record that comes from the dead-letter topic itself, because it would loop for ever.
  bool Accepts(const RecordView& record) const {
    return producer_ != nullptr && record.topic != topic_;
  }
  // Returns once the dead letter is acknowledged.
  absl::Status Write(const RecordView& record, const absl::Status& error) const;

 private:
  std::string topic_;
  std::string group_;
  std::unique_ptr<Producer> producer_;
};

}  // namespace inlog::internal
