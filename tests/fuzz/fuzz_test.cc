// Runs the fuzz targets without a fuzzer: on random inputs, and on all that once made them fail.
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "fuzz/targets.h"
#include "testing/rng.h"

namespace inlog::test {
namespace {

using Target = void (*)(std::string_view input);

void RunOnRandomInputs(Target target) {
  for (uint64_t seed = 1; seed <= 200; ++seed) {
    internal::Rng rng(seed);
    std::string input(rng.Below(400), '\0');
    for (char& byte : input) byte = static_cast<char>(rng.Next());
    EXPECT_NO_THROW(target(input)) << "seed " << seed;
  }
}

void RunOnFindings(Target target, const std::string& name) {
  int count = 0;
  for (const auto& entry : std::filesystem::directory_iterator(INLOG_FINDINGS "/" + name)) {
    std::ostringstream input;
    input << std::ifstream(entry.path(), std::ios::binary).rdbuf();
    EXPECT_NO_THROW(target(input.str())) << entry.path();
    ++count;
  }
  EXPECT_GT(count, 0);
}

TEST(Fuzz, AttachDecodersOnRandomInputs) { RunOnRandomInputs(FuzzAttachDecoders); }
TEST(Fuzz, AttachDecodersOnFindings) { RunOnFindings(FuzzAttachDecoders, "attach_decoders"); }
TEST(Fuzz, BatchReaderOnRandomInputs) { RunOnRandomInputs(FuzzBatchReader); }
TEST(Fuzz, BatchReaderOnFindings) { RunOnFindings(FuzzBatchReader, "batch_reader"); }
TEST(Fuzz, RecoveryOnRandomInputs) { RunOnRandomInputs(FuzzRecovery); }
TEST(Fuzz, RecoveryOnFindings) { RunOnFindings(FuzzRecovery, "recovery"); }

}  // namespace
}  // namespace inlog::test
