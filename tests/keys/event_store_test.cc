#include "keys/helpers.h"

namespace inlog::test {
namespace {

// Each aggregate is the sum of its events.
class Sums : public ::testing::Test {
 protected:
  using Store = EventStore<std::string, int64_t, int64_t>;
  using Events = absl::StatusOr<std::vector<int64_t>>;

  Sums() {
    Admin& admin = sim_.engine().admin();
    Must(admin.CreateTopic(
        {.name = "t", .durability = Durability::kProcessCrash, .settings = kKeyIndex}));
    Must(admin.CreateTopic({.name = "sums", .settings = kKeyIndex}));
  }

  Store NewStore(EventStoreOptions<int64_t> options = {}) {
    const auto apply = [this](int64_t& sum, int64_t event) {
      sum += event;
      ++applied_;
    };
    return {sim_.engine(), topic_, apply, std::move(options)};
  }
  Store WithSnapshots() {
    return NewStore({.snapshot_topic = "sums",
                     .snapshot_serde = IntegerSerde<int64_t>(),
                     .snapshot_interval = 3});
  }
  static Aggregate<int64_t> Add(const Store& store, const std::vector<int64_t>& events) {
    return Must(store.Update("a", [&](int64_t /*sum*/) { return events; }));
  }

  testing::Simulation sim_{{.engine = {.sync_interval = absl::Hours(1)}}};
  const TypedTopic<std::string, int64_t> topic_{"t"};
  int applied_ = 0;
};

TEST_F(Sums, UpdateDecidesAgainAfterALostRaceUpToItsLimit) {
  const Store store = NewStore({.retries_max = 2});
  EXPECT_EQ(Must(store.Load("a")).version, kNoRecord);
  const auto rival = Must(sim_.engine().NewProducer());
  int races = 2;
  const auto doubles = [&](int64_t sum) {
    if (races-- > 0) Must(topic_.Append(*rival, "a", 5));
    return std::vector<int64_t>{sum, 0};
  };
  const Aggregate<int64_t> updated = Must(store.Update("a", doubles));
  EXPECT_EQ(updated.state, 20);
  EXPECT_EQ(updated.version, 3);

  races = 3;
  EXPECT_THAT(store.Update("a", doubles), FailsWith(Reason::kUnexpectedKeyOffset, "offset 6"));
  EXPECT_EQ(store.Update("a", [](int64_t) -> Events { return absl::NotFoundError("no"); }).status(),
            absl::NotFoundError("no"));
  EXPECT_EQ(Add(store, {}).state, 35);
  EXPECT_EQ(Visible(sim_.engine(), kT0).size(), 7U);
}

TEST_F(Sums, TransactionsInThePartitionDoNotStopAnUpdate) {
  const auto transacting = Transacting(sim_.engine());
  Committed(*transacting, kT0, {"b"});
  Aborted(*transacting, kT0, {"a"});
  Must(transacting->BeginTransaction());
  Write(*transacting, kT0, {"c"});
  const Store store = NewStore({.retries_max = 0});
  Add(store, {1});
  EXPECT_EQ(Add(store, {2}).state, 3);
  EXPECT_THAT(store.Load("b"), FailsWith(Reason::kUndecodable, "offset 0"));
}

TEST_F(Sums, ALoadStartsAtTheLastSnapshot) {
  const Store store = WithSnapshots();
  Add(store, std::vector<int64_t>(1100, 1));
  EXPECT_EQ(Add(store, {7}).state, 1107);
  applied_ = 0;
  const Aggregate<int64_t> loaded = Must(store.Load("a"));
  EXPECT_EQ(loaded.state, 1107);
  EXPECT_EQ(loaded.version, 1100);
  EXPECT_EQ(applied_, 1);

  const Store changed = NewStore({.snapshot_topic = "sums",
                                  .snapshot_serde = MakeSerde<int64_t>(
                                      [](int64_t sum) { return std::to_string(sum); },
                                      [](auto text) { return std::stoll(std::string(text)); })});
  EXPECT_EQ(Must(changed.Load("a")).state, 1107);
  EXPECT_THAT(NewStore({.snapshot_topic = "sums"}).Load("a"),
              FailsWith(Reason::kInvalidArgument, "snapshot_serde"));
}

TEST_F(Sums, ASnapshotOfLostEventsIsIgnored) {
  Add(WithSnapshots(), {100, 100, 100});
  Add(WithSnapshots(), {100});
  sim_.PowerCut(testing::Unsynced::kLost);
  sim_.Reopen();
  ASSERT_EQ(Visible(sim_.engine(), {"sums", 0}).size(), 1U);
  EXPECT_EQ(Add(NewStore(), {1, 1, 1}).version, 2);
  EXPECT_EQ(Must(WithSnapshots().Load("a")).state, 3);
}

}  // namespace
}  // namespace inlog::test
