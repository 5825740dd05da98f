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

}  // namespace
}  // namespace inlog::internal
