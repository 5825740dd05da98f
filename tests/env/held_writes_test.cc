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
  ASSERT_TRUE(held.Hold(2, "ab", 10));
  EXPECT_FALSE(held.Hold(5, "gap", 10));
  EXPECT_FALSE(held.Hold(4, std::string(1 << 20, 'x'), 1 << 21));
  EXPECT_FALSE(held.Release([&](uint64_t /*position*/, std::string_view /*bytes*/) {
                     EXPECT_TRUE(held.Hold(4, "c", 10));
                     return absl::InternalError("");
                   })
                   .ok());
  ASSERT_OK(held.Release([&](uint64_t position, std::string_view bytes) {
    EXPECT_TRUE(held.Hold(5, "d", 10));
    return write(position, bytes);
  }));
  EXPECT_EQ(file, "??abc???????");
  ASSERT_OK(held.Release(write));
  EXPECT_EQ(file, "??abcd??????");
}

TEST(HeldWrites, PaddingStaysWithinTheReservation) {
  HeldWrites held;
  ASSERT_TRUE(held.Hold(2, "ab", 6));
  std::string written;
  ASSERT_OK(held.Release([&](uint64_t /*position*/, std::string_view bytes) {
    written = bytes;
    return absl::OkStatus();
  }));
  EXPECT_EQ(written, std::string("ab\0\0", 4));
}

}  // namespace
}  // namespace inlog::internal
