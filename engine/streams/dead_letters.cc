#include "streams/dead_letters.h"

#include <vector>

#include "inlog/listener.h"

namespace inlog::streams::internal {

void FitDeadLetter(Record& letter, TopicLimits& limits) {
  // Only Kafka counts bytes for each header.
  if (limits.header_bytes == 0) {
    limits.record_bytes += inlog::internal::DeadLetterRoom(letter.headers);
    return;
  }
  std::vector<Header>& headers = letter.headers;
  while (!headers.empty() && inlog::internal::IsDeadLetterHeader(headers.back()) &&
         inlog::internal::PayloadSize(letter) + (limits.header_bytes * headers.size()) >
             limits.record_bytes)
    headers.pop_back();
}

absl::Status SendDeadLetter(const ApplicationContext& shared, Writer& writer,
                            const std::string& topic, const RecordView& record,
                            const absl::Status& error, absl::Status& refusal) {
  std::vector<std::string> texts;
  Record letter{.key = record.key,
                .value = record.value,
                .headers = inlog::internal::DeadLetterHeaders(
                    record, shared.plan.options.id, inlog::internal::ErrorText(error), texts)};
  StepOutput::Destination to{topic, shared.plan.outputs.at(topic), /*internal=*/false};
  FitDeadLetter(letter, to.limits);
  StepOutput output(*shared.runtime);
  refusal = Catch([&] {
    output.Add(to, Encoded(record.key), Encoded(record.value), std::move(letter.headers),
               shared.runtime->WallTimeMs());
  });
  return output.SendAll(writer);
}

}  // namespace inlog::streams::internal
