#pragma once

#include "support/directory_fixture.h"

namespace inlog::test {

MATCHER_P4(IsFinding, kind, broker, repairable, words, "") {
  *result_listener << arg.message;
  return arg.kind == kind && arg.broker == broker && arg.repairable == repairable &&
         arg.message.find(words) != std::string::npos;
}

// t-0 has 50 batches, 14 to a segment.
class Repairs : public DirectoryTest {
 protected:
  void Fill(int32_t brokers = 1) {
    const auto engine = Open({.brokers = brokers});
    Must(engine->admin().CreateTopic(
        {.name = "t",
         .replication_factor = brokers,
         .settings = {{"segment.bytes", "1024"}, {"index.interval.bytes", "200"}}}));
    AppendEach(*engine, t0_, values_);
  }
  std::vector<Finding> Findings() const { return Must(OpenReadOnly()->Verify()).findings; }
  RepairReport Repaired(RepairOptions options = {}) const {
    options.directory = directory_;
    return Must(Repair(options));
  }
  void ExpectSound(const Strings& values) const {
    EXPECT_THAT(Findings(), ::testing::IsEmpty());
    const auto engine = Open();
    EXPECT_EQ(ValuesIn(*engine, t0_), values);
    EXPECT_OK(engine->Scrub());
    EXPECT_THAT(engine->RecentEvents(), ::testing::IsEmpty());
  }
  Strings Without(Offset start, Offset end) const {
    Strings kept = values_;
    kept.erase(kept.begin() + start, kept.begin() + end);
    return kept;
  }

  const Strings values_ = [] {
    Strings values;
    for (char value = 'A'; values.size() < 50; ++value) values.emplace_back(1, value);
    return values;
  }();
};

}  // namespace inlog::test
