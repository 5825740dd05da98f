#pragma once

#include <memory>

#include "cli/encoding.h"
#include "cli/record_parser.h"

namespace inlog::cli {

// Reads what AppendJsonLine writes. A line's offset is ignored. Its topic is ignored too, unless
// `reads_topic`.
std::unique_ptr<RecordParser> NewJsonLineParser(Encoding encoding, bool reads_topic);

}  // namespace inlog::cli
