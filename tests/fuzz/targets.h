// The fuzz targets. Each makes a case out of any bytes, and throws if the engine gets it wrong.
#pragma once

#include <string_view>

namespace inlog::test {

// Decodes the messages between a guest and a holder, as they were made and after damage.
void FuzzAttachDecoders(std::string_view input);
// Reads a segment of arbitrary contents, and compares with a plain decoder.
void FuzzBatchReader(std::string_view input);
// Writes, crashes, damages and recovers a log, and compares with a list of what was written.
void FuzzRecovery(std::string_view input);

}  // namespace inlog::test
