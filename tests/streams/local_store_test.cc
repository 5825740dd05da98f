#include "streams/local_store.h"

#include "absl/strings/str_cat.h"
#include "inlog/status_macros.h"
#include "streams/fixture.h"
#include "streams/state_store.h"

namespace inlog::test {
namespace {

using streams::internal::LocalStore;

// Each write takes a second, and then has the given outcome.
class SlowStore final : public Store {
 public:
  explicit SlowStore(Runtime& runtime) : runtime_(runtime) {}

  absl::StatusOr<std::optional<std::string>> Get(std::string_view key) override {
    return rows_->Get(key);
  }
  absl::Status ScanRange(const KeyRange& range, const Visitor& visit) override {
    return rows_->ScanRange(range, visit);
  }
  absl::Status Write(std::span<const StoreWrite> writes) override {
    INLOG_RETURN_IF_ERROR(runtime_.Sleep(absl::Seconds(1)));
    return outcome.ok() ? rows_->Write(writes) : outcome;
  }

  absl::Status outcome;

 private:
  Runtime& runtime_;
  const std::shared_ptr<Store> rows_ = streams::internal::NewMemoryStore();
};

// The keys "10000" to "11999".
std::vector<StoreWrite> ManyRows(const Text& value) {
  std::vector<StoreWrite> writes;
  for (int key = 10'000; key < 12'000; ++key) writes.push_back({std::to_string(key), value});
  return writes;
}

INLOG_STREAMS_SUITE(StreamsLocalStore);

TEST_P(StreamsLocalStore, ReadsFindTheRowsThatAreBeingSaved) {
  const auto slow = std::make_shared<SlowStore>(engine().runtime());
  {
    LocalStore store(engine().runtime(), slow);
    Must(store.StartSaving({{"other", "small"}}));
    Must(store.StartSaving(ManyRows("first")));
    EXPECT_EQ(Must(slow->Get("10500")), std::nullopt);
    EXPECT_EQ(Must(store.Get("10500")), "first");
    EXPECT_EQ(Must(store.Get("other")), "small");

    Must(store.StartSaving(ManyRows(std::nullopt)));
    EXPECT_EQ(Must(slow->Get("10500")), "first");
    EXPECT_EQ(Must(store.Get("10500")), std::nullopt);
    Must(store.Scan("1", [](std::string_view key, std::string_view /*value*/) {
      ADD_FAILURE() << key;
      return false;
    }));
    Must(store.StartSaving(ManyRows("last")));
  }
  EXPECT_EQ(Must(slow->Get("10500")), "last");
}

TEST_P(StreamsLocalStore, NoLaterRowsAreSavedAfterAFailure) {
  const auto slow = std::make_shared<SlowStore>(engine().runtime());
  LocalStore store(engine().runtime(), slow);
  slow->outcome = MakeError(Reason::kDiskFull, "full");
  Must(store.StartSaving(ManyRows("first")));
  EXPECT_THAT(store.FinishSaving(), FailsWith(Reason::kDiskFull, "full"));
  EXPECT_EQ(Must(store.Get("10500")), "first");
  slow->outcome = absl::OkStatus();
  EXPECT_THAT(store.StartSaving({{"later", ""}}), FailsWith(Reason::kDiskFull, "full"));
  EXPECT_EQ(Must(slow->Get("later")), std::nullopt);
}

TEST_P(StreamsLocalStore, LargeCommitsCountEachRecordOnceThroughAKill) {
  Strings round;
  for (int key = 0; key < 3000; ++key) round.push_back(absl::StrCat(key, "="));
  for (int i = 0; i < 3; ++i) Feed(engine(), "in", round);
  // The cache is committed and emptied after about 1,200 keys.
  const ApplicationOptions options{.cache_bytes = size_t{256} << 10};
  auto application = Start(engine(), Counting(), options);
  while (application->Metrics().commits < 4) sim_.RunFor(absl::Microseconds(50));
  sim_.KillProcess();
  application.reset();
  sim_.Reopen();
  application = Start(engine(), Counting(), options);
  ASSERT_OK(application->WaitUntilCaughtUp(kAWhile));
  for (int key = 0; key < 3000; ++key) ASSERT_EQ(CountOf(*application, std::to_string(key)), 3);
}

}  // namespace
}  // namespace inlog::test
