// Builds a partition's directory batch by batch, for sources that Kafka's samples do not cover.
#pragma once

#include "format/marker.h"
#include "format/record_encoder.h"
#include "support/directory_fixture.h"

namespace inlog::test {

// A batch with one record for each value. With a producer it is transactional.
inline std::string DataBatch(Offset base, const Strings& values,
                             std::optional<internal::ProducerStamp> producer = {},
                             Compression codec = Compression::kNone) {
  internal::BatchBuilder batch;
  for (const std::string& value : values) batch.Add({.value = value}, 1000, SIZE_MAX);
  if (producer) batch.shape().JoinTransaction(*producer);
  batch.Compress(codec);
  const std::span<char> sealed = batch.Seal();
  internal::PlaceBatch(sealed.data(), base, 0);
  return {sealed.data(), sealed.size()};
}

inline std::string CommitBatch(Offset offset, internal::ProducerStamp producer) {
  std::string batch = internal::MarkerBatch(producer, internal::Outcome::kCommit, 1000);
  internal::PlaceBatch(batch.data(), offset, 0);
  return batch;
}

inline void WriteKafkaSegment(const std::string& directory, Offset base,
                              const std::string& batches) {
  std::filesystem::create_directories(directory);
  WriteBytes(absl::StrFormat("%s/%020d.log", directory, base), batches);
}

}  // namespace inlog::test
