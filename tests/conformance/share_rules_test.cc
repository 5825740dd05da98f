// Plays share_rules.txt, which tools/conformance also plays on Kafka with its Java client.
#include <fstream>

#include "absl/strings/str_split.h"
#include "conformance/fixture.h"
#include "share/fixture.h"

namespace inlog::test {
namespace {

class ShareRules : public ShareFixture {
 protected:
  std::string Step(const Strings& words) {
    const std::string& verb = words.at(0);
    const std::string& who = words.at(1);
    const Strings values(words.begin() + 1, words.end());
    if (verb == "scenario") {
      members_.clear();
      admin().DeleteShareGroup("g").IgnoreError();
      Must(admin().DeleteTopic("t"));
      Must(admin().CreateTopic({.name = "t"}));
      settings_.lock_duration = absl::Milliseconds(std::stoi(words.at(2)));
    } else if (verb == "append") {
      Enqueue(values);
    } else if (verb == "commit" || verb == "abort") {
      (verb == "commit" ? Committed : Aborted)(*Transacting(engine()), kT0, values);
    } else if (verb == "close") {
      Must(members_.at(who)->Close());
    } else if (verb == "lag") {
      EXPECT_EQ(Described().lag, std::stoi(who));
    } else if (verb == "poll" || verb == "nothing") {
      if (!members_.contains(who)) members_[who] = Join();
      held_[who] = Take(*members_[who], 1, absl::Seconds(10));
      return held_[who].empty() ? "ok" : Deliveries(held_[who]).front();
    } else {
      const absl::Status status = Acknowledge(*members_.at(who), verb, held_.at(who).front());
      return status.ok()                             ? "ok"
             : ReasonOf(status) == Reason::kLockLost ? "lock lost"
                                                     : status.ToString();
    }
    return "";
  }

 private:
  static absl::Status Acknowledge(ShareConsumer& member, const std::string& verb,
                                  const ShareRecord& record) {
    if (verb == "renew") return member.Renew(record);
    if (verb == "accept") Must(member.Accept(record));
    if (verb == "release") Must(member.Release(record));
    if (verb == "reject") Must(member.Reject(record));
    return member.Commit();
  }

  std::map<std::string, std::unique_ptr<ShareConsumer>> members_;
  std::map<std::string, ShareRecords> held_;
};

TEST_F(ShareRules, AreKafkas) {
  std::ifstream file(SHARE_RULES);
  int steps = 0;
  for (std::string line; std::getline(file, line);) {
    if (line.empty() || line.starts_with('#')) continue;
    SCOPED_TRACE(absl::StrCat("step ", ++steps, ": ", line));
    const std::pair<std::string, std::string> parts = absl::StrSplit(line, " => ");
    ASSERT_EQ(Step(absl::StrSplit(parts.first, ' ')), parts.second);
  }
  EXPECT_GT(steps, 50);
}

TEST_F(Conformance, ShareGroupsWorkOrAreRefusedByName) {
  Create();
  Append(At(0), {"a"});
  const auto member = cluster().NewShareConsumer({.group = group_});
  if (on_kafka()) {
    EXPECT_THAT(member, FailsWith(Reason::kUnsupported, "NewShareConsumer"));
    EXPECT_THAT(admin().ListShareGroups(), FailsWith(Reason::kUnsupported, "ListShareGroups"));
    return;
  }
  ASSERT_OK((*member)->Subscribe({topic_}));
  ASSERT_OK((*member)->Accept(Must((*member)->Poll(kPatience)).front()));
  ASSERT_OK((*member)->Close());
  EXPECT_EQ(Must(admin().DescribeShareGroup(group_)).partitions.at(0).start_offset, 1);
}

}  // namespace
}  // namespace inlog::test
