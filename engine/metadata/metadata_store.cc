#include "metadata/metadata_store.h"

#include "base/errors.h"

namespace inlog::internal {

absl::Status MetadataStore::Write(std::span<const StoreWrite> writes) {
  if (writes.empty()) return absl::OkStatus();
  absl::Status written = store_->Write(writes);
  if (written.ok() || ReasonOf(written) == Reason::kDiskFull) return written;
  if (!failed_.exchange(true)) reporter_.ReportFailure(Event::Kind::kDiskFailed, {}, written);
  return WithMayBeWritten(std::move(written));
}

}  // namespace inlog::internal
