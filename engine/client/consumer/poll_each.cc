#include <new>

#include "inlog/consumer.h"

namespace inlog {

void Consumer::SeekBackTo(std::span<const RecordView> records) noexcept try {
  const RecordView* first = nullptr;
  // A poll returns each partition's records together.
  for (const RecordView& record : records) {
    if (first != nullptr && record.partition == first->partition && record.topic == first->topic)
      continue;
    first = &record;
    // This fails if the partition or its records are gone, and then there is nothing to repeat.
    Seek(record.topic_partition(), record.offset).IgnoreError();
  }
} catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the caller has an exception.
}

}  // namespace inlog
