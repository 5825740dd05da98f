// The decoders of guests and holders must accept what was encoded, and for any other bytes either
// refuse them or return values that survive another encoding.
#include "attach/records.h"
#include "fuzz/attach_messages.h"
#include "fuzz/targets.h"
#include "support/must.h"

namespace inlog::test {
namespace {

void CheckFieldsDecoder(const FieldsShape& shape, Choices& choices) {
  const std::string made = shape.make(choices);
  Require(shape.recode(made) == made, "well-formed fields were refused or changed");
  Require(!shape.recode(made + '\0'), "a byte after the last field was accepted");
  if (!made.empty()) {
    Require(!shape.recode(made.substr(0, choices.Below(made.size()))),
            "fields that were cut short were accepted");
  }
  if (const std::optional<std::string> accepted = shape.recode(Mutated(made, choices)))
    Require(shape.recode(*accepted) == accepted, "accepted fields change with each encoding");
}

std::optional<std::string_view> BytesOrNull(Choices& choices) {
  return choices.OneIn(4) ? std::nullopt : std::optional(choices.Bytes(choices.Below(6)));
}

// A key, a value and headers, written without the code under test.
void WriteContents(internal::WireWriter& out, Choices& choices) {
  out.Bytes(BytesOrNull(choices));
  out.Bytes(BytesOrNull(choices));
  const size_t headers = choices.Below(3);
  out.Count(headers);
  for (size_t i = 0; i < headers; ++i) out.Bytes("name").Bytes(BytesOrNull(choices));
}

// Returns nothing if the reader refuses the records.
std::optional<std::string> RecodeOutgoing(std::string_view bytes, int64_t count) {
  const internal::OutgoingRecords records{{"only"}, count, bytes};
  internal::OutgoingRecordsReader reader(records);
  internal::OutgoingRecordsWriter writer;
  for (Record record; reader.Next(record);) {
    Require(reader.topic_index() == 0, "a record has a topic that the call does not list");
    writer.Add(record, record.partition, record.timestamp_ms, reader.wants_receipt());
  }
  if (!reader.status().ok()) return std::nullopt;
  Require(writer.records().count == count, "the reader returned another number of records");
  return std::string(writer.records().bytes);
}

void CheckOutgoingDecoder(Choices& choices) {
  internal::WireWriter out;
  const auto count = static_cast<int64_t>(choices.Below(4));
  for (int64_t i = 0; i < count; ++i) {
    const size_t flags = choices.Below(8);
    out.Count(flags);
    if ((flags & 2U) != 0) out.Count(choices.Below(256));  // The partition.
    if ((flags & 4U) != 0) out.Count(choices.Below(256));  // The timestamp.
    WriteContents(out, choices);
  }
  Require(RecodeOutgoing(out.str(), count) == out.str(), "records to write were changed");
  for (const int64_t wrong : {count - 1, count + 1, INT64_MAX})
    Require(!RecodeOutgoing(out.str(), wrong), "a wrong count of records was accepted");
  if (const auto accepted = RecodeOutgoing(Mutated(out.str(), choices), count))
    Require(RecodeOutgoing(*accepted, count) == accepted, "accepted records to write change");
  // Damage seldom gives the first index that is too high. The index comes before three flags.
  WriteContents(out.Count(size_t{1} << 3), choices);
  Require(!RecodeOutgoing(out.str(), count + 1), "a record of an unlisted topic was accepted");
}

std::optional<std::string> RecodeIncoming(std::string bytes) {
  std::vector<RecordView> views;
  std::vector<std::shared_ptr<const void>> owners;
  if (!internal::DecodeIncoming(std::move(bytes), views, owners).ok()) return std::nullopt;
  std::string recoded;
  internal::EncodeIncoming(Records(std::move(views), std::move(owners)), recoded);
  return recoded;
}

void CheckIncomingDecoder(Choices& choices) {
  internal::WireWriter out;
  for (size_t runs = choices.Below(3); runs > 0; --runs) {
    const size_t count = 1 + choices.Below(3);
    out.Bytes(kFuzzedTopic).Count(runs).Raw(std::string(TopicId().bytes.size(), 'i')).Count(count);
    for (size_t i = 0; i < count; ++i) {
      // The step of the offset, the leader's epoch and the timestamp.
      for (int field = 0; field < 3; ++field) out.Count(choices.Below(256));
      WriteContents(out, choices);
    }
  }
  Require(RecodeIncoming(out.str()) == out.str(), "records that were read were changed");
  Require(!RecodeIncoming(out.str() + '\0'), "a byte after the last record was accepted");
  if (const std::optional<std::string> accepted = RecodeIncoming(Mutated(out.str(), choices)))
    Require(RecodeIncoming(*accepted) == accepted, "accepted records that were read change");
}

}  // namespace

void FuzzAttachDecoders(std::string_view input) {
  Choices choices(input);
  while (!choices.empty()) {
    const MethodShape& method = MethodShapes()[choices.Below(MethodShapes().size())];
    switch (choices.Below(5)) {
      case 0:
        CheckFieldsDecoder(method.arguments, choices);
        break;
      case 1:
        CheckFieldsDecoder(method.result, choices);
        break;
      case 2:
        CheckFieldsDecoder(OtherShapes()[choices.Below(OtherShapes().size())], choices);
        break;
      case 3:
        CheckOutgoingDecoder(choices);
        break;
      default:
        CheckIncomingDecoder(choices);
    }
  }
}

}  // namespace inlog::test
