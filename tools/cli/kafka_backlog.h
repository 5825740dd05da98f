#pragma once

#include <map>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "inlog/cluster.h"

namespace inlog::cli {

// Tells when a consumer on Kafka has read what its partitions had. An empty poll does not show
// that, because the consumer joins and fetches in the background.
class KafkaBacklog {
 public:
  // Without a group in `options`, the consumer must have been assigned its partitions. With one, it
  // must have subscribed to `topic`, or else to `pattern`.
  KafkaBacklog(Admin& admin, Consumer& consumer, ConsumerOptions options,
               std::optional<std::string> topic, std::optional<std::string> pattern)
      : admin_(admin),
        consumer_(consumer),
        options_(std::move(options)),
        topic_(std::move(topic)),
        pattern_(std::move(pattern)) {}

  absl::StatusOr<bool> IsRead();

 private:
  absl::StatusOr<bool> HasItsShare();

  Admin& admin_;
  Consumer& consumer_;
  const ConsumerOptions options_;
  const std::optional<std::string> topic_;
  const std::optional<std::string> pattern_;
  // Each end is looked up once, so that a writer cannot keep the command from ending.
  std::map<TopicPartition, Offset> ends_;
};

}  // namespace inlog::cli
