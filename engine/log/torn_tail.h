// Examining, copying and rewriting the end of a segment that may hold a torn write.
#pragma once

#include <cstdint>

#include "log/log_contents.h"

namespace inlog::internal {

// Copies the bytes from `from` up to `to` to the start of `target`.
absl::Status CopyOut(File& source, uint64_t from, uint64_t to, File& target);

// Writes these bytes again, unchanged. After a failed sync, the cache can mark bytes as clean
// although the disk lacks them, and the next sync writes only dirty bytes.
absl::Status Rewrite(File& file, uint64_t from, uint64_t to);

// One past the last byte that is not zero, or `from`.
absl::StatusOr<uint64_t> EndOfContent(File& file, uint64_t from);

// The position after the first sound batch from `from` on that ends at offset `end`, if any.
absl::StatusOr<std::optional<uint32_t>> FindEndOfBatch(File& file, uint32_t from, uint32_t size,
                                                       Offset end);

// Unless the bytes of `segment`'s file from `position` on are all zeros, copies them durably to
// "<offset>.cut" and reports that they are being cut. `offset` is where the log now ends.
absl::Status KeepAside(const LogContext& context, Segment& segment, uint64_t position,
                       Offset offset);

}  // namespace inlog::internal
