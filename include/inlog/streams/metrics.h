// The metrics of one instance of a streams application, at one moment.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "inlog/types.h"

namespace inlog::streams {

struct ApplicationMetrics {
  // A partition of a source topic or a repartition topic, whose task runs in this instance.
  struct Input {
    TopicPartition partition{};
    // The event time up to which the operators that read the partition have come.
    int64_t watermark_ms = 0;
    // The greatest event time that the partition is known to contain, or -1.
    int64_t latest_event_ms = -1;
    // Read but not processed. They wait for their turn, or for a partition that is behind.
    uint64_t waiting_records = 0;
  };
  // A partition of a store that is being read from its changelog.
  struct Restoring {
    std::string store{};
    int32_t partition = 0;
    int64_t remaining_offsets = 0;
  };

  // In Prometheus's text format, version 0.0.4. docs/streams-operations.md lists the names.
  std::string ToPrometheus() const;

  std::string id{};
  // Whether Application::Health is OK.
  bool healthy = true;

  // The counters start at zero with the instance. Work that is done again after a failed commit is
  // counted again. The first two leave out the application's own topics.
  uint64_t records_in = 0;
  uint64_t records_out = 0;
  // As Application::LateRecords.
  uint64_t late_records = 0;
  uint64_t dead_letters = 0;
  uint64_t commits = 0;
  // Read from changelogs.
  uint64_t restored_records = 0;

  // Both sorted.
  std::vector<Input> inputs{};
  std::vector<Restoring> restoring{};
};

}  // namespace inlog::streams
