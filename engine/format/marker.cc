#include "format/marker.h"

#include "format/record_decoder.h"
#include "format/record_encoder.h"

namespace inlog::internal {

std::string MarkerBatch(ProducerStamp producer, Outcome outcome, int64_t timestamp_ms) {
  const std::array<char, 4> key{0, 0, 0, static_cast<char>(outcome)};
  const std::array<char, 6> value{};
  const Record record{.key = std::string_view(key.data(), key.size()),
                      .value = std::string_view(value.data(), value.size())};
  BatchShape shape = MeasureBatch({&record, 1}, timestamp_ms);
  shape.JoinTransaction(producer);
  shape.attributes |= kControlBit;
  std::string batch(shape.size, '\0');
  EncodeBatch({&record, 1}, timestamp_ms, shape, batch.data());
  return batch;
}

std::optional<Outcome> ReadMarker(BatchView batch) {
  if (!batch.has(kControlBit) || batch.has(kCodecBits) || batch.count() == 0) return std::nullopt;
  RecordView record;
  if (!RecordDecoder(batch, batch.body()).Next(record) || record.key.value_or("").size() < 4)
    return std::nullopt;
  const auto type = Load<uint16_t>(record.key.value_or("").data() + 2);
  return type > 1 ? std::nullopt : std::optional(static_cast<Outcome>(type));
}

}  // namespace inlog::internal
