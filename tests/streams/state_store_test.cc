#include "streams/state_store.h"

#include <gtest/gtest.h>

#include "env/store_rows.h"
#include "support/must.h"
#include "testing/rng.h"

namespace inlog::test {
namespace {

using streams::internal::StateStore;
using Model = std::map<std::string, std::string>;

Model Between(StateStore& store, const KeyRange& range) {
  Model rows;
  for (const auto& row : store.Read(range)) {
    EXPECT_TRUE(rows.empty() || rows.rbegin()->first < row.key);
    rows[row.key] = row.value;
  }
  return rows;
}

TEST(StreamsStateStore, AgreesWithAMapThroughUndoingCommitsAndEvictions) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    SCOPED_TRACE(seed);
    internal::Rng rng(seed);
    const auto any_key = [&] {
      // Keys of many tags, and keys that differ at each place of a word or only in length.
      const size_t size = std::array<size_t, 6>{0, 7, 8, 20, 32, 50}.at(rng.Below(6));
      return std::string(size, 'k') + std::string(rng.Below(2), "\0ak\xff"[rng.Below(4)]);
    };
    size_t bytes = 0;
    StateStore store("s", streams::internal::NewMemoryStore(), /*is_empty=*/true, 1000, bytes);
    Model kept;
    for (int step = 0; step < 200; ++step) {
      Model now = kept;
      for (uint64_t left = rng.Below(5); left > 0; --left) {
        const std::string key = any_key();
        if (rng.OneIn(3)) {
          store.Delete(key);
          now.erase(key);
        } else if (rng.OneIn(2)) {
          store.Put(key, {now[key] = std::string(rng.Below(40), 'v')});
        } else if (rng.OneIn(2)) {
          const auto row = store.Get(key);
          ASSERT_EQ(row.has_value(), now.contains(key));
          if (row) ASSERT_EQ(row->bytes, now[key]);
        } else {
          const std::string limit = std::max(key, any_key());
          ASSERT_EQ(Between(store, {key, limit}),
                    Model(now.lower_bound(key), now.lower_bound(limit)));
        }
      }
      if (rng.OneIn(3)) {
        store.Undo();
      } else {
        store.Keep();
        kept = now;
      }
      if (!rng.OneIn(5)) continue;
      const std::vector<StoreWrite> writes = store.TakeChanges();
      ASSERT_TRUE(std::ranges::is_sorted(writes, {}, &StoreWrite::key));
      Must(store.committed()->Write(writes));
      ASSERT_EQ(Between(store, {}), kept);
      if (rng.OneIn(2)) continue;
      store.EmptyCache();
      ASSERT_EQ(bytes, 0U);
    }
  }
}

// Counts the reads that reach a store.
class CountingStore final : public Store {
 public:
  absl::StatusOr<std::optional<std::string>> Get(std::string_view key) override {
    ++reads;
    return rows_->Get(key);
  }
  absl::Status ScanRange(const KeyRange& range, const Visitor& visit) override {
    ++reads;
    return rows_->ScanRange(range, visit);
  }
  absl::Status Write(std::span<const StoreWrite> writes) override { return rows_->Write(writes); }

  int reads = 0;

 private:
  const std::shared_ptr<Store> rows_ = streams::internal::NewMemoryStore();
};

// A store that starts with 5,000 committed rows, as after a restart.
struct Restarted {
  static constexpr int kRows = 5000;

  explicit Restarted(size_t cache_bytes_max)
      : store("s", committed, /*is_empty=*/false, 1000, bytes, cache_bytes_max) {
    for (int i = 0; i < kRows; ++i) {
      const StoreWrite write{std::to_string(2 * i), std::string(8, '\0') + "old"};
      Must(committed->Write({&write, 1}));
      rows[write.key] = "old";
    }
  }
  void Commit() {
    store.Keep();
    Must(committed->Write(store.TakeChanges()));
  }
  // Returns how many reads it took to find that these keys are absent.
  int ReadsForNewKeys(const std::string& suffix) {
    committed->reads = 0;
    for (int i = 0; i < kRows; ++i) EXPECT_FALSE(store.Get(std::to_string(i) + suffix));
    return committed->reads;
  }

  std::shared_ptr<CountingStore> committed = std::make_shared<CountingStore>();
  size_t bytes = 0;
  StateStore store;
  Model rows;
};

TEST(StreamsStateStore, NewKeysSoonNeedFewReadsInAStoreThatIsLargerThanTheCache) {
  Restarted large(/*cache_bytes_max=*/1000);
  large.ReadsForNewKeys("a");
  large.store.EmptyCache();
  EXPECT_LT(large.ReadsForNewKeys("b"), Restarted::kRows / 20);
  for (const auto& [key, value] : large.rows) ASSERT_TRUE(large.store.Get(key)) << key;
}

TEST(StreamsStateStore, AStoreThatFitsIntoTheCacheSoonNeedsNoReads) {
  Restarted small(/*cache_bytes_max=*/size_t{64} << 20);
  // The rows are loaded while this change hides one of them.
  small.store.Put("0", {"undone"});
  small.ReadsForNewKeys("a");
  small.store.Undo();
  EXPECT_EQ(small.store.Get("0").value().bytes, "old");
  small.ReadsForNewKeys("b");
  EXPECT_EQ(small.ReadsForNewKeys("c"), 0);
  EXPECT_EQ(Between(small.store, {}), small.rows);
  EXPECT_EQ(small.committed->reads, 0);
}

TEST(StreamsStateStore, RowsThatComeAndGoBetweenCommitsTakeNoRoom) {
  size_t bytes = 0;
  StateStore store("s", streams::internal::NewMemoryStore(), /*is_empty=*/true, 1000, bytes);
  for (int i = 0; i < 1000; ++i) {
    store.Put(std::to_string(i + 1), {"v"});
    store.Delete(std::to_string(i));
    store.Keep();
  }
  EXPECT_LT(bytes, 1000U);
  EXPECT_EQ(store.TakeChanges().size(), 1U);
}

TEST(StreamsStateStore, AgreesWithAMapWhileItLearnsWhatIsCommitted) {
  for (uint64_t seed = 0; seed < 4; ++seed) {
    SCOPED_TRACE(seed);
    internal::Rng rng(seed);
    Restarted test(seed % 2 == 0 ? 0 : size_t{64} << 20);
    for (int step = 0; step < 20'000; ++step) {
      const std::string key = std::to_string(rng.Below(2 * Restarted::kRows));
      if (rng.OneIn(4)) {
        test.store.Put(key, {test.rows[key] = std::to_string(step)});
      } else if (rng.OneIn(2)) {
        test.store.Delete(key);
        test.rows.erase(key);
      } else {
        const auto row = test.store.Get(key);
        ASSERT_EQ(row.has_value(), test.rows.contains(key));
        if (row) ASSERT_EQ(row->bytes, test.rows[key]);
      }
      if (!rng.OneIn(100)) continue;
      test.Commit();
      if (rng.OneIn(10)) test.store.EmptyCache();
    }
    EXPECT_EQ(Between(test.store, {}), test.rows);
  }
}

}  // namespace
}  // namespace inlog::test
