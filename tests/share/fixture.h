// A simulated service with the topics "t", "out" and "dead", each of one partition.
#pragma once

#include "absl/strings/str_cat.h"
#include "transactions/helpers.h"

namespace inlog::test {

// Each record as "value:delivery count".
inline Strings Deliveries(const ShareRecords& records) {
  Strings shown;
  for (const ShareRecord& record : records)
    shown.push_back(absl::StrCat(std::string(*record.value), ":", record.delivery_count));
  return shown;
}

class ShareFixture : public ::testing::Test {
 protected:
  static constexpr absl::Duration kNow = absl::ZeroDuration();
  static constexpr absl::Duration kYear = absl::Hours(24 * 365);
  inline static const TopicPartition kDead{"dead", 0};

  explicit ShareFixture(int32_t brokers = 1)
      : sim_({.brokers = brokers, .engine = {.allow_attaching = true}}) {
    for (const char* name : {"t", "out", "dead"})
      Must(admin().CreateTopic({.name = name, .replication_factor = brokers}));
  }

  Engine& engine() { return sim_.engine(); }
  Admin& admin() { return engine().admin(); }

  // A value's first character is its key.
  void Enqueue(const Strings& values, const std::vector<Header>& headers = {},
               int32_t partition = 0) {
    std::vector<Record> batch;
    for (const std::string_view value : values)
      batch.push_back({"t", partition, value.substr(0, 1), value, headers});
    Must(Must(engine().NewProducer())->AppendBatch(batch));
  }
  // A member of the group "g", with `settings_`.
  std::unique_ptr<ShareConsumer> Join(Cluster* cluster = nullptr) {
    auto member =
        Must((cluster != nullptr ? cluster : &engine())->NewShareConsumer({"g", settings_}));
    Must(member->Subscribe({"t"}));
    return member;
  }
  static ShareRecords Take(ShareConsumer& member, size_t count = 1, absl::Duration timeout = kNow) {
    return Must(member.Poll(timeout, {.max_records = count}));
  }
  // Accepts all that can be had at once.
  static Strings AcceptAll(ShareConsumer& member) {
    Strings all;
    for (ShareRecords records; !(records = Take(member, 1000)).empty();) {
      for (const std::string& shown : Deliveries(records)) all.push_back(shown);
      Must(member.Acknowledge({records.begin(), records.end()}, {}));
    }
    return all;
  }
  SharePartitionDescription Described(Cluster* cluster = nullptr) {
    return Must((cluster != nullptr ? cluster : &engine())->admin().DescribeShareGroup("g"))
        .partitions.at(0);
  }
  std::vector<ShareRecordDescription> Listed(const ShareRecordFilter& filter = {}) {
    return Must(admin().ListShareRecords("g", filter, 100));
  }
  void Crash() {
    sim_.KillProcess();
    sim_.Reopen();
  }

  ShareGroupSettings settings_;
  testing::Simulation sim_;
};

}  // namespace inlog::test
