#include <cstdlib>

#include "streams/fixture.h"

namespace inlog::test {
namespace {

TEST(WordCountExample, CountsWordsAndGoesOnWhereItLeftOff) {
  const TempDirectory directory;
  const std::string data = directory / "data";
  const auto count = [&] {
    return std::system(("'" WORD_COUNT_PROGRAM "' '" + data + "' 2>/dev/null").c_str());
  };
  const auto open = [&] { return Must(Engine::Open({.directory = data})); };
  EXPECT_NE(count(), 0);
  Must(open()->admin().CreateTopic({.name = "lines"}));
  Feed(*open(), "lines", {"= to be\tor\r\nnot  to\vbe\f", "=", "null", "=né\xff"});
  ASSERT_EQ(count(), 0);
  Feed(*open(), "lines", {"key=be"});
  ASSERT_EQ(count(), 0);
  ASSERT_EQ(count(), 0);
  EXPECT_THAT(
      Written(*open(), "counts"),
      ::testing::ElementsAre("to=1", "be=1", "or=1", "not=1", "to=2", "be=2", "né\xff=1", "be=3"));
}

}  // namespace
}  // namespace inlog::test
