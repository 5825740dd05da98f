#include "streams/table_history.h"

#include <algorithm>

namespace inlog::streams::internal {

void TableHistory::BeforeChange(const std::string& row) {
  int64_t oldest_wanted_ms = INT64_MAX;
  for (const Reader& reader : readers_)
    oldest_wanted_ms = std::min(oldest_wanted_ms, *reader.time_ms - reader.delay_ms);
  // One change adds one version and can remove many, so the history needs no timer.
  for (const Row& expired : by_age_.TakeBefore(oldest_wanted_ms + 1)) {
    RowReader age(expired.key);
    const int64_t time_ms = age.Skip(1).Number();
    store_.Delete(VersionsOf(age.rest()).Number(time_ms).str());
  }
  if (writer_time_ms_ <= oldest_wanted_ms ||
      store_.Get(VersionsOf(row).Number(writer_time_ms_).str()))
    return;
  // A timestamp of -1 says that there was no row.
  const RowValue before = store_.Get(row).value_or(RowValue{.timestamp_ms = -1});
  found_ = before.bytes;
  store_.Put(key_.str(), {found_, before.timestamp_ms});
  by_age_.Put(key_.Start(kExpiryTag).Number(writer_time_ms_).Bytes(row).str(), {});
}

std::optional<RowValue> TableHistory::Get(const std::string& row, int64_t time_ms) {
  if (time_ms >= writer_time_ms_) return store_.Get(row);
  // The first change after `time_ms` has the value that it replaced.
  KeyRange later = KeyRange::WithPrefix(VersionsOf(row).str());
  later.first = key_.Number(time_ms + 1).str();
  std::vector<Row> changes = store_.Read(later, 1);
  if (changes.empty()) return store_.Get(row);
  if (changes.front().timestamp_ms < 0) return std::nullopt;
  found_ = std::move(changes.front().value);
  return RowValue{found_, changes.front().timestamp_ms};
}

}  // namespace inlog::streams::internal
