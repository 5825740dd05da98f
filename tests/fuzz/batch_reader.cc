// The segment is a row of pieces: loose bytes, and batches that are scribbled on before or after
// they are checksummed. No fuzzer would get past the checksum unaided.
#include "format/record_encoder.h"
#include "fuzz/choices.h"
#include "fuzz/log_world.h"
#include "fuzz/plain_decoder.h"
#include "fuzz/targets.h"
#include "log/file_names.h"
#include "log/lookup.h"
#include "support/must.h"

namespace inlog::test {
namespace {

using internal::BatchView;
namespace batch_at = internal::batch_at;

NullableBytes DrawBytes(Choices& choices) {
  return choices.OneIn(4) ? NullableBytes() : choices.Bytes(choices.Below(20));
}

std::string DrawBatch(Choices& choices) {
  internal::BatchBuilder builder;
  for (size_t left = 1 + choices.Below(4); left > 0; --left) {
    Record record{.key = DrawBytes(choices), .value = DrawBytes(choices)};
    record.headers.resize(choices.Below(3));
    for (Header& header : record.headers) {
      header = {choices.Bytes(choices.Below(4)), DrawBytes(choices)};
    }
    builder.Add(record, static_cast<int64_t>(choices.Below(256)), SIZE_MAX);
  }
  const std::span<char> sealed = builder.Seal();
  return {sealed.data(), sealed.size()};
}

// Keeps the length if `resize` is false.
void Scribble(std::string& batch, size_t from, bool resize, Choices& choices) {
  const size_t position = from + choices.Below(batch.size() - from + 1);
  const std::string_view bytes = choices.Bytes(1 + choices.Below(10));
  const size_t size = batch.size();
  batch.replace(position, resize ? choices.Below(10) : bytes.size(), bytes);
  if (!resize) batch.resize(size);
}

void Reseal(std::string& batch) {
  internal::Put<uint32_t>(&batch[batch_at::kLength],
                          static_cast<uint32_t>(batch.size() - batch_at::kLeaderEpoch));
  internal::Put<uint32_t>(&batch[batch_at::kCrc], BatchView(batch.data()).ComputeCrc());
}

struct Sample {
  std::string bytes;
  Offset end = 0;
};

Sample DrawSegment(Choices& choices) {
  Sample sample;
  for (int pieces = 0; pieces < 12 && !choices.empty(); ++pieces) {
    if (choices.OneIn(16)) {
      sample.bytes += choices.Bytes(choices.Below(256));
      ++sample.end;
      continue;
    }
    std::string batch = DrawBatch(choices);
    internal::PlaceBatch(batch.data(), sample.end, 0);
    if (choices.OneIn(4)) Scribble(batch, batch_at::kAttributes, /*resize=*/false, choices);
    if (choices.OneIn(4)) Scribble(batch, internal::kBatchHeaderBytes, /*resize=*/true, choices);
    Reseal(batch);
    const Offset end = std::max(BatchView(batch.data()).end_offset(), sample.end + 1);
    if (end > INT32_MAX / 2) break;
    if (choices.OneIn(8)) Scribble(batch, 0, /*resize=*/true, choices);
    sample.bytes += batch;
    sample.end = end;
  }
  return sample;
}

// Up to the first batch that is not sound, the reading must be exactly the plain decoder's. Returns
// the offset of that batch.
Offset CheckSoundPrefix(std::string_view bytes, Offset end, const Reading& reading) {
  Offset offset = 0;
  while (offset < end) {
    const std::optional<PlainBatch> batch = DecodePlainly(bytes);
    if (!batch || batch->offsets.start != offset || batch->epoch != 0 || batch->offsets.end > end) {
      Require(reading.IsDamaged(offset) || (batch && batch->offsets.end > end),
              "the bad batch at offset %d was not reported", offset);
      break;
    }
    const std::map<Offset, PlainRecord> got(reading.records.lower_bound(offset),
                                            reading.records.lower_bound(batch->offsets.end));
    Require(got == batch->records, "the batch at offset %d was misread", offset);
    Require(reading.IsDamaged(batch->offsets.end - 1) == batch->malformed,
            "the batch at offset %d was misjudged", offset);
    bytes.remove_prefix(batch->size);
    offset = batch->offsets.end;
  }
  return offset;
}

// Whatever is read past damage must come from some batch whose checksum holds.
void CheckNothingIsInvented(std::string_view bytes, Reading reading) {
  for (; !bytes.empty(); bytes.remove_prefix(1)) {
    for (const auto& [offset, record] : DecodePlainly(bytes).value_or(PlainBatch()).records) {
      const auto read = reading.records.find(offset);
      if (read != reading.records.end() && read->second == record) reading.records.erase(read);
    }
  }
  Require(reading.records.empty(), "%d records are in no sound batch", reading.records.size());
}

}  // namespace

void FuzzBatchReader(std::string_view input) {
  Choices choices(input);
  const size_t step = 1 + choices.Below(5);
  const size_t seek = choices.Below(32);
  const auto interval_bytes = static_cast<int64_t>(choices.Below(256));
  const Sample sample = DrawSegment(choices);

  LogWorld world(0);
  const internal::LogContext& context = world.context();
  Must(world.disk().Write(internal::SegmentPath(context.directory, 0, ".log"), sample.bytes));
  const auto segment = Must(internal::Segment::Open(*context.env.disk, context.directory, 0,
                                                    internal::OpenMode::kExisting));
  segment->Publish({static_cast<uint32_t>(sample.bytes.size()), sample.end});
  const auto log = std::make_shared<internal::LogContents>(context);
  log->AddSegment(segment);
  log->AddEpoch(0, 0);
  log->set_index_interval_bytes(interval_bytes);

  for (const bool indexed : {false, true}) {
    if (indexed) Must(internal::RebuildIndexes(*log, segment));
    const Reading reading = ReadLog(log, {0, sample.end}, step);
    const Offset sound_end = CheckSoundPrefix(sample.bytes, sample.end, reading);
    CheckNothingIsInvented(sample.bytes, reading);

    const Offset from = std::min(static_cast<Offset>(seek), sound_end);
    const std::map<Offset, PlainRecord> expected(reading.records.lower_bound(from),
                                                 reading.records.lower_bound(sound_end));
    Require(ReadLog(log, {from, sound_end}, SIZE_MAX).records == expected,
            "reading from offset %d gives other records", from);
  }
}

}  // namespace inlog::test
