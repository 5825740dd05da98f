#include "env/store_rows.h"

#include "base/errors.h"

namespace inlog {

KeyRange KeyRange::WithPrefix(std::string_view prefix) {
  const size_t last = prefix.find_last_not_of('\xff');
  if (last == std::string_view::npos) return {std::string(prefix)};
  std::string limit(prefix.substr(0, last + 1));
  limit.back() = static_cast<char>(static_cast<uint8_t>(limit.back()) + 1);
  return {std::string(prefix), std::move(limit)};
}

absl::Status Store::Scan(std::string_view prefix, const Visitor& visit) {
  return ScanRange(KeyRange::WithPrefix(prefix), visit);
}

}  // namespace inlog

namespace inlog::internal {

void ApplyWrites(std::span<const StoreWrite> writes, StoreRows& rows) {
  for (const StoreWrite& write : writes) {
    if (write.value) {
      rows[write.key] = *write.value;
    } else {
      rows.erase(write.key);
    }
  }
}

void ScanRows(const StoreRows& rows, const KeyRange& range, const Store::Visitor& visit) {
  for (auto at = rows.lower_bound(range.first); at != rows.end(); ++at) {
    if (range.EndsBefore(at->first) || !visit(at->first, at->second)) break;
  }
}

void ScanRows(const StoreRows& rows, std::string_view prefix, const Store::Visitor& visit) {
  ScanRows(rows, KeyRange::WithPrefix(prefix), visit);
}

std::vector<StoreWrite> Difference(const StoreRows& from, const StoreRows& to) {
  std::vector<StoreWrite> writes;
  for (const auto& [key, value] : from) {
    if (!to.contains(key)) writes.push_back({key, std::nullopt});
  }
  for (const auto& [key, value] : to) {
    const auto found = from.find(key);
    if (found == from.end() || found->second != value) writes.push_back({key, value});
  }
  return writes;
}

void EncodeWrites(std::span<const StoreWrite> writes, WireWriter& out) {
  for (const StoreWrite& write : writes) out.Bytes(write.key).Bytes(write.value);
}

std::vector<StoreWrite> DecodeWrites(WireReader& in) {
  std::vector<StoreWrite> writes;
  while (in.left() > 0) {
    StoreWrite& write = writes.emplace_back();
    write.key = in.Text();
    write.value = in.Bytes();
  }
  return writes;
}

absl::StatusOr<StoreRows> ReadAllRows(Store& store) {
  StoreRows rows;
  INLOG_RETURN_IF_ERROR(store.Scan("", [&](std::string_view key, std::string_view value) {
    rows.emplace_hint(rows.end(), key, value);
    return true;
  }));
  return rows;
}

absl::Status CopyStore(Store& from, Store& to) {
  return CopyRows([&](const Store::Visitor& visit) { return from.Scan("", visit); }, to);
}

absl::Status CopyRows(absl::FunctionRef<absl::Status(const Store::Visitor&)> scan, Store& to) {
  constexpr size_t kWriteBytes = size_t{4} << 20;
  std::vector<StoreWrite> writes;
  size_t bytes = 0;
  absl::Status written;
  const absl::Status scanned = scan([&](std::string_view key, std::string_view value) {
    writes.push_back({std::string(key), std::string(value)});
    bytes += sizeof(StoreWrite) + key.size() + value.size();
    if (bytes < kWriteBytes) return true;
    written = to.Write(std::exchange(writes, {}));
    bytes = 0;
    return written.ok();
  });
  INLOG_RETURN_IF_ERROR(written.ok() ? to.Write(writes) : written);
  return scanned;
}

}  // namespace inlog::internal
