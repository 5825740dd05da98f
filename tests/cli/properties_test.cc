#include "cli/properties.h"

#include "cli/fixture.h"
#include "support/must.h"

namespace inlog::test {
namespace {

using CliPropertiesFile = CliTest;

TEST_F(CliPropertiesFile, IsReadAsItIsSaved) {
  const std::map<std::string, std::string> expected = {
      {"a", "1,2, 3"}, {"b", R"(x=\\)"}, {"c", "4"}};
  for (const std::string end : {"\n", "\r\n", "\r"}) {
    const std::string text = "\xEF\xBB\xBF# comment \\" + end + "a = 1,\\" + end + "   2, \\" +
                             end + " 3" + end + end + R"(b=x=\\)" + end + "c=4\\";
    EXPECT_EQ(Must(cli::ReadPropertiesFile(File(text))), expected);
  }
  const std::string path = File("a=\\\r1\rsecret");
  EXPECT_EQ(cli::ReadPropertiesFile(path).status().message(),
            "line 3 of " + path + " is not NAME=VALUE");
}

}  // namespace
}  // namespace inlog::test
