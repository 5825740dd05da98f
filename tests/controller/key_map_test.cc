#include "cleaner/key_map.h"

#include <gtest/gtest.h>

#include <numeric>

#include "absl/strings/escaping.h"

namespace inlog::internal {
namespace {

// The values are from OpenSSL's SIPHASH, with c-rounds 1, d-rounds 3 and size 16. The key and each
// input are the bytes 0, 1, 2 and so on.
TEST(SipHash, AgreesWithOpenSsl) {
  const std::pair<size_t, const char*> cases[] = {
      {0, "e77ebcb22788a5befd62db6add303001"},  {1, "fc6f370460d3eda85e0573cc2b2ff063"},
      {7, "1084b923f2aae0c3a62f2ec80848ab77"},  {8, "aa12fee1d5e3dab4724f16ab35f9c799"},
      {9, "81ddb8042cf33994f4720e0094137c42"},  {15, "c17e5505b2bd526c2921cdec1e7e0109"},
      {16, "d0a8d95715518eebb513b0f83d9e1793"}, {63, "4c5800e34efe426f079f6b0aa75260ad"}};
  for (const auto& [size, expected] : cases) {
    std::string input(size, '\0');
    std::iota(input.begin(), input.end(), '\0');
    const Hash128 hash = SipHash({0x0706050403020100, 0x0f0e0d0c0b0a0908}, input);
    EXPECT_EQ(absl::BytesToHexString({reinterpret_cast<const char*>(hash.data()), 16}), expected);
  }
}

// One record for each letter, from offset 0 on. A '-' has no key.
std::vector<RecordView> RecordsWithKeys(std::string_view letters) {
  std::vector<RecordView> records(letters.size());
  for (size_t i = 0; i < letters.size(); ++i) {
    records[i].offset = static_cast<Offset>(i);
    if (letters[i] != '-') records[i].key = letters.substr(i, 1);
  }
  return records;
}

TEST(KeyMap, FindsSupersededRecordsByItsTable) {
  const struct {
    std::string_view keys;
    OffsetRange mapped;
    // An 'x' for each record that is superseded.
    std::string_view superseded;
  } cases[] = {
      {"abc", {0, 3}, "..."},
      {"abaab", {0, 5}, "xxx.."},
      {"--a-", {0, 4}, "...."},
      // Records before the range are superseded by those in it. Records after it supersede none.
      {"abcab", {3, 5}, "xx..."},
      {"abab", {0, 3}, "x..."},
      {"aaaa", {1, 3}, "xx.."},
  };
  for (const auto& row : cases) {
    const std::vector<RecordView> records = RecordsWithKeys(row.keys);
    KeyMap map(row.mapped, 1024, {1, 2});
    map.Add(std::span(records).subspan(static_cast<size_t>(row.mapped.start)));
    std::string found;
    for (const RecordView& record : records) found += map.IsSuperseded(record) ? 'x' : '.';
    EXPECT_EQ(found, row.superseded) << row.keys;
  }
}

TEST(KeyMap, AFullMapEndsAtTheFirstKeyThatDoesNotFit) {
  // 15 slots, of which 11 are used.
  const std::vector<RecordView> records = RecordsWithKeys("abcdefghijkalb");
  KeyMap map({0, 14}, 256, {1, 2});
  EXPECT_FALSE(map.Add(records));
  EXPECT_EQ(map.end(), 12);
  EXPECT_TRUE(map.IsSuperseded(records[0]));
  EXPECT_FALSE(map.IsSuperseded(records[1]));
}

}  // namespace
}  // namespace inlog::internal
