#pragma once

#include <memory>

#include "cli/encoding.h"
#include "cli/record_parser.h"
#include "cli/times.h"

namespace inlog::cli {

// Reads what AppendJsonLine writes. A line's offset is ignored. Its topic is ignored too, unless
// `reads_topic`. A value may also be a JSON object or array, which is stored as its text.
std::unique_ptr<RecordParser> NewJsonLineParser(Encoding encoding, bool reads_topic,
                                                const TimestampUnit& unit);

}  // namespace inlog::cli
