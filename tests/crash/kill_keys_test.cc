// Threads race to count up a few keys with conditional appends, while the index is built and
// merged. After a kill no count is lost, skipped or repeated, and a read by key equals a scan.
#include <gtest/gtest.h>

#include <map>

#include "crash/workload.h"
#include "support/must.h"

namespace inlog::test {
namespace {

constexpr int64_t kCountedKeys = 5;

class KeysWorkload final : public Workload {
 public:
  void Configure(EngineOptions& options) override { options.sync_interval = absl::Milliseconds(1); }

  void Start(Life& life) override {
    Engine& engine = life.engine();
    Must(engine.admin().CreateTopicIfAbsent(
        {.name = "counts",
         .durability = Durability::kProcessCrash,
         .settings = {{"key.index", "true"}, {"segment.bytes", "4000"}}}));
    const std::shared_ptr<Producer> producer = Must(engine.NewProducer());
    for (int thread = 0; thread < 2; ++thread) {
      life.Repeat([&engine, producer](Rng& rng) {
        const int64_t number = rng.Between(1, kCountedKeys);
        const std::string key = std::to_string(number);
        const Records last = Must(engine.ReadLatest("counts", key));
        const int64_t count = last.empty() ? 1 : std::stoll(std::string(*last[0].value)) + 1;
        const absl::Status appended =
            producer
                ->Append({.topic = "counts", .key = key, .value = std::to_string(count)},
                         {.expected_key_offset = last.empty() ? kNoRecord : last[0].offset})
                .status();
        if (ReasonOf(appended) == Reason::kUnexpectedKeyOffset) return;
        Must(appended);
        Tell("counted", {number, count});
      });
    }
  }

  void Hear(const std::string& /*what*/, const std::vector<int64_t>& numbers) override {
    int64_t& count = acknowledged_[std::to_string(numbers.at(0))];
    count = std::max(count, numbers.at(1));
  }

  void Check(Engine& engine) override {
    Require(!acknowledged_.empty(), "nothing was counted");
    std::map<std::string, std::vector<Offset>> scanned;
    for (const RecordView& record :
         Must(Must(engine.NewConsumer())->Read({"counts", 0}, {0, INT64_MAX}))) {
      std::vector<Offset>& offsets = scanned[std::string(*record.key)];
      offsets.push_back(record.offset);
      Require(record.value == std::to_string(offsets.size()), "offset %d skips or repeats a count",
              record.offset);
    }
    for (const auto& [key, count] : acknowledged_) {
      std::vector<Offset> found;
      for (const RecordView& record : Must(engine.ReadKey({.topic = "counts", .key = key})))
        found.push_back(record.offset);
      Require(found == scanned[key] && std::ssize(found) >= count,
              "key %s has %d records by its index and %d by a scan, and %d were acknowledged", key,
              found.size(), scanned[key].size(), count);
    }
  }

 private:
  std::map<std::string, int64_t> acknowledged_;
};

TEST(Kill, LeavesTheKeyIndexInStepWithTheLog) { KillRepeatedly(std::make_unique<KeysWorkload>); }

}  // namespace
}  // namespace inlog::test
