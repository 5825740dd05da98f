#include "coordinator/id_claims.h"

#include <algorithm>

#include "metadata/row_codec.h"

namespace inlog::internal {

absl::Status IdClaims::Load(Store& store) {
  INLOG_ASSIGN_OR_RETURN(const auto rows, LoadRows<TransactionalIdRow>(store));
  for (const TransactionalIdRow& row : rows) rows_[row.transactional_id] = row;
  return absl::OkStatus();
}

bool IdClaims::IsLatest(const std::string& transactional_id, int64_t resume_token) const {
  const auto found = rows_.find(transactional_id);
  return found != rows_.end() && found->second.resume_token == resume_token;
}

std::vector<StoreWrite> IdClaims::Set(const std::string& transactional_id, int64_t resume_token,
                                      int64_t now_ms) {
  const TransactionalIdRow row{transactional_id, resume_token, now_ms};
  std::vector<StoreWrite> writes;
  if (rows_.erase(transactional_id) > 0) writes.push_back(EraseRow(row));
  if (resume_token == 0) return writes;
  if (rows_.size() >= kIdsMax) {
    const auto oldest = std::ranges::min_element(
        rows_, {}, [](const auto& entry) { return entry.second.claim_time_ms; });
    writes.push_back(EraseRow(oldest->second));
    rows_.erase(oldest);
  }
  rows_[transactional_id] = row;
  writes.push_back(PutRow(row));
  return writes;
}

}  // namespace inlog::internal
