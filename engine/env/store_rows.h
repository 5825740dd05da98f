// A store's contents in memory, and whole-store operations.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "format/wire.h"
#include "inlog/store.h"

namespace inlog::internal {

using StoreRows = std::map<std::string, std::string, std::less<>>;

void ApplyWrites(std::span<const StoreWrite> writes, StoreRows& rows);
// As Store::ScanRange and Scan.
void ScanRows(const StoreRows& rows, const KeyRange& range, const Store::Visitor& visit);
void ScanRows(const StoreRows& rows, std::string_view prefix, const Store::Visitor& visit);
// The writes that turn `from` into `to`.
std::vector<StoreWrite> Difference(const StoreRows& from, const StoreRows& to);

// Each write is its key and its value, as WireWriter::Bytes. Decoding takes all that is left.
void EncodeWrites(std::span<const StoreWrite> writes, WireWriter& out);
std::vector<StoreWrite> DecodeWrites(WireReader& in);

absl::StatusOr<StoreRows> ReadAllRows(Store& store);
// Copies in several writes, so that a large store takes little memory.
absl::Status CopyStore(Store& from, Store& to);
// Like CopyStore, for the rows that `scan` visits. If `scan` fails, the rows before the error are
// still copied.
absl::Status CopyRows(absl::FunctionRef<absl::Status(const Store::Visitor&)> scan, Store& to);

}  // namespace inlog::internal
