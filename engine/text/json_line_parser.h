#pragma once

#include <memory>

#include "text/encoding.h"
#include "text/record_parser.h"
#include "text/times.h"

namespace inlog::text {

// Reads what AppendJsonLine writes. A line's offset is ignored. Its topic is ignored too, unless
// `reads_topic`. A value may also be a JSON object or array, which is stored as its text.
std::unique_ptr<RecordParser> NewJsonLineParser(Encoding encoding, bool reads_topic,
                                                const TimestampUnit& unit);

}  // namespace inlog::text
