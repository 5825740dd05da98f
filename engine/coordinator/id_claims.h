// Remembers which guest's producer claimed each transactional id last. See TransactionalIdRow.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "inlog/store.h"
#include "metadata/tables.h"

namespace inlog::internal {

// How a producer claims its transactional id.
struct IdClaim {
  // Not zero for a guest's producer, which presents the same token to the directory's next holder.
  int64_t resume_token = 0;
  // The producer has claimed the id before, so it must not fence a newer producer.
  bool resumes = false;
};

// It has no lock and writes nothing: the caller stores the changes that it returns, in order.
class IdClaims {
 public:
  // Beyond this many ids, the oldest claim is forgotten. That producer is fenced if it resumes.
  static constexpr size_t kIdsMax = 10'000;

  absl::Status Load(Store& store);
  bool IsLatest(const std::string& transactional_id, int64_t resume_token) const;
  // A token of zero forgets the id.
  std::vector<StoreWrite> Set(const std::string& transactional_id, int64_t resume_token,
                              int64_t now_ms);

 private:
  std::map<std::string, TransactionalIdRow> rows_;
};

}  // namespace inlog::internal
