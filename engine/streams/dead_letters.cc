#include "streams/dead_letters.h"

#include <vector>

#include "inlog/listener.h"

namespace inlog::streams::internal {

absl::Status SendDeadLetter(const ApplicationContext& shared, Writer& writer,
                            const std::string& topic, const RecordView& record,
                            const absl::Status& error, absl::Status& refusal) {
  std::vector<std::string> texts;
  std::vector<Header> headers =
      inlog::internal::DeadLetterHeaders(record, shared.plan.options.id, error, texts);
  const StepOutput::Destination to{topic, shared.plan.outputs.at(topic), /*internal=*/false};
  StepOutput output(*shared.runtime);
  refusal = Catch([&] {
    output.Add(to, Encoded(record.key), Encoded(record.value), std::move(headers),
               shared.runtime->WallTimeMs());
  });
  return output.SendAll(writer);
}

}  // namespace inlog::streams::internal
