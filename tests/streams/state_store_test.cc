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
      return std::string(rng.Below(2) * 20, 'k') + char('a' + rng.Below(8));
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

}  // namespace
}  // namespace inlog::test
