#pragma once

#include <filesystem>
#include <optional>

namespace inlog::test {

// Files written by Kafka and its clients, kept beside the checkout in ../shared/samples. Empty
// where they are absent, and a test that needs them then calls GTEST_SKIP().
std::optional<std::filesystem::path> SamplesDirectory();

}  // namespace inlog::test
