// Setting a record aside in a topic, with headers that say where it came from and why.
#pragma once

#include <string>

#include "streams/writer.h"

namespace inlog::streams::internal {

// Sends `record` to `topic`, which must be in the plan's outputs. If the topic would refuse the
// record, sends nothing and sets `refusal`. An error that is returned comes from the writer.
absl::Status SendDeadLetter(const ApplicationContext& shared, Writer& writer,
                            const std::string& topic, const RecordView& record,
                            const absl::Status& error, absl::Status& refusal);

// Widens `limits` by the room that an engine gives to a dead letter's headers. Kafka gives none, so
// there the last of those headers are left out until the letter fits.
void FitDeadLetter(Record& letter, TopicLimits& limits);

}  // namespace inlog::streams::internal
