#include "env/held_writes.h"

#include <gtest/gtest.h>

#include "support/status.h"

namespace inlog::internal {
namespace {

TEST(HeldWrites, NothingIsLostOrReorderedByAFailedWriteOrOneThatOverlapsMore) {
  HeldWrites held;
  std::string file(12, '?');
  const auto write = [&](uint64_t position, std::string_view bytes) {
    file.replace(position, bytes.size(), bytes);
    return absl::OkStatus();
  };
  ASSERT_TRUE(held.Hold(2, "ab"));
  EXPECT_FALSE(held.Hold(5, "gap"));
  EXPECT_FALSE(held.Hold(4, std::string(1 << 20, 'x')));
  EXPECT_FALSE(held.Release([&](uint64_t /*position*/, std::string_view /*bytes*/) {
                     EXPECT_TRUE(held.Hold(4, "c"));
                     return absl::InternalError("");
                   })
                   .ok());
  ASSERT_OK(held.Release([&](uint64_t position, std::string_view bytes) {
    EXPECT_TRUE(held.Hold(5, "d"));
    return write(position, bytes);
  }));
  EXPECT_EQ(file, "??abc???????");
  ASSERT_OK(held.Release(write));
  EXPECT_EQ(file, "??abcd??????");
}

TEST(ZerosAhead, AreWrittenOnlyByAnAppenderThatIsBusy) {
  // Counts the bytes that it is given.
  struct CountingFile : File {
    absl::StatusOr<uint64_t> Size() override { return 0; }
    absl::StatusOr<size_t> Read(uint64_t /*position*/, std::span<char> /*into*/) override {
      return 0;
    }
    absl::Status Write(uint64_t position, std::string_view bytes) override {
      written += bytes.size();
      EXPECT_LE(position + bytes.size(), reserved_end);
      return absl::OkStatus();
    }
    absl::Status Reserve(uint64_t position, uint64_t size) override {
      reserved_end = position + size;
      return absl::OkStatus();
    }
    absl::Status Truncate(uint64_t /*size*/) override { return absl::OkStatus(); }
    absl::Status Sync() override { return absl::OkStatus(); }
    void Close() override {}

    uint64_t written = 0;
    uint64_t reserved_end = 0;
  } file;
  const auto appender = file.NewAppender({.position = 1'000'000, .size_max = 1'010'000});
  ASSERT_OK(appender->Append("quiet"));
  EXPECT_EQ(file.written, 5U);
  for (int i = 0; i < 100; ++i) ASSERT_OK(appender->Append("busy"));
  EXPECT_THAT(file.written, ::testing::AllOf(::testing::Ge(10'000U), ::testing::Le(10'400U)));
}

}  // namespace
}  // namespace inlog::internal
